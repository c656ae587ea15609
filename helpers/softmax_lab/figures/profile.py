"""A profile's picture: one warp's addresses over their sectors or banks, and the kernel's place on the roofline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..profiling.analysis import Analysis
from ..profiling.counts import Site
from ..profiling.requests import BANK_BYTES, BANKS, IDLE, SECTOR
from ..profiling.summary import origin
from .style import BLUE, GREY, INK, PALE, PURPLE, SKY, VERMILION, Picture, new_figure, styled

_SECTORS_IN_A_ROW = 4
_MOST_BYTES_AN_OPERATION = 64  # a logarithmic axis has no place for a kernel with no arithmetic
_FLOPS_PER_CYCLE = 256  # of one multiprocessor: 128 multiply-adds in fp32


@styled()
def profile_picture(analysis: Analysis) -> Picture | None:
    site = shown_site(analysis)
    if site is None and analysis.time_us is None:
        return None
    figure = new_figure(9.6, 3.7)
    axes = list(figure.subplots(1, (site is not None) + (analysis.time_us is not None), squeeze=False)[0])
    said = [draw_warp(axes.pop(0), site)] if site else []
    said += [draw_roofline(axes[0], [analysis], [""])] if axes else []
    return Picture.of(figure, " ".join(said))


@styled()
def comparison_picture(analyses: Sequence[Analysis], names: Sequence[str]) -> Picture | None:
    timed = [(each, name) for each, name in zip(analyses, names, strict=True) if each.time_us is not None]
    if not timed:
        return None
    figure = new_figure(7.2, 3.3)
    return Picture.of(figure, draw_roofline(figure.subplots(), *zip(*timed, strict=True)))


def shown_site(analysis: Analysis) -> Site | None:
    if analysis.verdict and analysis.verdict.site and analysis.verdict.site.example:
        return analysis.verdict.site
    return max((each for each in analysis.sites if each.example), key=lambda each: each.sectors, default=None)


def draw_warp(axes: Axes, site: Site) -> str:
    """Gives the picture in words."""
    verb = "reads" if site.loads else "writes"
    lanes = [(lane, address) for lane, address in enumerate(site.example) if address != IDLE]
    summary = (
        _draw_sectors(axes, lanes, site.width) if site.is_global else _draw_banks(axes, lanes, site.width)
    )
    title = f"One warp {verb} {site.touch.buffer} at line {site.touch.line}:\n{summary}"
    axes.set_title(title.replace("$", r"\$"))
    return title.replace("\n", " ") + "."


def _draw_sectors(axes: Axes, lanes: list[tuple[int, int]], width: int) -> str:
    sectors = sorted({address // SECTOR for _, address in lanes})
    rows, pitch = max(4, -(-len(sectors) // _SECTORS_IN_A_ROW)), SECTOR + 5

    def corner(sector: int) -> tuple[int, int]:
        row, column = divmod(sectors.index(sector), _SECTORS_IN_A_ROW)
        return column * pitch, row

    for sector, following in zip(sectors, [*sectors[1:], sectors[-1] + 1], strict=True):
        x, y = corner(sector)
        axes.add_patch(Rectangle((x, y), SECTOR, 0.8, facecolor=PALE, edgecolor=GREY, linewidth=0.8))
        if following > sector + 1:
            axes.text(x + SECTOR + 2.5, y + 0.4, "…", ha="center", va="center", fontsize=9, color=INK)
    labelled = set()
    for address, lane in sorted({address: lane for lane, address in reversed(lanes)}.items()):
        x, y = corner(address // SECTOR)
        x += address % SECTOR
        axes.add_patch(Rectangle((x, y), width, 0.8, facecolor=SKY, edgecolor=BLUE, linewidth=0.6))
        if width >= 8 or address // SECTOR not in labelled:
            labelled.add(address // SECTOR)
            axes.text(x + width / 2, y + 0.42, str(lane), ha="center", va="center", fontsize=7 + width // 4)
    axes.set(xlim=(-1, _SECTORS_IN_A_ROW * pitch), ylim=(rows, -0.2), xticks=[], yticks=[])
    axes.set_xlabel(f"Boxes are {SECTOR}-byte sectors. Numbers are lanes.", fontsize=11)
    axes.spines[:].set_visible(False)
    used = len({address for _, address in lanes}) * width / (len(sectors) * SECTOR)
    return f"{len(sectors)} sector{'s' * (len(sectors) > 1)}, {used:.0%} of their bytes used"


def _draw_banks(axes: Axes, lanes: list[tuple[int, int]], width: int) -> str:
    """A request of 8 or 16 bytes a lane goes in parts, and this shows the first."""
    together = BANKS * BANK_BYTES // max(width, BANK_BYTES)
    first = lanes[0][0] // together
    words = {
        (address + offset) // BANK_BYTES
        for lane, address in lanes
        if lane // together == first
        for offset in range(0, width, BANK_BYTES)
    }
    heights = np.bincount([word % BANKS for word in words], minlength=BANKS)
    for level in range(heights.max()):
        banks = np.flatnonzero(heights > level)
        axes.bar(banks, 0.85, bottom=level, width=0.85, color=VERMILION if level else SKY)
    axes.set(xlim=(-1, BANKS), ylim=(0, max(4, heights.max())), xlabel="bank", ylabel="words asked of it")
    axes.set_xticks([0, 8, 16, 24, 31])
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    part = "" if together == BANKS else f" for {together} lanes"
    return f"{heights.max()} pass{'es' * int(heights.max() > 1)} over the banks{part}"


def draw_roofline(axes: Axes, analyses: Sequence[Analysis], names: Sequence[str]) -> str:
    """Gives the picture in words."""
    card = analyses[0].card
    cycles = card.multiprocessors * card.cycles_per_ns / 1000  # in units of 10^12 a second
    uses_tensor_cores = any(each.demand.multiply_adds for analysis in analyses for each in analysis.launches)
    peak = cycles * (2 * card.rates.multiply_adds_per_cycle if uses_tensor_cores else _FLOPS_PER_CYCLE)
    slope = card.rates.memory_bytes_per_ns / 1000
    points, note = [], ""
    for each in analyses:
        assert each.time_us is not None
        flops = sum(launch.counts.flops for launch in each.launches)
        if flops < (least := max(each.useful_bytes / _MOST_BYTES_AN_OPERATION, 1)):
            flops, note = least, f"\n(none, or nearly none, is drawn at 1/{_MOST_BYTES_AN_OPERATION})"
        points.append((flops / max(each.useful_bytes, 1), flops / each.time_us / 1e6))
    across = np.array(
        [
            min(0.1, *(x / 3 for x, _ in points)),
            peak / slope,
            max(8 * peak / slope, *(3 * x for x, _ in points)),
        ]
    )
    axes.loglog(across, np.minimum(across * slope, peak), color=GREY)
    roof = "tensor cores" if uses_tensor_cores else "fp32"
    axes.annotate(
        roof, (across[2], peak), (0, 4), textcoords="offset points", ha="right", color=GREY, fontsize=11
    )
    said = []
    for (x, y), each, name, colour, marker in zip(
        points, analyses, names, (BLUE, PURPLE, INK) * 3, "osD^v<>p*", strict=False
    ):
        limit = min(x * slope, peak)
        label = f"{name}{': ' * bool(name)}{y / limit:.{2 if y < limit / 100 else 0}%} of the roof"
        axes.plot([x, x], [y, limit], color=colour, linestyle=":", linewidth=1.2)
        axes.plot(
            x,
            y,
            marker,
            color=colour,
            markersize=9,
            fillstyle="full" if each.measured else "none",
            markeredgewidth=2,
            label=label.replace("$", r"\$"),
        )
        said.append(label)
    axes.set(xlabel=f"operations per byte{note}", ylabel="10¹² operations a second")
    axes.set_ylim(min(across[0] * slope, *(y for _, y in points)) / 3, peak * 4)
    axes.legend(loc="lower right", fontsize=11, handletextpad=0.1, frameon=True)
    origins = " and ".join(dict.fromkeys(origin(each) for each in analyses))
    axes.set_title(f"The roofline of an {card.name}\n({origins})", fontsize=11)
    return f"On the roofline, {'; '.join(said)} ({origins})."
