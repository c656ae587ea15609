"""Several kernels through one run of nvcc, which spends three seconds on TileLang's headers and little on a kernel."""

import math
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from .compiling import CompileError, compile_for_gpu
from .tracing import Traced


def _nvcc(source: str, flags: Sequence[str]) -> tuple[bytearray, str]:
    """TileLang's own command, with ptxas's report asked for."""
    from tilelang.contrib import cc, nvcc

    with tempfile.TemporaryDirectory() as folder:
        code, cubin = Path(folder, "kernels.cu"), Path(folder, "kernels.cubin")
        code.write_text(source, encoding="utf-8")
        command = [
            nvcc.get_nvcc_compiler(),
            f"-ccbin={cc.get_cplus_compiler()}",
            "--cubin",
            "-O3",
            "-lineinfo",
        ]
        command += [*flags, "--ptxas-options=-v", "-o", str(cubin), str(code)]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if done.returncode:
            raise CompileError(done.stdout)
        return bytearray(cubin.read_bytes()), done.stdout


class _SharedRun:
    """Each kernel's thread stops where TileLang would call nvcc, until all have got there or ended."""

    def __init__(self, kernels: int) -> None:
        self.reports: list[str] = []
        self._sources: dict[tuple[str, ...], list[str]] = {}  # by their flags
        self._cubins: dict[tuple[str, ...], bytearray] = {}
        self._barrier = threading.Barrier(kernels, action=self._run_nvcc)
        self._thread = threading.local()

    def compile(self, traced: Traced) -> Callable[..., Any]:
        self._thread.waited = False
        try:
            return compile_for_gpu(traced)
        finally:
            if not self._thread.waited:
                self._barrier.wait()

    def in_place_of_nvcc(
        self, source: str, _format: str, arch: list[str], options: list[str], **_: Any
    ) -> bytearray:
        flags = (*arch, *options)
        self._sources.setdefault(flags, []).append(source)
        self._thread.waited = True
        self._barrier.wait()
        return self._cubins.get(flags) or self._cubin(source, flags)

    def _run_nvcc(self) -> None:
        for flags, sources in self._sources.items():
            with suppress(CompileError):  # each is then tried alone
                self._cubins[flags] = self._cubin("\n".join(sources), flags)

    def _cubin(self, source: str, flags: Sequence[str]) -> bytearray:
        cubin, report = _nvcc(source, flags)
        self.reports.append(report)
        return cubin


def renamed(traced: Traced, name: str) -> Traced:
    """Under the name that a profiler will show."""
    return replace(traced, function=traced.function.with_attr("global_symbol", name))


def compile_together(kernels: Sequence[Traced]) -> tuple[list[Future[Any]], str]:
    """As `compile_for_gpu` on each, with ptxas's report on those that were not in TileLang's cache.

    Their names must differ, and nothing else in this process may compile meanwhile.
    """
    from tilelang.contrib import nvcc

    run = _SharedRun(len(kernels))
    with patch.object(nvcc, "compile_cuda", run.in_place_of_nvcc), ThreadPoolExecutor(len(kernels)) as pool:
        jobs = [pool.submit(run.compile, traced) for traced in kernels]
    return jobs, "\n".join(run.reports)


def launch_figures(compiled: Any) -> dict[str, int]:
    """Of a function with one T.Kernel, just compiled. TileLang may have added threads, to fetch tiles."""
    [function] = compiled.artifact.device_mod.functions.values()
    extents = {str(axis): int(size) for axis, size in function.attrs["thread_extent"].items()}
    return {
        "blocks": math.prod(size for axis, size in extents.items() if axis.startswith("blockIdx")),
        "threads": math.prod(size for axis, size in extents.items() if axis.startswith("threadIdx")),
        "dynamic_shared_bytes": int(function.attrs.get("dyn_shared_memory_buf", 0)),
    }
