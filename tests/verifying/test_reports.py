"""Whether what a report says is true: its line, its name, and what it claims to have compared."""

# ruff: noqa: F842
import pytest
import tilelang
import tilelang.language as T
import torch
from own_calls import normal
from test_verify import failure_of, shown

from corpus.any_kernel import second_right, second_wrong
from softmax_lab import verify

RIGHT, WRONG = dict(second_right.CASES), dict(second_wrong.CASES)


@tilelang.jit(out_idx=-1)
def make_scaled(n, result="float32"):
    @T.prim_func
    def main(factor: T.float32, X: T.Tensor((n,), "float32"), Y: T.Tensor((n,), result)):
        with T.Kernel(T.ceildiv(n, 64), threads=64) as b:
            for i in T.Parallel(64):
                Y[b * 64 + i] = factor * X[b * 64 + i]

    return main


@tilelang.jit
def plus(X, amount, dtype="float32", rounds_down=False):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), dtype)
    Y = T.empty((N, M), dtype)
    with T.Kernel(N // 4 if rounds_down else T.ceildiv(N, 4), T.ceildiv(M, 32), threads=128) as (r, c):
        for i, j in T.Parallel(4, 32):
            Y[r * 4 + i, c * 32 + j] = X[r * 4 + i, c * 32 + j] + amount
    return Y


@tilelang.jit
def leaky_relu(X):
    N = T.const("N")
    X: T.Tensor((N,), "float32")
    Y = T.empty((N,), "float32")
    with T.Kernel(T.ceildiv(N, 64), threads=64) as b:
        for i in T.Parallel(64):
            x = X[b * 64 + i]
            Y[b * 64 + i] = x if x > 0 else x + 0.01
    return Y


def finding_of(name):
    return failure_of(lambda: WRONG[name](verify)).report.finding


@pytest.mark.parametrize("reference", [lambda x, factor: factor * x, lambda factor, x: factor * x])
def test_the_reference_gets_a_number_that_a_factorys_kernel_takes(reference, capsys):
    verify(make_scaled, reference, 128)(0.3, normal(128))
    assert shown(capsys).startswith("✓")


def test_a_wrong_kernel_that_takes_a_number_is_found_wrong():
    assert failure_of(lambda: WRONG["quantise_no_clamp"](verify)).report.status == "wrong"


def test_a_reference_that_asks_for_another_name_is_told_the_kernels():
    failure = failure_of(lambda: verify(make_scaled, lambda x, s: s * x, 128)(0.3, normal(128)))
    assert "`factor`" in failure.report.finding.headline


def test_a_default_of_the_reference_that_differs_from_the_kernels_setting_is_pointed_out():
    failure = failure_of(lambda: verify(plus, lambda x, amount=1.0: x + amount, normal(4, 32), 2.0))
    assert "The kernel has amount=2.0, and the reference kept its default, 1.0." in failure.report.notes


def test_a_number_that_equals_a_size_by_chance_does_not_hide_a_dropped_tail():
    failure = failure_of(lambda: verify(plus, lambda x: x + 12, normal(12, 32), 12, rounds_down=True))
    assert failure.mistake == "dropped_tail_rows"


def test_a_number_that_equals_a_size_by_chance_does_not_keep_that_size_from_changing(capsys):
    RIGHT["dequantise"](verify)
    report = shown(capsys)
    assert "Shapes of Q: 1×1," in report and "Not tried: some other shapes" in report


def test_integers_are_compared_exactly(capsys):
    x = torch.arange(-64, 64).reshape(4, 32) * 2**55 + 2**54
    verify(plus, lambda x: x + 1, x, 1, "int64")
    assert "Compared Y with the reference, exactly." in shown(capsys)
    assert failure_of(lambda: verify(plus, lambda x: x + 1, x, 0, "int64")).report.status == "wrong"


def test_the_tolerance_that_is_named_is_that_of_a_narrower_result(capsys):
    verify(make_scaled, lambda x: 0.3 * x, 128, "bfloat16")(0.3, normal(128))
    assert "at the tolerance of bf16" in shown(capsys)


def test_padding_within_a_maximum_is_named_on_its_own_line_though_that_has_an_and():
    finding = finding_of("pool_zero_pad")
    assert finding.mistake == "zero_padding"
    assert finding.line.text.startswith("m[j] = T.max(")


def test_a_statement_with_a_conditional_expression_keeps_its_line():
    failure = failure_of(lambda: verify(leaky_relu, torch.nn.functional.leaky_relu, normal(128)))
    assert failure.report.finding.line.text.startswith("Y[b * 64 + i] = x if")


def test_a_division_that_python_rounded_down_has_its_line():
    assert finding_of("split_k_overlap").line.text.startswith("per = K // split")


def test_a_swapped_grid_is_not_called_a_formula():
    assert "block index" in finding_of("transpose_grid").question


@tilelang.jit
def total_in_one_tile(X, BLOCK_M, counted):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(N, threads=128) as row:
        x, total = T.alloc_fragment((BLOCK_M,), T.float32), T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            x[j] = T.if_then_else(j < counted, X[row, j], 0.0)
        T.reduce_sum(x, total, dim=0)
        Y[row] = total[0]
    return Y


def test_a_tile_that_the_example_leaves_half_empty_is_tried_nearly_full(capsys):
    verify(total_in_one_tile, lambda x: x.sum(1), normal(4, 100), 1024, 1024)
    assert "axis 1 of X above 897" in shown(capsys)
    failure_of(lambda: verify(total_in_one_tile, lambda x: x.sum(1), normal(4, 100), 1024, 200))
