"""How long the kernel stepper takes to redraw, on the Python side: python benchmarks/stepper_redraw.py"""

import statistics
import time

import torch

from softmax_lab.kernel_views import step_through
from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax


def main() -> None:
    for rows, columns in ((2, 4), (16, 256), (16, 4096)):
        x = torch.randn(rows, 4 * columns, generator=torch.Generator().manual_seed(0))
        stepper, times = step_through(tl_softmax, x, rows, columns), []
        for step in range(2, stepper.slider.max + 1):
            start = time.perf_counter()
            stepper.slider.value = step
            times.append(1000 * (time.perf_counter() - start))
        print(f"{rows}×{columns} tiles: median {statistics.median(times):.1f} ms, worst {max(times):.1f} ms")


if __name__ == "__main__":
    main()
