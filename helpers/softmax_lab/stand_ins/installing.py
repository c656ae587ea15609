"""Puts all the stand-ins in place, for the rest of the process."""

import os
from functools import cache

from ..device import DEVICE_VARIABLE


@cache
def install() -> None:
    os.environ |= {DEVICE_VARIABLE: "cpu", "CUDA_VISIBLE_DEVICES": ""}  # before torch can find a real card
    # On import, TileLang and tvm-ffi would load CUDA's libraries if torch said that it had a GPU.
    import tilelang  # noqa: F401

    from ..tilelang_bridge import AssumedCard, simulated_backend, untimed_tuning
    from . import benchmarks, clocks, tensors, torch_cuda
    from .activity import activity
    from .kernels import SimulatedKernel

    card = AssumedCard(name=f"{AssumedCard.name} (simulated)")
    benchmarks.install()
    torch_cuda.install(card)
    simulated_backend.show_card(card)
    simulated_backend.launch_with(SimulatedKernel)
    simulated_backend.replace_do_bench(benchmarks.untimed)
    untimed_tuning.tune_untimed(clocks.Unmeasured, activity.tuned.append)
    clocks.install()
    tensors.install()
