"""A kernel's registers and spills, from NVIDIA's own compiler and without a GPU."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

from ..tilelang_bridge import CompileError, nvrtc
from ..tilelang_bridge.nvrtc_input import for_nvrtc, header_options
from .ptxas import CompilerFigures, read_report

# NVRTC takes up to 0.8 ms for each, beside 1.2 s for the headers in a process's first two compilations.
MOST_STATEMENTS = 10_000
# Hundreds of branches in a row can take it minutes.
_LONGEST_WITH_BRANCHES, _COST_OF_A_BRANCH = 128, 40

_LOOP = re.compile(r"for \(int \w+ = 0; \w+ < (\d+);")


class TooLongToCompile(CompileError):
    pass


def unrolled_statements(cuda_source: str) -> int:
    """About how many there are once each loop under `#pragma unroll` is written out."""
    loops: list[tuple[int, int]] = []  # the indentation of each open one, and its copies of the body
    statements, previous = 0, ""
    for line in cuda_source.splitlines():
        text = line.strip()
        indentation = len(line) - len(line.lstrip())
        if text == "}":
            loops = [loop for loop in loops if loop[0] < indentation]
        elif previous == "#pragma unroll" and (found := _LOOP.match(text)):
            loops.append((indentation, int(found[1])))
        elif text.startswith("if (") and any(copies > _LONGEST_WITH_BRANCHES for _, copies in loops):
            statements += _COST_OF_A_BRANCH * math.prod(copies for _, copies in loops)
        elif text.endswith(";") and ("=" in text or "(" in text):
            statements += math.prod(copies for _, copies in loops)
        previous = text
    return statements


@lru_cache(maxsize=256)
def _figures(cuda_source: str, arch: str, flags: tuple[str, ...]) -> dict[str, CompilerFigures]:
    options = [*header_options(nvrtc.headers()), f"--gpu-architecture={arch}", "--ptxas-options=-v", *flags]
    return read_report(nvrtc.compile_source(for_nvrtc(cuda_source), options).log)


def compiler_figures(
    cuda_source: str, arch: str, flags: Sequence[str] = ()
) -> dict[str, CompilerFigures] | None:
    """By kernel name; None where the platform has no NVRTC.

    Raises `TooLongToCompile` at once beyond `MOST_STATEMENTS`, and `CompileError` if NVRTC refuses the source.
    On Hopper, TileLang's `arch` is "sm_90a". `flags` are the kernel's `compiler_flags`.
    """
    if not nvrtc.headers():
        return None
    if (statements := unrolled_statements(cuda_source)) > MOST_STATEMENTS:
        raise TooLongToCompile(
            f"With its loops unrolled, one thread's program costs as much as {statements:,} statements to compile. "
            f"Registers are counted for up to {MOST_STATEMENTS:,}."
        )
    return dict(_figures(cuda_source, arch, tuple(flags)))
