"""Puts all the stand-ins in place, for the rest of the process."""

import os
from functools import cache

from ..device import DEVICE_VARIABLE

ALLOW_UNWRITTEN_VARIABLE = "SOFTMAX_LAB_ALLOW_UNWRITTEN"


@cache
def install() -> None:
    os.environ |= {DEVICE_VARIABLE: "cpu", "CUDA_VISIBLE_DEVICES": ""}  # before torch can find a real card
    # On import, TileLang and tvm-ffi would load CUDA's libraries if torch said that it had a GPU.
    import tilelang  # noqa: F401

    from ..tilelang_bridge import untimed_tuning, without_a_card
    from . import benchmarks, clocks, tensors, torch_cuda
    from .activity import activity
    from .launches import SimulatedKernel

    card = torch_cuda.Properties()
    benchmarks.install()
    torch_cuda.install(card)
    without_a_card.show_card(card)
    without_a_card.launch_with(
        lambda traced, arch: SimulatedKernel(traced, arch, ALLOW_UNWRITTEN_VARIABLE in os.environ)
    )
    without_a_card.replace_do_bench(benchmarks.untimed)
    untimed_tuning.tune_untimed(clocks.Unmeasured, activity.tuned.append)
    clocks.install()
    tensors.install()
