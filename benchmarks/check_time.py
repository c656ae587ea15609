"""How long a kernel check takes, imports aside, and the simulator at 64×4096.

For a cold cache on a GPU, point TILELANG_CACHE_DIR at an empty folder.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import torch

from softmax_lab import catalog, device, simulate
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import load_file


def time_solutions() -> None:
    for name in ("two_pass_kernel", "robust_kernel"):
        kernel = load_file(catalog.solution_path(name), "tl_softmax")
        simulate(kernel, torch.zeros(1, 2), 1, 2)  # the worker starts and imports TileLang
        start = time.perf_counter()
        simulate(kernel, torch.randn(64, 4096), 16, 256)
        simulated = time.perf_counter()
        report = judge(catalog.find(name), kernel)
        print(
            f"{report.title}: check {time.perf_counter() - simulated:.2f} s, simulator {simulated - start:.2f} s"
        )


def time_corpus() -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from corpus import CORPUS

    seconds = {}
    for entry in CORPUS:
        exercise = catalog.find(entry.exercise)
        if exercise.kind == "kernel" and "timeout" not in entry.mistakes:
            start = time.perf_counter()
            judge(exercise, entry.answer)
            seconds[entry.name] = time.perf_counter() - start
    print(
        f"{len(seconds)} kernels of the corpus: median {statistics.median(seconds.values()):.2f} s. The slowest:"
    )
    for name in sorted(seconds, key=seconds.get, reverse=True)[:5]:
        print(f"{seconds[name]:6.2f} s  {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--corpus", action="store_true", help="also every kernel of the tests' corpus that ends"
    )
    with_corpus = parser.parse_args().corpus
    time_solutions()
    if with_corpus:
        time_corpus()
    print(device.where_kernels_run())
