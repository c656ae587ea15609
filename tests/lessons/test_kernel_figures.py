"""The figures of lessons 04 and 05 describe the data that they were given."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from softmax_lab.figures.kernel_trace import draw_trace
from softmax_lab.figures.shapes import tint
from softmax_lab.figures.style import WRONG
from softmax_lab.lessons.first_kernel.figures.gpu_model import draw_grid, draw_walk
from softmax_lab.lessons.first_kernel.figures.tile_reduction import draw_reduction
from softmax_lab.lessons.two_pass_kernel.figures import draw_early_weights, draw_next_tokens, draw_two_scans


def shows(picture, colour):
    pixels = imread(io.BytesIO(picture.png))[..., :3]
    return (np.abs(pixels - colour).max(axis=-1) < 0.01).sum() > 100


def trace(reads, written_by):
    return SimpleNamespace(
        reads={"A": reads, "B": np.zeros_like(written_by)},
        written_by={"A": np.full_like(reads, -1), "B": written_by},
    )


def test_only_a_ragged_grid_overhangs():
    assert "goes past the end by 2" in draw_grid(14, 4).alt
    assert "past the end" not in draw_grid(12, 4).alt


def test_the_walk_rounds_blocks_and_tiles_up():
    assert "each of 3 blocks reads its rows in 4 tiles" in draw_walk(5, 14, 2, 4).alt


@pytest.mark.parametrize(("last_owner", "missed"), [(1, 0), (-1, 1)])
def test_a_trace_marks_what_was_never_written(last_owner, missed):
    picture = draw_trace(trace(np.ones(3, int), np.array([0, 0, last_owner])))
    assert f"B has {missed} of 3 elements unwritten" in picture.alt
    assert shows(picture, tint(WRONG, 0.8)) == bool(missed)


def test_a_trace_of_a_large_matrix_gives_its_reads_per_element():
    picture = draw_trace(trace(np.full((64, 4096), 2), np.arange(64) // 16))
    assert picture.alt == "A is read 2 times per element; B has 0 of 64 elements unwritten."


def test_a_trace_that_cannot_be_drawn_says_why():
    with pytest.raises(ValueError, match="read and wrote nothing"):
        draw_trace(trace(np.zeros(3, int), np.full(3, -1)))
    with pytest.raises(ValueError, match=r"shape \(2, 2, 2\)"):
        draw_trace(trace(np.ones((2, 2, 2), int), np.zeros(2, int)))


@pytest.mark.parametrize(("padding", "right"), [(0.0, 1), (-torch.inf, 2)])
def test_a_reduction_marks_wrong_rows(padding, right):
    tile = torch.tensor([[1.0, 2.0, padding], [-1.0, -2.0, padding]])
    picture = draw_reduction(tile, tile.amax(dim=1), torch.tensor([2.0, -1.0]), "T.reduce_max", columns=2)
    assert f"{right} of 2 rows are right" in picture.alt
    assert shows(picture, tint(WRONG)) == (right < 2)


def test_the_scan_figures_give_their_totals():
    assert "sum to 1.50" in draw_early_weights(torch.tensor([1.0, 0.5]), torch.tensor([0.5, 0.5]), 1).alt
    assert "ends at 2.25" in draw_two_scans(torch.tensor([1.0, 2.25])).alt


def test_tokens_are_not_read_as_mathematics():
    weights = torch.tensor([0.6, 0.4])
    assert "$^$" in draw_next_tokens("costs $_$", ["$^$", "a"], weights, weights).alt
