"""The one place that answers: GPU or simulator?"""

import os
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from . import host

DEVICE_VARIABLE = "SOFTMAX_LAB_DEVICE"

# TileLang's T.gemm is reported to fail on a T4 (7.5), the usual free notebook GPU.
_FIRST_CAPABILITY = {"T.gemm": (8, 0), "clusters": (9, 0)}


@dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, int]
    multiprocessors: int

    @property
    def arch(self) -> str:
        return "sm_{}{}".format(*self.capability)

    def lacks(self, features: Collection[str]) -> list[str]:
        return sorted(feature for feature in features if self.capability < _FIRST_CAPABILITY[feature])


@cache
def card(index: int = 0) -> Card:
    import torch

    found = torch.cuda.get_device_properties(index)
    return Card(found.name, (found.major, found.minor), found.multi_processor_count)


def _choice() -> str:
    choice = os.environ.get(DEVICE_VARIABLE, "").strip().lower() or "auto"
    if choice not in ("auto", "cpu", "cuda"):
        raise ValueError(f"{DEVICE_VARIABLE} is {choice!r}; it can be 'auto', 'cpu' or 'cuda'.")
    return choice


def _visible_card() -> Card | None:
    if _choice() == "cpu":
        return None
    import torch

    if torch.version.cuda and torch.cuda.is_available():
        return card()
    if _choice() == "cuda":
        raise RuntimeError(
            f"{DEVICE_VARIABLE} is 'cuda', but torch finds no NVIDIA GPU: run `softmax-lab doctor`."
        )
    return None


_missing_compiler = cache(host.missing_compiler)


def gpu() -> Card | None:
    """The card that kernels run on, or None when they run in the simulator."""
    found = _visible_card()
    return None if found and _choice() == "auto" and _missing_compiler() else found


def idle_card() -> Card | None:
    """A card that kernels do not run on, because nothing here can compile for it."""
    return None if gpu() else _visible_card()


def gpu_for(features: Collection[str]) -> Card | None:
    """The card for a kernel that uses these features, or None when that kernel runs in the simulator."""
    found = gpu()
    return None if found is None or found.lacks(features) else found


def where_kernels_run(features: Collection[str] = ()) -> str:
    if idle := idle_card():
        return f"simulated on the CPU, because there is no {_missing_compiler()} to compile for {idle.name}"
    found = gpu()
    if found and (missing := found.lacks(features)):
        return f"simulated on the CPU, because {found.name} cannot run {' or '.join(missing)}"
    return f"on {found.name}" if found else "simulated on the CPU"
