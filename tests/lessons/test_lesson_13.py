"""Lesson 13's checks, on right and wrong answers that are each written in more than one way."""

import math

import numba
import numpy as np
import pytest
from numba import njit, prange

from edited_answers import edited
from softmax_lab import catalog, check, load_answer
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import load_file
from softmax_lab.lessons.attention.exercises import EXERCISES


def course_answer(name, *edits):
    """The course's answer as source, with each (old, new) replaced."""
    source = edited(catalog.solution_path(name).read_text(encoding="utf-8"), edits, everywhere=True)
    return source


@pytest.fixture
def load(tmp_path):
    def load(name, *edits):
        path = tmp_path / "answer.py"
        path.write_text(course_answer(name, *edits), encoding="utf-8")
        return load_file(path, name)

    return load


def report(name, answer):
    return judge(catalog.find(name), answer)


@pytest.mark.parametrize("name", [exercise.id for exercise in EXERCISES])
def test_the_course_answer_passes(name, load):
    verdict = report(name, load(name))
    assert verdict.passed, verdict.text()


def sliced(count, start):
    """A blocked product on views, by tile numbers."""

    def blocked_matmul(a, b, tile):
        (N, D), M = a.shape, b.shape[1]
        c = np.zeros((N, M), np.float32)
        for x in range(count(N, tile, 0)):
            for y in range(count(M, tile, 1)):
                for z in range(count(D, tile, 2)):
                    i, j, d = start(x, N, tile), start(y, M, tile), start(z, D, tile)
                    into, left = c[i : i + tile, j : j + tile], a[i : i + tile, d : d + tile]
                    right = b[d : d + tile, j : j + tile]
                    for row in range(len(left)):
                        for term in range(len(right)):
                            into[row] += left[row, term] * right[term]
        return c

    return blocked_matmul


def ceiling(length, tile, axis):
    return math.ceil(length / tile)


def floor_along(wrong_axis):
    return lambda length, tile, axis: length // tile if axis == wrong_axis else -(-length // tile)


def by_size(number, length, tile):
    return number * tile


def by_count(number, length, tile):
    return number * ceiling(length, tile, 0)


@njit
def full_tiles_of_a_row(a, b, tile):
    c = np.zeros((len(a), b.shape[1]), np.float32)
    for j0 in range(0, b.shape[1], tile):
        for d0 in range(0, len(b), tile):
            for i in range(len(a)):
                for d in range(d0, min(d0 + tile, len(b))):
                    target, source = c[i], b[d]
                    for j in range(tile):
                        target[j0 + j] += a[i, d] * source[j0 + j]
    return c


@njit(parallel=True)
def one_scratch_for_all_heads(q, k, v):
    out, row = np.empty_like(q), k[0, 0, :, 0].copy()
    for b in range(q.shape[0]):
        for h in range(q.shape[1]):
            for i in prange(q.shape[2]):
                np.exp((k[b, h] * q[b, h, i]).sum(axis=1) / math.sqrt(q.shape[3]), row)
                out[b, h, i] = (v[b, h].T * row).sum(axis=1) / row.sum()
    return out


SCRATCH = "scores = np.empty(M, np.float32)"
LOOP = "    for row in prange("


def scratch_before_the_loop(made, taken):
    return (SCRATCH, f"scores = {taken}"), (LOOP, f"    room = {made}\n{LOOP}")


WRONG_EDITS = [
    ("flat_index", "size_as_stride", [("((b * H + h) * N + i) * D + d", "b * H + h * N + i * D + d")]),
    ("flat_index", "column_major", [("((b * H + h) * N + i) * D + d", "b + B * (h + H * (i + N * d))")]),
    ("naive_attention", "missing_scale", [(" / math.sqrt(q.shape[-1])", "")]),
    ("naive_attention", "wrong_scale", [("math.sqrt(q.shape[-1])", "q.shape[-1]")]),
    ("naive_attention", "wrong_axis", [("axis=-1", "axis=2")]),
    ("naive_attention", "wrong_axis", [("max(axis=-1, keepdims=True)", "max()")]),
    ("naive_attention", "no_max_shift", [(" - scores.max(axis=-1, keepdims=True)", "")]),
    ("naive_attention", "missing_keepdim", [(", keepdims=True", "")]),
    ("naive_attention", "wrong_variable", [("weights @ v", "weights @ k")]),
    ("reordered_matmul", "overwritten_sum", [("+=", "=")]),
    ("reordered_matmul", "uninitialised_read", [("np.zeros", "np.empty")]),
    (
        "reordered_matmul",
        "strided_inner_loop",
        [("d in range(D):\n            for j in range(M)", "j in range(M):\n            for d in range(D)")],
    ),
    ("blocked_matmul", "dropped_tail_rows", [("range(0, N, tile)", "range(0, N // tile * tile, tile)")]),
    ("blocked_matmul", "dropped_tail_columns", [("range(0, M, tile)", "range(0, M - tile + 1, tile)")]),
    ("blocked_matmul", "unbounded_tail", [("min(d0 + tile, D)", "d0 + tile")]),
    (
        "blocked_matmul",
        "tile_count_as_size",
        [
            (
                "i0 in range(0, N, tile)",
                "t in range(-(-N // tile)):\n      i0 = t * -(-N // tile)\n      if True",
            )
        ],
    ),
    ("blocked_matmul", "not_blocked", [("    c = np", "    tile = 1000\n    c = np")]),
    ("blocked_matmul", "wrong_variable", [("min(j0 + tile, M)", "min(j0 + tile, N)")]),
    ("blocked_matmul", "off_by_one", [("min(j0 + tile, M)", "min(j0 + tile + 1, M)")]),
    ("fused_attention", "shared_scratch", scratch_before_the_loop("np.empty(M, np.float32)", "room")),
    ("fused_attention", "shared_scratch", scratch_before_the_loop("np.zeros((B, H, M))", "room[b, h]")),
    (
        "fused_attention",
        "stores_all_scores",
        scratch_before_the_loop("np.empty((B * H * N, M))", "room[row]"),
    ),
    ("fused_attention", "not_parallel", [("in prange(", "in range(")]),
    (
        "fused_attention",
        "data_race",
        [("in prange(", "in range("), ("in range(M):\n            term", "in prange(M):\n            term")],
    ),
    ("fused_attention", "no_max_shift", [("np.exp(scores[j] - m)", "math.exp(scores[j])")]),
    ("fused_attention", "finite_sentinel", [("scores.max()", "max(np.float32(0), scores.max())")]),
    ("fused_attention", "missing_scale", [("dot * scale", "dot")]),
    ("reordered_matmul", "does_not_compile", [("    return c", "    c.sum(keepdims=True)\n    return c")]),
]


@pytest.mark.parametrize(("name", "mistake", "edits"), WRONG_EDITS)
def test_a_slip_in_the_course_answer_is_named(name, mistake, edits, load):
    verdict = report(name, load(name, *edits))
    assert (verdict.status, verdict.mistake) == ("wrong", mistake), verdict.text()


@pytest.mark.parametrize(
    ("name", "mistake", "answer"),
    [
        ("blocked_matmul", "dropped_tail_rows", sliced(floor_along(0), by_size)),
        ("blocked_matmul", "dropped_tail_columns", sliced(floor_along(1), by_size)),
        ("blocked_matmul", "dropped_tail_columns", sliced(floor_along(2), by_size)),
        ("blocked_matmul", "tile_count_as_size", sliced(ceiling, by_count)),
        ("blocked_matmul", "unbounded_tail", full_tiles_of_a_row),
        ("fused_attention", "shared_scratch", one_scratch_for_all_heads),
    ],
)
def test_the_same_slip_written_differently_is_named(name, mistake, answer):
    verdict = report(name, answer)
    assert verdict.mistake == mistake, verdict.text()


def test_views_and_plain_helper_functions_pass():
    verdict = report("blocked_matmul", sliced(ceiling, by_size))
    assert verdict.passed, verdict.text()


def test_a_row_of_scratch_for_each_thread_passes(load):
    edits = scratch_before_the_loop("np.empty((numba.get_num_threads(), M))", "room[numba.get_thread_id()]")
    verdict = report(
        "fused_attention", load("fused_attention", ("import math", "import math, numba"), *edits)
    )
    assert verdict.passed, verdict.text()


def test_a_report_gives_the_loop_without_a_limit_and_the_line_that_went_out_of_bounds(load):
    verdict = report("blocked_matmul", load("blocked_matmul", ("min(d0 + tile, D)", "d0 + tile")))
    assert verdict.finding.line.text == "for d in span(d0, d0 + tile):"
    assert f"It shows at line {verdict.finding.line + 2}." in verdict.finding.evidence
    assert "[0, 7] on a, whose shape is (7, 7)" in verdict.finding.evidence


def test_a_decorated_placeholder_is_unfinished():
    @numba.njit
    def placeholder(a, b):
        raise NotImplementedError

    assert report("reordered_matmul", placeholder).mistake == "unfinished"


def test_a_decorated_answer_is_checked_kept_and_loaded(load, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path / "answers"))
    check("blocked_matmul", load("blocked_matmul", ("def blocked_matmul", "@njit\ndef blocked_matmul")))
    kept = load_answer("blocked_matmul")
    assert "Using your answer" in capsys.readouterr().out
    assert hasattr(kept, "py_func")
    assert report("blocked_matmul", kept).passed


def test_njit_without_parallel_passes_with_a_note(load):
    edits = ("import prange", "import njit, prange"), ("def fused", "@njit\ndef fused")
    verdict = report("fused_attention", load("fused_attention", *edits))
    assert verdict.passed and "parallel=True" in verdict.notes[0]
