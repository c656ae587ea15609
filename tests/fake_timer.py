"""Stands in for a GPU, so that a sweep's bookkeeping can be tested anywhere. Its times mean nothing."""

import os
import time
from dataclasses import dataclass, field

import torch

from softmax_lab.device import Card
from softmax_lab.execution.launching import simulate_traced
from softmax_lab.tilelang_bridge import CompileError


@dataclass(frozen=True)
class FakeTimer:
    faults: dict = field(default_factory=dict)  # by the traced kernel's fingerprint
    reading: float = 10.0
    card: Card = Card("Fake card", (9, 0), 4)
    device: str = "cpu"
    dry_run: bool = False

    def compile(self, traced):
        fault = self.faults.get(traced.fingerprint)
        if fault == "refuse":
            raise CompileError("no layout <found>")
        if fault == "abort the compiler":
            os._exit(1)
        time.sleep(0.2)  # so that innocent compilations are in flight when another aborts

        def kernel(scores):
            if fault == "illegal access":
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            return torch.zeros_like(scores) if fault == "zeros" else torch.softmax(scores, dim=1)

        return kernel

    def device_time(self, call, samples):
        call()
        return self.reading

    def wall_time(self, call, samples):
        return 3 * self.device_time(call, samples)

    def extra_memory(self, call):
        return call(), 0


@dataclass(frozen=True)
class SimulatedTimer(FakeTimer):
    """Runs the kernels for real, in the simulator. A "wrong" one's results are 2% too large."""

    spoil_all: bool = False

    def compile(self, traced):
        fault = "wrong" if self.spoil_all else self.faults.get(traced.fingerprint)
        if fault == "refuse":
            raise CompileError("no layout")
        factor = 1.02 if fault == "wrong" else 1

        def kernel(*inputs):
            result = simulate_traced(traced, inputs).result
            return result * factor if isinstance(result, torch.Tensor) else [each * factor for each in result]

        return kernel

    def device_time(self, call, samples):
        return self.reading
