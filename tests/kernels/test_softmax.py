"""softmax and log_softmax, forward and backward, on every kernel and layout."""

import math
import weakref

import pytest
import torch
from comparing import (
    DTYPES,
    WHERE,
    assert_right,
    check,
    check_gradient,
    hard_rows,
    needs_gpu,
    plan_as_if_large,
    scores,
)
from torch.fx.experimental.proxy_tensor import make_fx

from softmax_lab import cross_entropy, log_softmax, softmax
from softmax_lab.checking.softmax_cases import level_1_matrices, level_2_matrices

FP32, FP16, BF16 = DTYPES
# Through shared memory, several rows to a warp, a row to a block, one that parks, a cluster, the largest, and
# one that reads again.
WIDTHS = [3, 33, 100, 4097, 50_257, 151_936, 1_000_000, 2_200_000]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_levels_1_and_2(dtype):
    generator = torch.Generator().manual_seed(0)
    for case in level_1_matrices(generator) + level_2_matrices(generator):
        check(case.args[0].to(WHERE, dtype))


@pytest.mark.parametrize(
    ("columns", "dtype", "arch"),
    [
        *((columns, dtype, "sm_90") for columns in WIDTHS for dtype in (FP32, BF16)),
        *((columns, dtype, "sm_80") for columns in WIDTHS[4:6] for dtype in (FP32, BF16)),
    ],
    ids=str,
)
def test_every_kernel_on_masks_spikes_and_nans(columns, dtype, arch, monkeypatch):
    plan_as_if_large(monkeypatch, arch)
    x = hard_rows(columns, dtype)
    check(x[1 : 1 + 2_200_000 // columns] if WHERE == "cpu" and columns > 400_000 else x)


@pytest.mark.parametrize(
    ("columns", "dtype", "arch", "function"),
    [
        (7, FP32, "sm_90", softmax),
        (49, FP16, "sm_90", log_softmax),
        (1001, FP32, "sm_90", log_softmax),
        (1024, FP16, "sm_90", softmax),
        (50_257, BF16, "sm_90", softmax),
        (50_257, FP32, "sm_90", log_softmax),
        (50_257, BF16, "sm_80", log_softmax),
        (50_257, FP32, "sm_80", softmax),
    ],
)
def test_every_kernel_both_ways(columns, dtype, arch, function, monkeypatch):
    plan_as_if_large(monkeypatch, arch)
    x = hard_rows(columns, dtype)[[0, 1, 3, 6]]
    check(x, function=function)
    got = check_gradient(x, function=function)
    assert got[2].isnan().all() and got[[0, 1, 3]].isfinite().all()


def test_a_backward_row_that_is_read_again(monkeypatch):
    plan_as_if_large(monkeypatch)
    check_gradient(scores(1, 600_001))


def test_a_row_with_more_stretches_than_blocks(monkeypatch):
    plan_as_if_large(monkeypatch, "sm_80")
    monkeypatch.setattr("softmax_lab.kernels.launches._BLOCKS_TO_FILL_A_CARD", 6)
    check(hard_rows(50_257, FP32)[:3])
    check_gradient(scores(2, 50_257))


@pytest.mark.parametrize("shape", [(1, 128_256), (8, 151_936), (3, 40_001)], ids=str)
def test_a_few_wide_rows(shape):
    check(scores(*shape, dtype=BF16))


@pytest.mark.parametrize(
    ("rows", "columns", "dtype"), [(301, 17, BF16), (129, 63, FP16), (131, 1, FP32)], ids=str
)
def test_narrow_odd_rows_over_several_blocks(rows, columns, dtype, monkeypatch):
    plan_as_if_large(monkeypatch)
    check(scores(rows, columns, dtype=dtype))


@pytest.mark.parametrize(
    ("shape", "dtype", "arch", "function"),
    [
        ((2, 21, 132), FP32, "sm_90", softmax),
        ((3, 4096, 4), FP32, "sm_90", log_softmax),
        ((3, 4099, 4), BF16, "sm_90", softmax),
        ((2, 150, 49), FP16, "sm_90", softmax),
        ((2, 3001, 35), BF16, "sm_90", softmax),
        ((1, 5000, 38), FP32, "sm_90", softmax),
        ((2, 5000, 12), FP32, "sm_80", log_softmax),
        ((2, 150, 128), BF16, "sm_90", softmax),
        ((1, 1100, 72), BF16, "sm_90", log_softmax),
        ((1, 2100, 100), FP16, "sm_90", softmax),
        ((1, 1000, 64), FP32, "sm_90", softmax),
        ((2, 700, 64), BF16, "sm_80", softmax),
        ((3, 1000, 6), BF16, "sm_90", softmax),
    ],
)
def test_an_inner_dimension(shape, dtype, arch, function, monkeypatch):
    plan_as_if_large(monkeypatch, arch)
    x = scores(*shape, dtype=dtype)
    x[0, 1:, 0] = x[0, :, 1] = -math.inf
    x[-1, -1, -1] = math.nan
    check(x, 1, function)
    check_gradient(x, 1, function=function)


@pytest.mark.parametrize("dim", [0, 1, 2, 3, -1, -3])
def test_any_dim(dim):
    check(scores(4, 4, 8, 4), dim)
    check_gradient(scores(4, 4, 8, 4), dim)


@pytest.mark.parametrize(
    ("start", "columns", "pitch", "dtype", "arch"),
    [
        (0, 17, 24, BF16, "sm_90"),
        (3, 64, 71, BF16, "sm_90"),
        (0, 1001, 1024, FP16, "sm_90"),
        (0, 1000, 1024, FP32, "sm_90"),
        (0, 6979, 7040, BF16, "sm_90"),
        (5, 13_062, 13_121, FP16, "sm_90"),
        (0, 50_257, 50_304, BF16, "sm_90"),
        (1, 80_000, 80_001, FP32, "sm_90"),
        (0, 50_257, 50_304, FP32, "sm_80"),
    ],
    ids=str,
)
def test_padded_rows_with_nans_between_them(start, columns, pitch, dtype, arch, monkeypatch):
    plan_as_if_large(monkeypatch, arch)
    whole = torch.full((9, pitch), math.nan, dtype=dtype, device=WHERE)
    x = whole[:, start : start + columns].copy_(hard_rows(columns, dtype))
    check(x)


@pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x[:, 1:], lambda x: x[:, 6:-3]], ids=["dense", "shifted", "both ends"]
)
@pytest.mark.parametrize("columns", [1002, 50_258])
def test_widening_as_it_loads(columns, view, monkeypatch):
    plan_as_if_large(monkeypatch)
    x = view(scores(5, columns, dtype=BF16))
    assert_right(softmax(x, -1, FP32), x)


@pytest.mark.parametrize(
    ("columns", "pitch", "dtype", "smoothing"),
    [(5, 5, FP32, 0.1), (100, 100, FP16, 0), (50_257, 50_257, BF16, 0), (50_257, 50_304, FP32, 0.1)],
    ids=str,
)
def test_the_loss_with_targets_in_the_edges(columns, pitch, dtype, smoothing):
    x = scores(9, pitch, dtype=dtype)[:, :columns].requires_grad_()
    target = torch.tensor(
        [0, 1, columns - 1, -100, columns // 2, 3, columns - 2, columns - 1, 2], device=WHERE
    )
    exact = x.detach().double().requires_grad_()
    got = cross_entropy(x, target, reduction="none", label_smoothing=smoothing)
    expected = torch.nn.functional.cross_entropy(exact, target, reduction="none", label_smoothing=smoothing)
    kind = torch.finfo(dtype)
    close = {"rtol": max(kind.eps, 1e-5), "atol": max(kind.tiny * kind.eps, 1e-5 * smoothing / columns)}
    torch.testing.assert_close(got.double(), expected, **close)
    gradients = (
        torch.autograd.grad(loss.sum(), leaf)[0].double() for loss, leaf in ((got, x), (expected, exact))
    )
    torch.testing.assert_close(*gradients, **close)


VIEWS = {
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[::2, 4:36],
    "every other column": lambda x: x[:, ::2],
    "unaligned": lambda x: x.flatten()[1:65].view(2, 32),
    "overlapping": lambda x: x.flatten().unfold(0, 30, 7),
    "uneven rows": lambda x: x.view(4, 8, 40)[:, :-1],
    "expanded": lambda x: x[:1, :32].expand(5, 32),
    "a column": lambda x: x[:, 0],
    "a number": lambda x: x[0, 1],
    "no columns": lambda x: x[:10, :0],
    "no rows": lambda x: x[:0, :10],
    "empty inside": lambda x: x[:0].reshape(2, 0, 3),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_as_the_input_and_as_the_gradient(view):
    check(view(scores(32, 40)))
    check_gradient(view(scores(32, 40)), g=view(scores(32, 40, seed=1)))


def test_a_long_fp16_row_and_many_rows():
    check(torch.zeros(1, 65_536, dtype=FP16, device=WHERE))
    check(scores(70_000, 4))


def test_torchs_softmax_is_never_called(monkeypatch):
    x = scores(3, 100)
    with monkeypatch.context() as patch:
        for home in (torch, torch.Tensor, torch.nn.functional):
            patch.setattr(home, "softmax", None)
        y = softmax(x)
    assert_right(y, x)


def test_the_simulators_limit_is_named():
    with pytest.raises(ValueError, match="4,194,304"):
        softmax(torch.ones(1, 1).expand(3000, 3000), -1)


@needs_gpu
@pytest.mark.parametrize("shape", [(4096,), (151_936,), (21, 65_536)], ids=str)
def test_more_than_two_to_the_31_elements(shape):
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of GPU memory")
    x = torch.randn(2**31 // math.prod(shape) + 50, *shape, dtype=BF16, device="cuda")
    y = softmax(x, 1)
    for rows in (slice(0, 10), slice(-10, None)):
        assert_right(y[rows], x[rows], 1)
    if len(shape) == 1:
        del y
        target = torch.zeros(len(x), dtype=torch.int64, device="cuda")
        (gradient,) = torch.autograd.grad(cross_entropy(x.requires_grad_(), target, reduction="sum"), x)
        torch.testing.assert_close(gradient[-10:, 1:], x[-10:].softmax(1)[:, 1:], rtol=0.02, atol=0)


def test_a_plain_call_skips_the_dispatcher_only_when_nothing_would_notice():
    x = scores(3, 9)
    graphs = [
        make_fx(lambda x: softmax(x, 1))(x).code,
        str(torch.jit.trace(lambda x: softmax(x, 1), x).graph),
    ]
    assert "softmax_lab.softmax" in graphs[0] and "softmax_lab::softmax" in graphs[1]
    with torch.profiler.profile() as profile:
        softmax(x, 1)
    assert "softmax_lab::softmax" in {event.name for event in profile.events()}
    check(torch._neg_view(x))


def test_a_backward_pass_is_seen_by_what_began_to_watch_after_the_forward_pass():
    x = scores(3, 9).requires_grad_()
    y, loss = softmax(x, 1), cross_entropy(x, torch.tensor([0, 1, 2], device=WHERE))
    with torch.profiler.profile() as profile:
        torch.autograd.grad([y, loss], x, [y.detach(), torch.ones_like(loss)])
    names = {event.name for event in profile.events()}
    assert {"softmax_lab::softmax_backward", "softmax_lab::cross_entropy_backward"} <= names


@pytest.mark.parametrize("function", [softmax, log_softmax])
def test_a_gradient_of_zeros_that_has_no_memory(function):
    x = scores(3, 9).requires_grad_()
    zeros = torch._efficientzerotensor(x.shape, device=WHERE)
    assert torch.equal(torch.autograd.grad(function(x, 1), x, zeros)[0], torch.zeros_like(x))


def test_a_shape_that_was_met_before_in_another_layout_or_type():
    whole = scores(12, 12)
    for seed in (1, 2):
        x = scores(8, 8, seed=seed)
        for each in (x, x.T, whole[:8, :8], whole.flatten()[1:65].view(8, 8), x.half(), x):
            for dim in (0, 1):
                check(each, dim)
        assert_right(softmax(x.half(), 1, FP32), x.half())
        check(x, 1, log_softmax)
        for g in (x + 1, x.T, x[:1].expand(8, 8)):
            check_gradient(x, 1, g)


def test_no_tensor_outlives_its_call():
    for _ in range(2):
        x = scores(5, 11)
        y = softmax(x)
        memory = [weakref.ref(each.untyped_storage()) for each in (x, y)]
        del x, y
        assert [each() for each in memory] == [None, None]
