"""What FlashAttention gave and cost: its output beside a model's, and time and memory against length."""

from collections.abc import Mapping

import torch
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from ....figures.style import GREY, INK, PYTORCH, TILELANG, WRONG, Picture, new_figure, styled
from ..timing import CUDNN, FLASH, NAIVE, OURS, TOKENS, FlashSetting, FlashTimes

Series = Mapping[str, Mapping[int, float]]

_LOOKS = {
    OURS: (TILELANG, "o", "-"),
    FLASH: (PYTORCH, "s", "-"),
    CUDNN: (PYTORCH, "^", "--"),
    NAIVE: (WRONG, "D", "-"),
}


@styled()
def draw_outputs(model: torch.Tensor, ours: torch.Tensor) -> Picture:
    figure = new_figure(height=4.0)
    panels = figure.subplots(3, sharex=True)
    reach, difference = float(model.abs().max()), ours.float() - model
    shown = {"GPT-2": model, "kernel": ours.float(), "difference\n× 2000": 2000 * difference}
    for axes, (name, matrix) in zip(panels, shown.items(), strict=True):
        image = axes.imshow(matrix.T, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        axes.set(ylabel=name, yticks=[])
    panels[-1].set_xlabel(f"token (each column is one token's {model.shape[1]} features)")
    figure.colorbar(image, ax=panels, label="output")
    return Picture.of(
        figure,
        f"GPT-2's output and the kernel's, as colours. Outputs reach {reach:.2f}, and the largest difference "
        f"is {difference.abs().max():.4f}.",
    )


def _lines(axes: Axes, series: Series, unit: str) -> None:
    for name, points in series.items():
        colour, marker, dashes = _LOOKS[name]
        look = {"color": colour, "marker": marker, "linestyle": dashes, "label": name}
        (line,) = axes.plot(list(points), list(points.values()))
        # Lines can coincide, so ours is thinner and lies on top.
        line.set(**look, **({"lw": 1.4, "ms": 5, "zorder": 3} if name == OURS else {"lw": 2.6, "ms": 8}))
    lengths = sorted({length for points in series.values() for length in points})
    axes.set(xscale="log", yscale="log", xlabel="tokens", ylabel=unit)
    axes.set_xticks(lengths, map(str, lengths))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.minorticks_off()


@styled()
def draw_gpu_costs(times: FlashTimes) -> Picture:
    """The result is counted in, since a logarithmic axis has no place for a kernel that needs nothing else."""
    results = times.by_length("result_bytes")
    megabytes = {
        name: {n: (extra + results[name][n]) / 1e6 for n, extra in each.items()}
        for name, each in times.by_length("extra_bytes").items()
    }
    milliseconds = {
        name: {n: time / 1e3 for n, time in each.items()}
        for name, each in times.by_length("device_us").items()
    }
    figure = new_figure(width=10.4, height=4.3)
    memory, time = figure.subplots(1, 2)
    _lines(memory, megabytes, "memory beyond the inputs (MB)")
    _lines(time, milliseconds, "device time (ms)")
    figure.legend(*time.get_legend_handles_labels(), ncols=len(milliseconds), loc="outside upper center")
    figure.supxlabel(times.label, color=GREY, size=12)
    longest = {name: max(points) for name, points in milliseconds.items()}
    sentences = (
        f"At {n} tokens, {name} takes {megabytes[name][n]:,.0f} MB and {milliseconds[name][n]:.3g} ms."
        for name, n in longest.items()
    )
    return Picture.of(figure, f"{times.label}. Memory and time against length. {' '.join(sentences)}")


def describe(setting: FlashSetting) -> str:
    stages = "1 stage" if setting.stages == 1 else f"{setting.stages} stages"
    notes = ", mask_all" * setting.mask_all + ", no loading warps" * (not setting.specialised)
    return f"{setting.block_n}×{setting.block_m}, {setting.threads} threads, {stages}{notes}"


@styled()
def draw_settings(times: FlashTimes) -> Picture:
    ours = {describe(setting): time for setting, time in times.settings.items()}
    rivals = {name: time for name, time in times.at(TOKENS).items() if name in (FLASH, CUDNN)}
    bars = dict(sorted({**ours, **rivals}.items(), key=lambda bar: bar[1]))
    figure = new_figure(height=1.2 + 0.26 * max(len(bars), 7))
    axes = figure.subplots()
    drawn = axes.barh(
        list(bars), list(bars.values()), color=[PYTORCH if name in rivals else TILELANG for name in bars]
    )
    axes.bar_label(drawn, fmt="%.0f", padding=3, color=INK, size=12)
    axes.set(xlabel=f"device time at {TOKENS} tokens (µs)", ylim=(len(bars) - 0.4, -0.6))
    axes.tick_params(axis="y", labelsize=12, length=0)
    axes.margins(x=0.08)
    figure.supxlabel(times.label, color=GREY, size=12)
    listed = "; ".join(f"{name}: {time:.0f} µs" for name, time in bars.items())
    return Picture.of(figure, f"{times.label}. Device time, fastest first. {listed}.")
