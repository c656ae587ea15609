"""What a read outside a global tensor gives. TileLang's CUDA for these kernels shows each of them."""

import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import catalog
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.verdict import judge
from softmax_lab.simulator.program import Unsupported
from softmax_lab.simulator.simulate import simulate_program
from softmax_lab.tilelang_bridge import bulk_copies

needs_lowering = pytest.mark.skipif(not bridge.can_lower(), reason="TileLang cannot generate CUDA here")


def simulate(kernel, *args, arch="sm_90"):
    traced = bridge.trace(kernel, *args)
    return simulate_program(bridge.to_program(traced, arch), traced.inputs(args))


def staged_row_max(sizes=T.const, stages=2, **copy_options):
    @tilelang.jit
    def tl_row_max(A, BLOCK_N: int, BLOCK_M: int):
        N, M = sizes("N, M")
        A: T.Tensor((N, M), T.float32)
        B = T.empty((N,), T.float32)
        with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
            staged = T.alloc_shared((BLOCK_N, BLOCK_M), T.float32)
            tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
            m = T.alloc_fragment((BLOCK_N,), T.float32)
            T.annotate_safe_value({A: -T.infinity(T.float32)})
            T.fill(m, -T.infinity(T.float32))
            for k in T.Pipelined(T.ceildiv(M, BLOCK_M), num_stages=stages):
                T.copy(A[b * BLOCK_N, k * BLOCK_M], staged, **copy_options)
                T.copy(staged, tile)
                T.reduce_max(tile, m, dim=1, clear=False)
            T.copy(m, B[b * BLOCK_N])
        return B

    return tl_row_max


@tilelang.jit
def staged_softmax(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as b:
        staged = T.alloc_shared((BLOCK_N, BLOCK_M), T.float32)
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        old = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.annotate_safe_value({A: -T.infinity(T.float32)})
        T.fill(m, -T.infinity(T.float32))
        T.clear(s)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M), num_stages=2):
            T.copy(A[b * BLOCK_N, k * BLOCK_M], staged)
            T.copy(staged, tile)
            T.copy(m, old)
            T.reduce_max(tile, m, dim=1, clear=False)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp(tile[i, j] - m[i])
            for i in T.Parallel(BLOCK_N):
                s[i] *= T.exp(old[i] - m[i])
            T.reduce_sum(tile, s, dim=1, clear=False)
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = b * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = T.exp(A[row, column] - m[i]) / s[i]
    return B


@needs_lowering
@pytest.mark.parametrize(
    "options, columns, arch, maximum",
    [
        ({}, 200, "sm_90", 0),
        ({"sizes": T.dynamic}, 200, "sm_90", 0),
        ({"stages": 0, "prefer_instruction": "tma"}, 200, "sm_90", 0),
        ({}, 201, "sm_90", -1),
        ({}, 200, "sm_80", -1),
        ({"stages": 0}, 200, "sm_90", -1),
        ({"disable_tma": True}, 200, "sm_90", -1),
    ],
)
def test_only_a_bulk_copy_pads_with_zero(options, columns, arch, maximum):
    simulation = simulate(staged_row_max(**options), -torch.ones(8, columns), 8, 64, arch=arch)
    assert simulation.result.tolist() == [maximum] * 8


@needs_lowering
@pytest.mark.parametrize("sizes", [T.const, T.dynamic])
def test_a_check_fails_a_kernel_that_counts_on_the_safe_value_in_a_bulk_copy(sizes):
    report = judge(catalog.find("row_max_kernel"), staged_row_max(sizes))
    assert report.mistake == "zero_padding" and "bulk copy" in report.text(), report.text()
    assert report.finding.line.text.startswith("T.copy(A[")


@needs_lowering
def test_a_check_fails_such_a_softmax():
    report = judge(catalog.find("two_pass_kernel"), staged_softmax)
    assert report.mistake == "zero_padding" and "bulk copy" in report.text(), report.text()


def test_a_check_passes_it_with_a_plain_copy():
    report = judge(catalog.find("row_max_kernel"), staged_row_max(disable_tma=True))
    assert report.passed, report.text()


def test_no_copy_is_blamed_where_tilelang_cannot_lower(monkeypatch):
    monkeypatch.setattr(bulk_copies, "can_lower", lambda: False)
    assert simulate(staged_row_max(), -torch.ones(8, 200), 8, 64).result.tolist() == [-1] * 8


@tilelang.jit
def two_launches(A):
    A: T.Tensor((4,), T.float32)
    B = T.empty((3, 8), T.float32)
    with T.Kernel(1, threads=32):
        T.annotate_safe_value({A: -5.0})
        for j in T.Parallel(8):
            B[0, j] = A[j]
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((8,), T.float32)
        T.copy(A[0:8], tile)
        for j in T.Parallel(8):
            B[1, j] = A[j]
            B[2, j] = tile[j]
    return B


def test_a_safe_value_lasts_into_the_next_launch_for_elements_but_not_for_copies():
    assert simulate(two_launches, torch.ones(4)).result[:, -1].tolist() == [-5, -5, 0]


def straying(A, way):
    A: T.Tensor((4, 8), T.float32)
    B = T.empty((4, 8), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((4, 16), T.float32)
        T.copy(A[0:4, 0:16], tile)
        T.copy(tile, B[0:4, 0:16])
        for i in T.Parallel(4):
            if way == "read":
                B[i, 0] = A[i + 1, 0]
            if way == "write":
                B[i + 1, 0] = 0
            if way == "constant":
                B[i, 0] = A[i, 8]
            if way == "unused":
                B[i, 0] = T.Select(i < 3, A[i + 1, 0], A[0, 0])
    return B


@pytest.mark.parametrize(
    "guards, way, deed",
    [
        (True, "read", None),
        (True, "write", None),
        (True, "constant", "read outside A"),
        (False, "copies alone", None),
        (False, "unused", None),
        (False, "read", "read outside A"),
        (False, "write", "wrote outside B"),
    ],
)
def test_an_access_that_nothing_guards_is_fatal(guards, way, deed):
    kernel = tilelang.jit(pass_configs={"tl.disable_safe_memory_legalize": not guards})(straying)
    fatal = [
        str(each) for each in simulate(kernel, torch.ones(4, 8), way).hazards if each.makes_result_arbitrary
    ]
    assert [deed in each for each in fatal] == [True] if deed else not fatal


@tilelang.jit
def short_slices(A, way):
    A: T.Tensor((12,), T.float32)
    B = T.empty((16,), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((16,), T.float32)
        count = T.alloc_var(T.int32, init=4)
        T.fill(tile, 7)
        T.copy(A[0:8], tile)
        T.copy(tile, B[0:8])
        if way == "assume":
            T.assume(T.get_thread_binding() < 4)
        if way == "bound":
            for _ in T.serial(count):
                count -= 1
    return B


def test_a_copy_has_its_fragments_size_even_if_the_slice_is_shorter():
    assert simulate(short_slices, torch.ones(12), "").result.tolist() == [1] * 12 + [0] * 4


def test_a_false_assumption_is_fatal():
    hazards = simulate(short_slices, torch.ones(12), "assume").hazards
    assert [each.line.text[:8] for each in hazards if each.makes_result_arbitrary] == ["T.assume"]


def test_a_loop_that_changes_its_own_bound_is_refused():
    with pytest.raises(Unsupported, match="changes its own bound"):
        simulate(short_slices, torch.ones(12), "bound")
