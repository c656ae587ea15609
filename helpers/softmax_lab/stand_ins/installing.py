"""Puts all the stand-ins in place, for the rest of the process."""

import os
from functools import cache
from importlib.util import find_spec

from ..device import DEVICE_VARIABLE
from .settings import ARCH_VARIABLE, CARDS, USUAL_ARCH


@cache
def install() -> None:
    os.environ |= {DEVICE_VARIABLE: "cpu", "CUDA_VISIBLE_DEVICES": ""}  # before torch can find a real card
    # On import, TileLang and tvm-ffi would load CUDA's libraries if torch said that it had a GPU.
    import tilelang  # noqa: F401

    from ..tilelang_bridge import simulated_backend, untimed_tuning
    from . import benchmarks, callbacks, clocks, tensors, torch_cuda
    from .activity import activity
    from .kernels import SimulatedKernel

    if find_spec("triton"):  # it is for Linux only
        from . import triton_kernels

        triton_kernels.install()
    benchmarks.install()
    torch_cuda.install()
    show_card(os.environ.get(ARCH_VARIABLE, USUAL_ARCH))
    simulated_backend.launch_with(SimulatedKernel)
    simulated_backend.replace_do_bench(benchmarks.untimed)
    untimed_tuning.tune_untimed(clocks.Unmeasured, activity.tuned.append)
    clocks.install()
    callbacks.install()
    tensors.install()


def show_card(arch: str) -> None:
    """Whatever its name and its compute capability, it has an H100's sizes."""
    from ..tilelang_bridge import AssumedCard, simulated_backend
    from . import torch_cuda

    major, minor = divmod(int(arch.removeprefix("sm_")), 10)
    card = AssumedCard(name=f"NVIDIA {CARDS[arch]} (simulated)", major=major, minor=minor)
    torch_cuda.show_card(card)
    simulated_backend.show_card(card)
