"""A small kernel for each construct that real kernels use, with its inputs and what torch says it should give.

The tests hold the simulator to torch, and `benchmarks/constructs_on_gpu.py` holds it to a GPU.
"""

from . import atomics, barriers, number_types, products, threads, tiles, views  # noqa: F401
from .registry import CONSTRUCTS

__all__ = ["CONSTRUCTS"]
