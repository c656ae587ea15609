"""All that a measurement needs from the GPU."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..device import Card
from ..tilelang_bridge import compile_for_gpu
from . import clock


@dataclass(frozen=True)
class GpuTimer:
    card: Card
    device: str = "cuda"
    dry_run: bool = False  # True: every time is 0, and the run only fills the compilers' caches

    def compile(self, traced: Any) -> Callable[..., torch.Tensor]:
        return compile_for_gpu(traced)

    def device_time(self, call: Callable[[], object], samples: int) -> float:
        return 0.0 if self.dry_run else clock.device_time(call, samples)

    def wall_time(self, call: Callable[[], object], samples: int) -> float:
        return 0.0 if self.dry_run else clock.wall_time(call, samples)

    def extra_memory(self, call: Callable[[], torch.Tensor]) -> tuple[torch.Tensor, int]:
        """The result of a second call, and the most bytes that it held beyond that result.

        What the first call kept for later ones counts; what it took for compiling and gave back does not.
        """

        def requested(moment: str) -> int:  # unlike allocated bytes, these are not rounded up
            return int(torch.cuda.memory_stats()[f"requested_bytes.all.{moment}"])

        gc.collect()
        before = requested("current")
        call()
        torch.cuda.reset_peak_memory_stats()
        result = call()
        return result, max(0, requested("peak") - before - result.nbytes)
