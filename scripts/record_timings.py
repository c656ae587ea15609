"""Record the reference kernel's times on this machine's GPU, for learners who have none.

    python scripts/record_timings.py [FOLDER]

Run it whenever the kernel of lesson 05 changes, on an otherwise idle machine. It first checks the kernel on
GPT-2's logits. The sweep's file is rewritten after every batch, and an interrupted run resumes.
"""

import argparse
import time
from pathlib import Path

from softmax_lab.benchmark.bench import BENCH_RECORDING, bench
from softmax_lab.checking.compare import mismatches
from softmax_lab.checking.softmax_cases import level_1_tolerance, reference_softmax
from softmax_lab.data.gpt2 import gpt2_logits
from softmax_lab.device import gpu
from softmax_lab.execution.answer_file import answer_from_file
from softmax_lab.lessons.catalog import solution_path
from softmax_lab.timing.cache import default_folder
from softmax_lab.timing.measuring import measure, usable_cores
from softmax_lab.timing.recordings import RECORDED
from softmax_lab.timing.results import Timings, shape_name
from softmax_lab.timing.rig import Rig
from softmax_lab.timing.sweep import FULL_GRID, SWEEP_RECORDING


def check_on_gpt2() -> None:
    """Through `compile`, as a benchmark outside this course would call the kernel."""
    from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import tl_softmax

    logits = gpt2_logits().logits.cuda()
    rows, columns = logits.shape
    result = tl_softmax.compile(N=rows, M=columns, BLOCK_N=1, BLOCK_M=1024)(logits)
    expected = reference_softmax(logits)
    error = ((result - expected).abs() / expected.clamp(min=1e-37)).max().item()
    print(f"GPT-2's logits, {rows}×{columns}: largest relative error {error:.1e}")
    if mismatches(result, expected, level_1_tolerance(logits)).any():
        raise SystemExit("The kernel is wrong on GPT-2's logits.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=RECORDED)
    folder = parser.parse_args().folder
    card = gpu()
    if card is None:
        raise SystemExit("Recording needs an NVIDIA GPU.")
    check_on_gpt2()

    kernel = answer_from_file(solution_path("two_pass_kernel"), "tl_softmax")
    table = bench(kernel)
    print(table)
    if not table.correct:
        raise SystemExit("The kernel is wrong, so nothing was recorded.")
    table.timings.to_recording().save(folder / BENCH_RECORDING.name)

    started = time.perf_counter()

    def save(so_far: Timings) -> None:
        so_far.to_recording().save(folder / SWEEP_RECORDING.name)
        print(f"{time.perf_counter() - started:.0f} s on {usable_cores()} cores. {so_far}")

    timings = measure(kernel, FULL_GRID.trials(), Rig(card), default_folder(), on_batch=save)
    for shape in timings.shapes:
        best = timings.best(shape)
        print(f"{shape_name(shape)}: {best.device_us} µs with {best.trial}; {timings.rivals[shape]}")


if __name__ == "__main__":
    main()
