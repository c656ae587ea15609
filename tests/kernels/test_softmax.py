"""softmax_lab.softmax: on CUDA tensors where there is a GPU, and otherwise in the simulator."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from softmax_lab import device, softmax
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.compare import mismatches
from softmax_lab.checking.contract import TOLERANCES
from softmax_lab.checking.softmax_cases import LEVEL_2_TOLERANCE, level_1_matrices, level_2_matrices
from softmax_lab.kernels import dispatch
from softmax_lab.kernels.plans import choose

WHERE = "cuda" if device.gpu() else "cpu"
DTYPES = [torch.float32, torch.float16, torch.bfloat16]
CARDS = {
    arch: device.Card(arch, capability, 132)
    for arch, capability in [("sm_75", (7, 5)), ("sm_80", (8, 0)), ("sm_90", (9, 0))]
}
# Through shared memory, several rows to a warp, a row to a block, a cluster, one that parks, one of five blocks,
# the largest, and one that reads again.
WIDTHS = [3, 33, 100, 4097, 50_257, 128_256, 263_001, 1_000_000, 1_100_000]
needs_gpu = pytest.mark.skipif(WHERE == "cpu", reason="needs a GPU")


def scores(*shape, dtype=torch.float32):
    return (3 * torch.randn(shape, generator=torch.Generator().manual_seed(0))).to(WHERE, dtype)


def assert_right(y, x, dim=-1):
    tolerance = LEVEL_2_TOLERANCE if x.dtype == torch.float32 else TOLERANCES[x.dtype]
    assert (y.shape, y.dtype, y.device) == (x.shape, x.dtype, x.device)
    assert not mismatches(y, x.double().softmax(dim), tolerance).any()


def check(x, dim=-1):
    before = x.clone()
    assert_right(softmax(x, dim), x, dim)
    torch.testing.assert_close(x, before, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_levels_1_and_2(dtype):
    generator = torch.Generator().manual_seed(0)
    for case in level_1_matrices(generator) + level_2_matrices(generator):
        check(case.args[0].to(WHERE, dtype))


def hard_rows(columns, dtype):
    x = scores(9, columns, dtype=dtype)
    x[1, columns // 2 :] = x[2, : columns - 1] = x[3] = -math.inf
    x[4, -1], x[5, 0], x[6, 0] = math.nan, math.inf, 100
    x[7] = torch.finfo(dtype).min
    return x


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("columns", WIDTHS)
def test_every_kernel_on_masks_spikes_and_nans(columns, dtype, arch, monkeypatch):
    if WHERE == "cuda" and CARDS[arch].capability > device.card().capability:
        pytest.skip("this card has no clusters")
    monkeypatch.setattr(dispatch, "choose", lambda *shape: choose(*shape[:3], CARDS[arch]))
    x = hard_rows(columns, dtype)
    check(x[1:5:2] if WHERE == "cpu" and columns > 400_000 else x)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.integers(1, 9),
    st.integers(0, 17),
    st.integers(-9, 9),
    st.sampled_from(DTYPES),
    st.sampled_from(list(CARDS)),
)
def test_nothing_outside_is_touched_and_each_result_is_written_once(rows, power, offset, dtype, arch):
    x = scores(rows, max(2**power + offset, 1), dtype=dtype).cpu()
    simulation = dispatch.simulated(x, choose(*x.shape, dtype, CARDS[arch]))
    assert_right(simulation.result, x)
    assert not simulation.hazards and (simulation.writes["B"] == 1).all()


@pytest.mark.parametrize(
    "rows, columns, dtype",
    [(301, 17, torch.bfloat16), (129, 63, torch.float16), (256, 31, torch.float32), (131, 1, torch.float32)],
)
def test_narrow_odd_rows_over_several_blocks(rows, columns, dtype):
    plan = choose(rows, columns, dtype, CARDS["sm_75"])
    assert plan.kernel == "rows_through_shared"
    x = scores(rows, columns, dtype=dtype)
    check(x)
    simulation = dispatch.simulated(x.cpu(), plan)
    assert not simulation.hazards
    assert (simulation.reads["A"] == 1).all() and (simulation.writes["B"] == 1).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("multiprocessors", [7, 16, 78, 114, 132])  # from a slice of a card to a whole one
def test_a_cluster_fits_one_of_the_cards_eight_groups(multiprocessors, dtype):
    card = device.Card("a Hopper", (9, 0), multiprocessors)
    for columns in range(60_001, 1_200_000, 20_000):
        plan = choose(1, columns, dtype, card)
        if plan.kernel == "row_across_cluster":
            assert plan.cluster / plan.resident <= multiprocessors / 8
            assert plan.rereads or plan.reach * (1 + plan.parked) >= columns // plan.vector
        else:
            assert (plan.kernel, multiprocessors) == ("row_in_two_launches", 7)


@pytest.mark.parametrize("dim", [0, 1, 2, 3, -1, -3])
def test_any_dim(dim):
    check(scores(4, 4, 8, 4), dim)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[::2, 4:36],
        lambda x: x.flatten()[1:65].view(2, 32),
        lambda x: x[:1, :32].expand(5, 32),
        lambda x: x[:, 0],
        lambda x: x[0, 0],
        lambda x: x[:10, :0],
        lambda x: x[:0, :10],
        lambda x: x[:0].reshape(2, 0, 3),
    ],
)
def test_views_and_empty_tensors(view):
    check(view(scores(32, 40)))


def test_a_long_fp16_row_and_many_rows():
    check(torch.zeros(1, 65_536, dtype=torch.float16, device=WHERE))
    check(scores(70_000, 4))


def test_a_new_row_count_needs_no_new_kernel():
    for columns in WIDTHS:
        assert (
            len({choose(rows, columns, torch.float32, CARDS["sm_90"]) for rows in (1, 7, 4096, 10**6)}) == 1
        )


def test_torchs_softmax_is_never_called(monkeypatch):
    x = scores(3, 100)
    with monkeypatch.context() as patch:
        for home in (torch, torch.Tensor, torch.nn.functional):
            patch.setattr(home, "softmax", None)
        y = softmax(x)
    assert_right(y, x)


@pytest.mark.parametrize(
    "x, dim, error, words",
    [
        (torch.ones(2, 3, dtype=torch.int64), -1, TypeError, "int64"),
        (torch.ones(2, 3, dtype=torch.float64), -1, TypeError, "float64"),
        ([1.0], -1, TypeError, "list"),
        (torch.ones(2, 3), 2, IndexError, "between -2 and 1"),
        (torch.ones(1, 1).expand(3000, 3000), -1, ValueError, "4,194,304"),
    ],
)
def test_bad_input_is_named(x, dim, error, words):
    with pytest.raises(error, match=words):
        softmax(x, dim)


@pytest.mark.skipif(not bridge.can_lower(), reason="TileLang cannot generate CUDA here")
@pytest.mark.parametrize("arch", CARDS)
def test_every_kernel_lowers_with_vector_loads(arch):
    plans = [choose(1, columns, dtype, CARDS[arch]) for columns in (17, *WIDTHS[2:]) for dtype in DTYPES]
    kinds = {(plan.kernel, plan.dtype, bool(plan.parked), plan.rereads): plan for plan in plans}
    assert any(plan.cluster > 1 for plan in kinds.values()) == (arch == "sm_90")
    assert len({plan.kernel for plan in plans}) == 3
    for plan in kinds.values():
        source = bridge.lower_to_cuda(dispatch.traced(plan), arch)
        assert "float4*)(A" in source or "uint4*)(A" in source


@needs_gpu
@pytest.mark.parametrize("columns", [4096, 128_256])
def test_more_than_two_to_the_31_elements(columns):
    if torch.cuda.mem_get_info()[0] < 12 * 2**30:
        pytest.skip("needs 12 GiB of GPU memory")
    x = torch.randn(2**31 // columns + 50, columns, dtype=torch.bfloat16, device="cuda")
    y = softmax(x)
    for rows in (slice(0, 100), slice(-100, None)):
        assert_right(y[rows], x[rows])


@needs_gpu
def test_the_current_stream_is_used():
    x, stream = scores(64, 4096), torch.cuda.Stream()
    late = torch.zeros_like(x)
    softmax(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(10**8)  # a launch on any other stream would overtake the copy
        y = softmax(late.copy_(x))
    stream.synchronize()
    assert_right(y, x)
