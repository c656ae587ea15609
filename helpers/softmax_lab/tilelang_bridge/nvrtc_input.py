"""What NVRTC needs in order to compile TileLang's CUDA as nvcc would."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from .tracing import Traced

# Every kernel includes these. Put first, they make one precompiled header serve all kernels.
_COMMON_HEADERS = ("nvrtc_std", "reduce", "scan", "ldsm", "threadblock_swizzle", "debug")


def compiler_flags(traced: Traced) -> tuple[str, ...]:
    """Those that TileLang adds to nvcc's command for this kernel."""
    configs = traced.pass_configs
    flags: list[str] = []
    for given in (
        configs.get("tl.device_compile_flags"),
        traced.function.attrs.get("tilelang_compile_flags"),
        traced.options["compile_flags"],
    ):
        for words in [given] if isinstance(given, str) else given or ():
            flags += shlex.split(str(words))
    if configs.get("tl.enable_fast_math"):
        flags.append("--use_fast_math")
    if (level := configs.get("tl.ptxas_register_usage_level")) is not None:
        flags.append(f"--ptxas-options=--register-usage-level={int(level)}")
    return tuple(flags)


def header_options(toolkit_headers: Sequence[Path]) -> list[str]:
    from tilelang import env

    folders = [env.TILELANG_TEMPLATE_PATH, env.CUTLASS_INCLUDE_DIR, *toolkit_headers]
    return ["-default-device", "-std=c++20", *(f"-I{folder}" for folder in folders)]


def for_nvrtc(source: str) -> str:
    """NVRTC has no standard library."""
    includes = "".join(f"#include <tl_templates/cuda/{name}.h>\n" for name in _COMMON_HEADERS)
    body = re.sub(r"(?<!::)\bstd::numeric_limits", "cutlass::platform::numeric_limits", source)
    return f"{includes}#pragma nv_hdrstop\n{body}"
