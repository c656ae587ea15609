"""Compiles many kernels at once. All compilers have exited on return: a busy host would inflate wall times."""

import multiprocessing
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from typing import Any, TypeVar

from .. import host, steps
from ..tilelang_bridge import Traced
from .gpu_timer import GpuTimer

Key = TypeVar("Key")
Compiled = dict[str, Future[Any]]  # kernels by name


def usable_cores() -> int:
    return min(host.cores(), 16)  # each nvcc takes several hundred MB


def compile_all(
    build: Callable[[Any], Any],
    sources: Mapping[Key, Any],
    workers: int | None = None,
    in_processes: bool = False,
    on_start: Callable[[Key], None] = lambda key: None,
    on_end: Callable[[Key, Future[Any]], None] = lambda key, job: None,
) -> dict[Key, Future[Any]]:
    """`build(source)` for each, in order. Each future is finished, and holds a kernel or its error.

    `in_processes` is for filling a disk cache. The two callbacks run in the caller's thread.
    """
    workers = workers or usable_cores()
    waiting, jobs = list(sources), {}
    running: dict[Future[Any], Key] = {}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, spawn) if in_processes else ThreadPoolExecutor(workers) as pool:
        while waiting or running:
            steps.step("compiling for the GPU", steps.COMPILE_SECONDS, compiling=True)
            while waiting and len(running) < workers:
                key = waiting.pop(0)
                on_start(key)
                jobs[key] = pool.submit(build, sources[key])
                running[jobs[key]] = key
            for job in wait(running, return_when=FIRST_COMPLETED).done:
                on_end(running.pop(job), job)
    return jobs


def compile_groups(timer: GpuTimer, groups: Mapping[Key, Mapping[str, Traced]]) -> dict[Key, Compiled]:
    """Several named kernels for each size of input, all in one pool."""
    flat = {(key, name): traced for key, group in groups.items() for name, traced in group.items()}
    jobs = compile_all(timer.compile, flat)
    return {key: {name: jobs[key, name] for name in group} for key, group in groups.items()}
