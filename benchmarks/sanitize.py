"""Runs every shipped kernel on ragged shapes, for NVIDIA's compute-sanitizer to watch.

PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool memcheck python benchmarks/sanitize.py

Without that variable torch hands out parts of large blocks, and a small overrun goes unseen.
"""

from dataclasses import replace
from unittest.mock import patch

import torch

from softmax_lab import device, softmax
from softmax_lab.kernels import dispatch

SHAPES = [(5, 3), (301, 17), (131, 33), (37, 77)]
SHAPES += [(3, 4097), (3, 50_257), (3, 100_003), (3, 263_001), (2, 999_999), (2, 1_100_001)]

card = device.card()
for planned_for in (card, replace(card, capability=(8, 0))):  # the second has no clusters
    with patch.object(device, "card", return_value=planned_for):
        problems = [(*shape, dtype) for shape in SHAPES for dtype in (torch.float32, torch.bfloat16)]
        dispatch.precompile(problems)
        for rows, columns, dtype in problems:
            x = torch.randn(rows, columns).to(dtype)
            torch.testing.assert_close(softmax(x.cuda()).cpu(), x.softmax(1), rtol=0.01, atol=0)
print("Every result was right.")
