"""Redraw docs/images/, and rewrite the generated parts of README.md and docs/ from the recordings and the code.

A generated part lies between `<!-- generated: NAME -->` and `<!-- end -->`. Run this after a new recording, a new
lesson or a change of limits; a test fails until you do.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from softmax_lab import catalog, steps
from softmax_lab.benchmark.drawn import drawn_table, recorded_drawn
from softmax_lab.benchmark.programs import ProgramResults
from softmax_lab.benchmark.reports import (
    plans_table,
    targets_table,
    times_table,
    training_table,
    widths_table,
)
from softmax_lab.benchmark.rivals import recorded_rivals
from softmax_lab.benchmark.rivals_figure import draw_rivals
from softmax_lab.benchmark.table import Table
from softmax_lab.benchmark.targets import targets, training_targets
from softmax_lab.benchmark.training import recorded_training
from softmax_lab.benchmark.widths import recorded_widths
from softmax_lab.benchmark.widths_figure import draw_widths, summarise_widths
from softmax_lab.checking.contract import TOLERANCES
from softmax_lab.checking.diagnosis.wording import WORDING
from softmax_lab.execution import launching, serve, watching, worker
from softmax_lab.figures.style import Picture
from softmax_lab.kernels.launches import SIDE_LIMIT, SIMULATOR_LIMIT
from softmax_lab.lessons.block_sizes.figures.latency import LatencyFigure
from softmax_lab.lessons.cross_entropy.timing import LossTimes
from softmax_lab.lessons.flash_attention.timing import FlashTimes
from softmax_lab.lessons.ninetoothed.timing import LanguageTimes
from softmax_lab.simulator.storage import MAX_ELEMENTS
from softmax_lab.timing.provenance import Provenance
from softmax_lab.timing.results import shape_name
from softmax_lab.timing.sweep import recorded_sweep

ROOT = Path(__file__).parents[1]
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


@cache
def pictures() -> dict[str, Picture]:
    sweep = recorded_sweep()
    return {
        "block_sizes": LatencyFigure(sweep).draw(*sweep.best((64, 4096)).trial),
        "rivals": draw_rivals(recorded_rivals()),
        "widths": draw_widths(recorded_widths()),
    }


def image(name: str, folder: str = "images") -> str:
    return f"![{pictures()[name].alt}]({folder}/{name}.png)"


def machine(provenance: Provenance) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in provenance.versions.items())
    return f"{provenance.card} ({provenance.multiprocessors} multiprocessors), {provenance.date}; {versions}."


def front_picture() -> str:
    return image("rivals", "docs/images")


def headline() -> str:
    return f"{recorded_rivals().label}. {targets_table(targets(recorded_rivals())).markdown()}"


def rivals() -> str:
    results = recorded_rivals()
    tables = [times_table(results).markdown(), targets_table(targets(results)).markdown()]
    return "\n\n".join([machine(results.provenance), image("rivals"), *tables])


def training() -> str:
    results, programs = recorded_training(), ProgramResults.replay()
    aims = targets_table([*training_targets(results), programs.decoding_target()])
    tables = (training_table(results), aims, programs.step_table())
    return "\n\n".join([machine(results.provenance), *(table.markdown() for table in tables)])


def drawn() -> str:
    results = recorded_drawn()
    return f"{machine(results.provenance)}\n\n{drawn_table(results).markdown()}"


def plans() -> str:
    return plans_table(recorded_rivals()).markdown()


def widths() -> str:
    results = recorded_widths()
    table = f"<details><summary>Every width</summary>\n\n{widths_table(results).markdown()}\n\n</details>"
    return "\n\n".join([machine(results.provenance), image("widths"), summarise_widths(results), table])


def two_pass() -> str:
    sweep = recorded_sweep()
    headings = ["shape", "copy", "PyTorch", "16×256, 128 threads", "best", "best setting", "best ÷ copy"]
    rows = [[*headings, "wall: PyTorch", "wall: best"]]
    for shape in sweep.shapes:
        best, others = sweep.best(shape), sweep.rivals[shape]
        times = others.copy_us, others.torch_us, sweep.at(shape, 16, 256).device_us, best.device_us
        rows.append(
            [
                shape_name(shape),
                *(f"{time:.1f}" for time in times),
                str(best.trial),
                f"{best.device_us / others.copy_us:.2f}",
                *(f"{time:.1f}" for time in (others.torch_wall_us, best.wall_us)),
            ]
        )
    correct = [found for found in sweep.measurements.values() if found.outcome == "correct"]
    note = (
        f"{len(correct)} of {len(sweep.measurements)} trials were correct, with a largest relative error of "
        f"{max(found.largest_error for found in correct):.1e}."
    )
    table = Table("Device time in µs, then wall time", rows, [note])
    return "\n\n".join([machine(sweep.provenance), image("block_sizes"), table.markdown()])


def beyond_softmax() -> str:
    adds = LanguageTimes.replay().of("add")
    worst = max(adds["NineToothed"][n] / adds["PyTorch"][n] for n in adds["PyTorch"] if n >= 2**24)
    loss, flash = LossTimes.replay(), FlashTimes.replay()
    ours, theirs = (
        min(time for name, time in loss.times.items() if "tile" in name),
        loss.times["F.cross_entropy"],
    )
    attention = flash.at(4096)
    kernel = attention["TileLang"]
    memory = flash.by_length("extra_bytes")["TileLang"]
    rows = [
        ["measure", "target", "measured"],
        ["NineToothed's add ÷ torch, the worst from 2^24 elements up", "at most 1.05", f"{worst:.2f}"],
        [
            f"Lesson 12's loss, 4096×50257 bf16, on {loss.recording.provenance.card}: speed-up over torch",
            "at least 1.5",
            f"{theirs / ours:.2f} ({ours:.0f} µs against {theirs:.0f})",
        ],
        *(
            [
                f"Causal fp16 attention, 4×16×4096×64, ÷ {name}",
                target,
                f"{kernel / attention[name]:.2f} ({kernel:.0f} µs against {attention[name]:.0f})",
            ]
            for name, target in (("PyTorch FlashAttention", "at most 1.1"), ("PyTorch cuDNN", "none"))
        ),
        [
            f"Attention's memory beyond its result, up to {max(memory):,} tokens",
            "linear in the length",
            f"{max(memory.values()):,} bytes",
        ],
    ]
    title = "The loss and attention kernels are each at the best of their recorded settings"
    return "\n\n".join([machine(flash.recording.provenance), Table(title, rows).markdown()])


def lessons() -> str:
    rows = [["lesson", "exercises", "with answers"]]
    for source in sorted((ROOT / "notebooks" / "source").glob("[0-9][0-9]_*.py")):
        title = re.search(r"^# # (.+)$", source.read_text(encoding="utf-8"), re.MULTILINE)[1]
        titles = "; ".join(exercise.title for exercise in catalog.by_lesson().get(source.stem[:2], ()))
        notebook = f"{source.stem}.ipynb"
        rows.append([f"[{title}](notebooks/{notebook})", titles, f"[read](notebooks/solutions/{notebook})"])
    return Table("Each takes 20 to 40 minutes and stands alone. The core is 00 to 06", rows).markdown()


def exercise_ids() -> str:
    rows = [["lesson", "ID", "function"]]
    for lesson, listed in catalog.by_lesson().items():
        rows += [[lesson, f"`{exercise.id}`", f"`{exercise.signature}`"] for exercise in listed]
    return Table("What each exercise asks for", rows).markdown()


def mistakes() -> str:
    rows = [[f"`{name}`", happened] for name, (happened, _) in WORDING.items()]
    return Table("The mistakes that several exercises share", [["name", "what happened"], *rows]).markdown()


def tolerances() -> str:
    rows = [[str(dtype), f"{each.relative:g}", f"{each.floor:g}"] for dtype, each in TOLERANCES.items()]
    return Table("The defaults", [["result's dtype", "relative", "floor"], *rows]).markdown()


def limits() -> str:
    rows = [
        ["what", "limit"],
        ["One case of an answer", f"{steps.STEP_SECONDS:g} s"],
        ["One simulated kernel call", f"{launching.SIMULATOR_SECONDS:g} s"],
        ["One compilation, or starting the worker", f"{steps.COMPILE_SECONDS:g} s"],
        [
            "Host memory that an answer adds",
            f"{worker.ANSWER_MEMORY / worker.GIB:g} GiB, and half the machine's",
        ],
        ["A simulated buffer, grid or `T.Parallel` loop, over all blocks", f"{MAX_ELEMENTS:,} elements"],
        ["What an answer prints", f"{serve.PRINT_LIMIT:,} characters; the rest is cut"],
        ["What `step_through` keeps", f"{watching.MAX_STEPS:,} steps or {watching.MAX_VALUES:,} values"],
    ]
    return Table("An answer that passes a limit on time or memory is stopped, and told so", rows).markdown()


def softmax_limits() -> str:
    return (
        f"A CPU tensor may have up to {SIMULATOR_LIMIT:,} elements. A CUDA tensor may have up to {SIDE_LIMIT:,} "
        "rows, and as many\ncolumns; their product is limited by memory alone."
    )


_WRITERS = (
    front_picture,
    headline,
    rivals,
    training,
    drawn,
    plans,
    widths,
    two_pass,
    lessons,
    exercise_ids,
    mistakes,
)
WRITERS: dict[str, Callable[[], str]] = {
    writer.__name__: writer for writer in (*_WRITERS, beyond_softmax, tolerances, limits, softmax_limits)
}


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def refreshed(text: str) -> str:
    return PART.sub(lambda part: f"{part[1]}{WRITERS[part[2]]()}\n{part[3]}", text)


def main() -> None:
    for name, picture in pictures().items():
        (ROOT / "docs" / "images" / f"{name}.png").write_bytes(picture.png)
    for page in pages():
        old = page.read_text(encoding="utf-8")
        if (new := refreshed(old)) != old:
            page.write_text(new, encoding="utf-8")
            print(f"Updated {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
