"""Watching, counting and measuring loops on the CPU, and lesson 13's slider."""

import numpy as np
import pytest
from numba import prange

from softmax_lab.errors import RunFailed
from softmax_lab.lessons.attention.cache_loads import lines_loaded
from softmax_lab.lessons.attention.figures import draw_flat_layout
from softmax_lab.lessons.attention.solutions.blocked_matmul import blocked_matmul
from softmax_lab.lessons.attention.solutions.fused_attention import fused_attention
from softmax_lab.lessons.attention.solutions.naive_attention import naive_attention
from softmax_lab.lessons.attention.solutions.reordered_matmul import reordered_matmul
from softmax_lab.lessons.attention.widgets import tile_size_slider
from softmax_lab.numba_bridge.cache_model import loads_by_array, misses
from softmax_lab.numba_bridge.compiling import Compiled
from softmax_lab.numba_bridge.watching import Watch
from softmax_lab.timing.on_cpu import Cost, attention_costs, measure_once


def test_the_cache_drops_the_line_that_has_gone_unused_longest():
    assert "".join(misses("abacab", capacity=2)) == "abcb"


def test_line_counts_match_those_worked_out_by_hand():
    a, b = np.ones((8, 32), np.float32), np.ones((32, 32), np.float32)
    assert loads_by_array(Watch(reordered_matmul, (a, b))) == {"a": 64, "b": 8 * 256, "the result": 64}
    assert loads_by_array(Watch(blocked_matmul, (a, b, 4)))["b"] == 2 * 256


def test_views_report_places_in_the_memory_that_they_show():
    watch = Watch(lambda x: x.T[1:][1, ::-1].sum() + x.reshape(-1)[-1], (np.arange(12.0).reshape(3, 4),))
    assert [offset for _, offset in watch.accesses] == [10, 6, 2, 11]
    assert watch.result == 29


def test_a_race_is_found_although_the_values_are_right():
    def doubled(x):
        out, scratch = np.empty_like(x), np.empty(1)
        for i in prange(len(x)):
            scratch[0] = x[i]
            out[i] = 2 * scratch[0]
        return out

    watch = Watch(doubled, (np.arange(3.0),))
    assert watch.result.tolist() == [0, 2, 4]
    assert (watch.race.steps, watch.race.line.text) == ((0, 1), "scratch[0] = x[i]")


def test_one_prange_may_read_what_an_earlier_one_wrote():
    def reversed_twice(x):
        middle, out = np.empty_like(x), np.empty_like(x)
        for i in prange(len(x)):
            middle[i] = x[-1 - i]
        for i in prange(len(x)):
            out[i] = middle[-1 - i]
        return out

    assert Watch(reversed_twice, (np.arange(4.0),)).race is None


def test_temporary_memory_is_a_matrix_of_scores_for_naive_attention_and_a_row_for_fused():
    forms = {"naive": naive_attention, "fused": Compiled(fused_attention, parallel=True, threads=1)}
    costs = attention_costs(forms, (256, 1024), heads=1, features=8)
    for length in (256, 1024):
        assert costs["naive"][length].temporary_bytes >= 4 * length**2
        assert 4 * length <= costs["fused"][length].temporary_bytes < 4 * length + 3000


def test_a_costly_form_of_attention_is_timed_only_as_far_as_it_can_go(capsys):
    def every_product_at_once(q, k, v):
        scores = (q[:, :, :, None] * k[:, :, None]).sum(axis=-1) / 8
        return np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True) @ v

    costs = attention_costs({"wide": every_product_at_once}, (4096, 8192), heads=1)
    shorter, longer = costs["wide"]
    assert 2 * shorter == longer < 4096
    assert f'"wide" was timed up to {longer} tokens' in capsys.readouterr().out


def test_a_form_may_work_in_place_on_its_arguments():
    def doubled(x):
        x *= 2
        return x

    x = np.ones(4)
    assert measure_once({"in place": doubled}, (x,), lambda x: 2 * x)["in place"].temporary_bytes > 0


def test_lines_are_counted_under_the_lessons_names():
    counts = lines_loaded(lambda left, right: left[0] + right[:5].sum(), np.ones(4), np.ones(8))
    assert counts == {"a": 1, "b": 2}


def test_a_wrong_result_is_not_timed():
    with pytest.raises(RunFailed, match='"sum" gave a wrong result'):
        measure_once({"sum": np.add}, (np.eye(2), np.eye(2)), np.matmul)


def test_the_slider_shows_the_measurement_at_its_position():
    made_up = {8: Cost(0.004, 0), 64: Cost(0.001, 0), 512: Cost(0.002, 0)}
    panel = tile_size_slider(made_up, Cost(0.003, 0), (300, 300))
    first = panel.image.value
    panel.controls["tile"].value = 512
    assert panel.image.value != first
    assert panel.picture.alt == (
        "Tiles of 512 (360 kB of b) took 2 ms, against 3 ms with no tiles. The fastest size was 64."
    )


def test_an_element_outside_the_layout_is_refused():
    with pytest.raises(ValueError, match="not an element"):
        draw_flat_layout((2, 2, 3, 2), (0, 0, 3, 0))


def test_a_copy_of_a_function_is_compiled_again_only_if_something_differs():
    source = "def helper(x):\n    return x * {}\ndef f(x):\n    return helper(x) + BIAS"

    def copy(factor=2, bias=1):
        names = {"BIAS": bias}
        exec(source.format(factor), names)
        return Compiled(names["f"])

    assert copy().dispatcher is copy().dispatcher
    assert [each(10) for each in (copy(), copy(factor=3), copy(bias=5))] == [21, 31, 25]
    assert isinstance(copy(bias=1.0)(10), float)
    assert [copy(bias=np.array([bias]))(10).item() for bias in (1, 2)] == [21, 22]
