r"""Launches the softmax once at each of the twelve shapes, for NVIDIA's Nsight Compute to profile.

ncu --clock-control none --kernel-name regex:^softmax_row --section SpeedOfLight --section Occupancy \
    --metrics dram__bytes_read.sum python benchmarks/profile_softmax.py

A first run without ncu leaves the compiled kernels on disk.
"""

import torch

from softmax_lab import device, softmax
from softmax_lab.benchmark.rivals import TWELVE
from softmax_lab.kernels.dispatch import precompile

if not device.gpu():
    raise SystemExit("Profiling needs an NVIDIA GPU.")
precompile((problem.rows, problem.columns, problem.dtype) for problem in TWELVE)
for problem in TWELVE:
    print(problem, flush=True)
    softmax(torch.randn(problem.rows, problem.columns, dtype=problem.dtype, device="cuda"))
    torch.cuda.synchronize()
