"""Registers and spills from NVRTC, held to those of nvcc where there is one."""

import sys
from dataclasses import replace

import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import host
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.profiling.ptxas import CompilerFigures, read_report
from softmax_lab.profiling.registers import (
    MOST_STATEMENTS,
    TooLongToCompile,
    compiler_figures,
    unrolled_statements,
)
from softmax_lab.tilelang_bridge import nvrtc
from softmax_lab.tilelang_bridge.batch_compiling import compile_together
from softmax_lab.tilelang_bridge.nvrtc_input import compiler_flags

ARCH = "sm_90a"
needs_nvrtc = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no NVRTC")


@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def less_largest(A, dtype, threads):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, threads=threads) as row:
        kept = T.alloc_fragment((1, M), dtype)
        largest = T.alloc_fragment((1,), dtype)
        T.copy(A[row, 0], kept)
        T.reduce_max(kept, largest, dim=1)
        for i, j in T.Parallel(1, M):
            B[row, j] = kept[i, j] - largest[i]
    return B


def traced_with(per_thread: int, threads: int, dtype: str = "float32") -> bridge.Traced:
    x = torch.empty(8, per_thread * threads, dtype=getattr(torch, dtype), device="meta")
    traced = bridge.trace(less_largest, x, dtype, threads)
    return replace(traced, function=traced.function.with_attr("global_symbol", f"{dtype}_{per_thread}"))


def figures_of(traced: bridge.Traced) -> dict[str, CompilerFigures]:
    return compiler_figures(bridge.lower_to_cuda(traced, ARCH), ARCH, compiler_flags(traced))


@needs_nvrtc
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_row_that_fits_stays_in_registers(dtype):
    [found] = figures_of(traced_with(32, 128, dtype)).values()
    words = 32 * getattr(torch, dtype).itemsize // 4
    assert words < found.registers < 96 and found.spill_bytes == found.stack_bytes == 0


@needs_nvrtc
def test_a_row_that_does_not_fit_spills():
    [found] = figures_of(traced_with(96, 1024)).values()
    assert found.registers == 64  # a multiprocessor's 65,536, shared by 1024 threads
    assert found.spill_bytes >= 4 * (96 - 64)


@pytest.mark.skipif(bool(host.missing_compiler()), reason="nothing here can compile with nvcc")
def test_nvcc_gives_the_same_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("TILELANG_DEFAULT_TARGET", f'{{"kind": "cuda", "arch": "{ARCH}"}}')
    monkeypatch.setenv("TILELANG_CACHE_DIR", str(tmp_path))
    kernels = [traced_with(32, 128), traced_with(96, 1024)]
    jobs, report = compile_together(kernels)
    assert all(job.result() for job in jobs)
    ours = {name: found for traced in kernels for name, found in figures_of(traced).items()}
    assert read_report(report).keys() == ours.keys()
    for name, found in read_report(report).items():
        assert ours[name].registers == pytest.approx(found.registers, rel=0.2)
        assert ours[name].spill_bytes == pytest.approx(found.spill_bytes, rel=0.2)


def test_the_kernels_own_flags_are_passed_on():
    assert compiler_flags(traced_with(32, 128)) == ("--use_fast_math",)


@needs_nvrtc
def test_an_enormous_unrolled_loop_is_refused_before_it_is_compiled():
    source = bridge.lower_to_cuda(traced_with(16384, 32), ARCH)
    assert unrolled_statements(source) > 16384
    with pytest.raises(TooLongToCompile, match="statements"):
        compiler_figures(source, ARCH)


@needs_nvrtc
def test_what_nvrtc_refuses_is_a_compile_error():
    with pytest.raises(bridge.CompileError, match="undeclared"):
        compiler_figures("__global__ void kernel() { undeclared(); }", ARCH)


def test_without_nvrtc_there_are_no_figures(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    for name in ("version", "headers"):
        monkeypatch.setattr(nvrtc, name, getattr(nvrtc, name).__wrapped__)
    assert compiler_figures("", ARCH) is None


def test_hundreds_of_unrolled_branches_count_as_too_long():
    loop = "#pragma unroll\nfor (int i = 0; i < {}; ++i) {{\n  if (i < M) {{\n    B[i] = A[i];\n  }}\n}}"
    assert unrolled_statements(loop.format(128)) < MOST_STATEMENTS < unrolled_statements(loop.format(256))
