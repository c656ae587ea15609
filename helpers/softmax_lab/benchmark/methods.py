"""The softmaxes that the benchmark compares, and the copy that sets their floor."""

from collections.abc import Callable
from importlib.util import find_spec

import torch

from ..kernels.dispatch import softmax
from ..timing.accuracy import check_copy, check_softmax
from ..timing.harness import Method, NotInstalled, ready
from .results import COMPILED, COPY, LIGER, OURS, TORCH

Softmax = Callable[[torch.Tensor], torch.Tensor]


def _eager(scores: torch.Tensor) -> torch.Tensor:
    return torch.softmax(scores, dim=-1)


def _compiled() -> Softmax:
    from torch._inductor import config

    # Otherwise a pool of compilers starts up in the background while the host is being timed.
    config.compile_threads = 1
    # Afresh for each shape: past its limit of recompilations, torch.compile falls back to eager mode.
    torch.compiler.reset()
    # The cache is filled on a busy card, where tuning would pick badly. So the timed process tunes again.
    return torch.compile(_eager, dynamic=False, fullgraph=True, options={"autotune_local_cache": False})


def _liger() -> Softmax:
    if find_spec("liger_kernel") is None:
        raise NotInstalled("`pip install liger-kernel` adds it.")
    from liger_kernel.ops.softmax import LigerSoftmaxFunction

    return LigerSoftmaxFunction.apply


METHODS = {
    OURS: ready(softmax, check_softmax),
    COPY: ready(torch.clone, check_copy),
    TORCH: ready(_eager, check_softmax),
    COMPILED: Method(_compiled, check_softmax),
    LIGER: Method(_liger, check_softmax),
}
