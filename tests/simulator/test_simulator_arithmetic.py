"""Where a GPU's arithmetic is not NumPy's. The values are an H200's, for these formulas or others of their kind."""

import math

import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import tilelang_bridge as bridge
from softmax_lab.errors import DoesNotCompile
from softmax_lab.execution.answer_file import load_file
from softmax_lab.execution.generated_code import simulate_with_barriers
from softmax_lab.execution.launching import simulate_traced
from softmax_lab.simulator.program import Unsupported
from softmax_lab.simulator.undefined import cautions
from softmax_lab.tilelang_bridge.cuda_names import require_usable_names

NAN, INF = math.nan, math.inf
FAST = {"pass_configs": {"tl.enable_fast_math": True}}


def simulate(kernel, *args):
    return simulate_traced(bridge.trace(kernel, *args), args)


def fatal(simulation):
    return [str(hazard) for hazard in simulation.hazards if hazard.makes_result_arbitrary]


def apply(formula, values, given="float32", result="float32", **options):
    @tilelang.jit(**options)
    def kernel(A):
        N = T.const("N")
        A: T.Tensor((N,), given)
        B = T.empty((N,), result)
        with T.Kernel(1, threads=32):
            for i in T.Parallel(N):
                x = A[i]
                B[i] = formula(x)
        return B

    return simulate(kernel, torch.tensor(values, dtype=getattr(torch, given)))


@pytest.mark.parametrize(
    "formula, values, expected, settings",
    [
        (lambda x: T.if_then_else(x != x, 7.0, 1.0), [1, NAN], [1, 1], {}),
        (lambda x: T.if_then_else(T.Not(x < 2), 7.0, 1.0), [3, NAN], [7, 1], {}),
        (lambda x: T.if_then_else(T.isnan(x), 7.0, 1.0), [1, NAN], [1, 7], {}),
        (lambda x: (x + 1e4) - 1e4, [2**-20], [2**-20], {}),
        (
            lambda x: x,
            [NAN, INF, 3e9, -INF, -1.5],
            [0, 2**31 - 1, 2**31 - 1, -(2**31), -1],
            {"result": "int32"},
        ),
        (lambda x: x, [NAN, INF], [-(2**63), 2**63 - 1], {"result": "int64"}),
        (lambda x: x, [32767], [32640], {"given": "int32", "result": "bfloat16"}),
        (lambda x: x + 1, [2**31 - 1], [-(2**31)], {"given": "int32", "result": "int32"}),
        (lambda x: T.pow(x, 0.5), [-INF], [INF], {}),
        (lambda x: T.exp2(x), [-140], [2**-140], {}),
        (lambda x: T.exp2(x), [-140], [0], FAST),
        (lambda x: T.exp2(x), [-140], [0], {"compile_flags": ["--use_fast_math"]}),
        (lambda x: 1e38 / x, [3e38], [0], FAST),
    ],
)
def test_values(formula, values, expected, settings):
    simulation = apply(formula, values, **settings)
    assert simulation.result.tolist() == expected and not fatal(simulation)


INTEGERS = {"given": "int32", "result": "int32"}


@pytest.mark.parametrize(
    "formula, harmless, harmful, deed, settings",
    [
        (lambda x: 7 // x, 2, 0, "divided an integer by 0", INTEGERS),
        (lambda x: 1 << x, 30, 32, "shifted int32", INTEGERS),
        (lambda x: (x * 3) >> 1, 5, 2**30, "overflowed int32", INTEGERS),
        (lambda x: x, 127.5, 128, "int8 cannot hold", {"result": "int8"}),
        (lambda x: T.sin(x), 3, 1e6, "fast sin", FAST),
        (lambda x: x != 1, 2, NAN, "16-bit NaN", {"given": "float16", "result": "bool"}),
    ],
)
def test_an_undefined_result_is_fatal_if_it_reaches_the_output(formula, harmless, harmful, deed, settings):
    assert not fatal(apply(formula, [harmless], **settings))
    [hazard] = fatal(apply(formula, [harmless, harmful], **settings))
    assert deed in hazard


def test_a_division_that_is_not_taken_is_harmless():
    simulation = apply(lambda x: T.if_then_else(x == 0, 0, 7 // x), [0, 2], **INTEGERS)
    assert simulation.result.tolist() == [0, 3] and not fatal(simulation)


@pytest.mark.parametrize(
    "options, name",
    [
        ({"compile_flags": "--fmad=false"}, "--fmad"),
        ({"pass_configs": {"tl.force_let_inline": True}}, "let_inline"),
    ],
)
def test_an_option_that_changes_results_is_refused_by_name(options, name):
    with pytest.raises(Unsupported, match=name):
        apply(lambda x: x, [1.0], **options)


@tilelang.jit
def named_product(A):
    A: T.Tensor((200,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=32):
        total = T.alloc_var(T.float32, init=1.0)
        for k in T.serial(200):
            product = total * A[k]
            total = product - 0.1
        B[0] = total
    return B


def test_a_named_product_is_fused_with_the_sum_that_uses_it():
    x, total = torch.linspace(0.9, 1.1, 200), torch.tensor(1.0)
    for value in x:
        total = (total.double() * value - torch.tensor(0.1)).float()
    assert simulate(named_product, x).result.item() == total.item()


@tilelang.jit
def integer_product(A):
    A: T.Tensor((64, 4096), T.int8)
    C = T.empty((64, 64), T.int32)
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((64, 32), T.int8)
        total = T.alloc_fragment((64, 64), T.int32)
        T.clear(total)
        for k in T.serial(128):
            T.copy(A[0, k * 32], tile)
            T.gemm(tile, tile, total, transpose_B=True)
        T.copy(total, C)
    return C


def test_a_product_of_integers_is_exact():
    x = torch.randint(64, 128, (64, 4096), generator=torch.Generator().manual_seed(0))
    assert torch.equal(simulate(integer_product, x.to(torch.int8)).result.long(), x @ x.T)


@tilelang.jit
def handed_over(A, aliased):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    S = T.empty((N,), T.float32)
    with T.Kernel(1, threads=128):
        if aliased:
            T.annotate_restrict_buffers(S)
        for i in T.Parallel(N):
            S[i] = A[i, 0]
        for i, j in T.Parallel(N, M):
            B[i, j] = A[i, j]
        T.sync_threads()
        for i, j in T.Parallel(N, M):
            B[i, j] = B[i, j] - S[i]
    return B, S


@pytest.mark.parametrize("rows, aliased, counts", [(1, False, (1, 0)), (4, False, (0, 1)), (1, True, (0, 0))])
def test_a_read_that_nvcc_may_move_before_its_barrier(rows, aliased, counts):
    args = torch.ones(rows, 128), aliased
    simulation = simulate_with_barriers(bridge.trace(handed_over, *args), args)
    assert (len(fatal(simulation)), len(cautions(simulation))) == counts
    assert all("annotate_restrict_buffers(S)" in each for each in fatal(simulation) + cautions(simulation))


NAMED = """
import tilelang
import tilelang.language as T

@tilelang.jit
def kernel(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(2, threads=32) as block:
        {tile} = T.alloc_fragment((64,), T.float32)
        {start} = block * 64
        T.copy(A[{start}], {tile})
        for i in T.Parallel(64):
            {value} = {tile}[i] + 1
            B[{start} + i] = {value}
    return B
"""


def with_names(folder, **names):
    (folder / "k.py").write_text(
        NAMED.format(**{"tile": "tile", "start": "start", "value": "value", **names})
    )
    return load_file(folder / "k.py", "kernel")


@pytest.mark.skipif(not bridge.can_lower(), reason="TileLang cannot generate CUDA here")
@pytest.mark.parametrize(
    "role, name", [("tile", "new"), ("tile", "threadIdx"), ("value", "this"), ("value", "NAN")]
)
def test_a_name_that_nvcc_rejects_does_not_compile(tmp_path, role, name):
    kernel = with_names(tmp_path, **{role: name})
    with pytest.raises(DoesNotCompile, match=f"`{name}` already means") as raised:
        simulate(kernel, torch.ones(128))
    assert raised.value.line.text.startswith(f"{name} = ")
    with pytest.raises(DoesNotCompile):  # as when nvcc has refused this source
        require_usable_names(bridge.lower_to_cuda(bridge.trace(kernel, torch.ones(128))))


@pytest.mark.parametrize("role, name", [("tile", "int"), ("start", "new"), ("value", "half_t")])
def test_a_name_that_tilelang_changes_or_drops_or_never_needs_is_fine(tmp_path, role, name):
    assert simulate(with_names(tmp_path, **{role: name}), torch.ones(128)).result.tolist() == [2] * 128
