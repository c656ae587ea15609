"""Answers for a kernel that asks about its GPU, where there is none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch

from .tracing import _TRACING


@dataclass(frozen=True)
class AssumedCard:
    """An H100, under the names that `torch.cuda.get_device_properties` uses."""

    name: str = "NVIDIA H100"
    multi_processor_count: int = 132
    L2_cache_size: int = 50 * 2**20
    major: int = 9
    minor: int = 0
    total_memory: int = 80 * 2**30
    warp_size: int = 32
    max_threads_per_block: int = 1024
    max_threads_per_multi_processor: int = 2048
    regs_per_multiprocessor: int = 65536
    shared_memory_per_block: int = 48 * 1024
    shared_memory_per_block_optin: int = 227 * 1024
    shared_memory_per_multiprocessor: int = 228 * 1024

    def attribute(self, number: int, device_id: int = 0) -> int | None:
        """By its number in CUDA's `cudaDeviceAttr`. None for the others, as TileLang gives when it cannot tell."""
        known = {
            1: self.max_threads_per_block,
            8: self.shared_memory_per_block,
            10: self.warp_size,
            12: self.regs_per_multiprocessor,
            16: self.multi_processor_count,
            38: self.L2_cache_size,
            39: self.max_threads_per_multi_processor,
            81: self.shared_memory_per_multiprocessor,
            97: self.shared_memory_per_block_optin,
        }
        return known.get(number)


def driver_answers(card: AssumedCard) -> dict[str, Any]:
    """For the two functions of TileLang's `cuda_driver` module that all its others call."""
    return {"get_cuda_device_properties": lambda device_id=0: card, "get_device_attribute": card.attribute}


@contextmanager
def assuming(card: AssumedCard) -> Iterator[None]:
    """TileLang's driver, its choice of target and torch.cuda describe this card. `is_available` is left alone."""
    from tilelang import tvm
    from tilelang.backend import target
    from tilelang.carver.arch import driver
    from tilelang.contrib import nvcc

    torchs: dict[str, Any] = {
        "get_device_properties": lambda device=None: card,
        "get_device_capability": lambda device=None: (card.major, card.minor),
        "get_device_name": lambda device=None: card.name,
        "current_device": lambda: 0,
    }
    cuda = tvm.target.Target({"kind": "cuda", "arch": f"sm_{card.major}{card.minor}a"})
    version_of = nvcc.get_target_compute_version

    def compute_version(target: Any = None) -> Any:
        return version_of(target or tvm.target.Target.current() or cuda)

    with (
        mock.patch.multiple(torch.cuda, **torchs),
        mock.patch.multiple(driver, **driver_answers(card)),
        mock.patch.multiple(driver.cuda_driver, **driver_answers(card)),
        mock.patch.object(target, "auto_detect_target", lambda: cuda),
        mock.patch.object(nvcc, "get_target_compute_version", compute_version),
    ):
        yield


_assumed: list[AssumedCard] = []


@contextmanager
def tracing_for(card: AssumedCard | None) -> Iterator[None]:
    """Holds the lock on tracing. None leaves the real driver in place. Of nested cards, the outermost counts."""
    with _TRACING:
        if card is None or _assumed:
            yield
            return
        _assumed.append(card)
        try:
            with assuming(card):
                yield
        finally:
            _assumed.clear()
