"""The figures and widgets of lessons 00 to 03 tell the truth about what they are given."""

import pytest
import torch

from softmax_lab.figures.float_ranges import FORMATS, Window
from softmax_lab.figures.scores import bars
from softmax_lab.lessons.max_shift.widgets import shift_slider
from softmax_lab.lessons.online_merge.figures.merging import merge_trees
from softmax_lab.lessons.online_merge.figures.passes import loads_in_order
from softmax_lab.lessons.online_merge.tile_loads import record_loads
from softmax_lab.lessons.online_merge.widgets import ROWS, merge_stepper, running_states


def naive(x):
    return x.exp() / x.exp().sum(dim=1, keepdim=True)


def merge(max_a, sum_a, max_b, sum_b):
    m = max_a.maximum(max_b)
    return m, sum_a * (max_a - m).exp() + sum_b * (max_b - m).exp()


def merge_without_rescaling(max_a, sum_a, max_b, sum_b):
    return max_a.maximum(max_b), sum_a + sum_b


@pytest.mark.parametrize("dtype", FORMATS.values())
def test_the_window_is_where_exp_really_works(dtype):
    window = Window.of(dtype)
    edges = [window.zero - 0.6, window.zero + 0.6, window.high - 0.6, window.high + 0.6]
    gone, faint, large, overflowed = torch.tensor(edges).exp().to(dtype)
    assert gone == 0 < faint < torch.finfo(dtype).tiny
    assert large.isfinite() and overflowed.isinf()


@pytest.mark.parametrize(
    ("shift", "dtype", "outcome"),
    [(20, "fp32", "right"), (20, "fp16", "NaN"), (-120, "bf16", "NaN"), (-105, "fp32", "misplaced")],
)
def test_the_shift_slider_shows_every_dtype_with_an_answer_that_takes_only_fp32(shift, dtype, outcome):
    panel = shift_slider(naive, lambda x: naive((x - x.max()) @ torch.eye(x.shape[1])))
    panel.controls["shift"].value, panel.controls["dtype"].value = shift, dtype
    assert panel.picture.alt.endswith(f"{outcome}; Stable: right.")


def test_the_shift_slider_runs_the_answer_that_it_is_given():
    assert shift_slider(naive, lambda x: x * torch.nan).picture.alt.endswith("Stable: NaN.")


def test_a_frame_leaves_nothing_behind():
    panel = merge_stepper(merge)
    slider, first = panel.controls["tiles_read"], panel.picture.png
    start, seen = slider.value, set()
    for tiles in range(slider.max + 1):
        slider.value = tiles
        seen.add(panel.picture.png)
    slider.value = start
    assert len(seen) == slider.max + 1
    assert panel.picture.png == first


@pytest.mark.parametrize("name", ROWS)
def test_the_stepper_ends_at_the_whole_rows_state(name):
    row = torch.tensor(ROWS[name])
    last = running_states(row, merge)[-1]
    assert (last.m, last.s) == pytest.approx((float(row.max()), float((row - row.max()).exp().sum())))


def test_merge_trees_use_the_merge_that_they_are_given():
    pairs = [(torch.tensor(float(m)), torch.tensor(1.0)) for m in range(4)]
    assert merge_trees(pairs, merge).alt.count("s = 1.553") == 2
    assert merge_trees(pairs, merge_without_rescaling).alt.count("s = 4.000") == 2


def test_loads_follow_computation_not_slicing():
    def two_passes(x):
        tiles, copy = x.split(4, dim=1), torch.empty_like(x)
        for tile in tiles:
            (tile - tile.max()).exp()
        for start in range(0, x.shape[1], 4):
            copy[:, start : start + 4] = x[:, start : start + 4]

    loads = record_loads(two_passes, torch.ones(3, 10))
    assert loads == [range(4), range(4, 8), range(8, 10)] * 2
    assert "loaded 2 times" in loads_in_order({"mine": loads}, 10).alt


@pytest.mark.parametrize("read", [torch.Tensor.exp, torch.Tensor.tolist, torch.Tensor.numpy])
def test_a_pass_counts_once_when_rows_are_taken_one_by_one(read):
    def one_pass(x):
        for row in x:
            for tile in row.split(4):
                read(tile)

    assert record_loads(one_pass, torch.ones(3, 10)) == [range(4), range(4, 8), range(8, 10)]


def test_a_whole_row_operation_shows_as_one_wide_load():
    assert record_loads(lambda x: torch.softmax(x, dim=1), torch.ones(3, 10)) == [range(10)]


def test_bars_name_a_nan_and_refuse_unequal_lengths():
    assert "weight: NaN, 0.5" in bars(["a", "b"], {"weight": [float("nan"), 0.5]}).alt
    with pytest.raises(ValueError, match="1 values for 2 labels"):
        bars(["a", "b"], {"weight": [1.0]})
