"""Who takes part in a race, and how their compilations are got out of the way."""

import contextlib
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from importlib.util import find_spec

import torch

from ..timing.measuring import usable_cores
from .standings import COMPILED, COPY, LIGER, OURS, TORCH, Problem

Softmax = Callable[[torch.Tensor], torch.Tensor]
_CONTEXT_BYTES = 2**30  # a generous guess at what a process takes on the card before its first tensor


class NotInstalled(Exception):
    pass


def _ours() -> Softmax:
    from .. import softmax

    return softmax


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


# Each makes the function to time, once for each problem.
CONTENDERS: dict[str, Callable[[], Softmax]] = {
    OURS: _ours,
    COPY: lambda: torch.clone,
    TORCH: lambda: _eager,
    COMPILED: _compiled,
    LIGER: _liger,
}


def rival_versions() -> dict[str, str]:
    versions = {}
    for package in ("triton", "liger-kernel"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def _compile_rivals(problem: Problem) -> None:
    scores = torch.zeros(problem.rows, problem.columns, dtype=problem.dtype, device="cuda")
    for rival in (COMPILED, LIGER):
        with contextlib.suppress(Exception):  # the race meets the same failure, and reports it
            CONTENDERS[rival]()(scores)
    del scores
    torch.cuda.empty_cache()


@contextlib.contextmanager
def rivals_compiling(problems: Sequence[Problem]) -> Iterator[None]:
    """Fills torch.compile's and Triton's disk caches in other processes, which have exited when this ends."""
    each = _CONTEXT_BYTES + 3 * max(problem.bytes for problem in problems)
    processes = max(1, min(usable_cores(), len(problems), torch.cuda.mem_get_info()[0] // each))
    pool = ProcessPoolExecutor(processes, mp_context=multiprocessing.get_context("spawn"))
    try:
        for problem in problems:
            pool.submit(_compile_rivals, problem)
        yield
    except BaseException:
        pool.shutdown(cancel_futures=True)
        raise
    pool.shutdown()
