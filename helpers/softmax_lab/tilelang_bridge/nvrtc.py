"""NVRTC: NVIDIA's compiler as a library, which needs neither a GPU nor a C++ compiler."""

import atexit
import os
import re
import shutil
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from platformdirs import user_cache_path

from .compiling import CompileError

_COMPILING = threading.Lock()  # two compilations must not write the precompiled header at once
_has_compiled = threading.Event()


@cache
def version() -> tuple[int, int] | None:
    """None where there is no NVRTC, as on macOS."""
    try:
        from cuda.bindings import nvrtc

        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, OSError, RuntimeError):
        return None
    return major, minor


@cache
def headers() -> list[Path]:
    """Those of NVRTC's own release; none if they are missing. Beside a torch for CUDA 12, NVRTC is that torch's."""
    if (found := version()) is None:
        return []
    roots = [Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda")]
    with suppress(metadata.PackageNotFoundError):
        roots.insert(0, Path(str(metadata.distribution("nvidia-cuda-crt").locate_file("nvidia/cu13"))))
    for folder in (root / "include" for root in roots):
        with suppress(OSError):
            if re.search(
                rf"#define CUDA_VERSION {found[0]}\d\d\d\b", (folder / "cuda.h").read_text("latin-1")
            ):
                return [folder, folder / "cccl"]
    return []


@cache
def _precompiled_header_options(process: int) -> list[str]:
    """The file holds 100 MB and this process's addresses, so no other can use it."""
    home = user_cache_path("softmax-lab", appauthor=False) / "precompiled-headers"
    folder = home / str(process)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return []  # a read-only disk costs only time
    for other in home.iterdir():
        if other.name.isdigit() and not psutil.pid_exists(int(other.name)):  # it was killed
            shutil.rmtree(other, ignore_errors=True)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return ["--pch", f"--pch-dir={folder}"]


class Compiled(NamedTuple):
    log: str
    ptx: str


def compile_source(source: str, options: Sequence[str]) -> Compiled:
    """Other threads run meanwhile."""
    from cuda.bindings import nvrtc

    release = version() or (0, 0)
    options = [*options, f"-D__CUDACC_VER_MAJOR__={release[0]}"]
    if release >= (12, 9):
        options.append("--no-cache")  # what comes from the driver's cache has no log
    with _COMPILING:
        # Precompiling adds half a second, so a process that compiles only once is spared it.
        if _has_compiled.is_set() and release >= (12, 8):
            options += _precompiled_header_options(os.getpid())
        _has_compiled.set()
        _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
        try:
            [status] = nvrtc.nvrtcCompileProgram(program, len(options), [each.encode() for each in options])
            log = _text(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
            if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
                raise CompileError(log)
            return Compiled(log, _text(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX))
        finally:
            nvrtc.nvrtcDestroyProgram(program)


def _text(program: Any, get_size: Callable[..., Any], fill: Callable[..., Any]) -> str:
    buffer = bytearray(get_size(program)[1])
    fill(program, buffer)
    return buffer.decode(errors="replace").rstrip("\0")
