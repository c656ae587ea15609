"""Lesson 11's timings and pictures."""

import re

import pytest
import torch

from fake_timer import FakeTimer
from softmax_lab import catalog
from softmax_lab.execution import worker
from softmax_lab.execution.answer_file import load_file
from softmax_lab.lessons.ninetoothed import timing
from softmax_lab.lessons.ninetoothed.figures.two_languages import (
    code_of,
    draw_add_times,
    draw_softmax_times,
    side_by_side,
)
from softmax_lab.lessons.ninetoothed.widgets import tile_explorer
from softmax_lab.ninetoothed_bridge import library
from softmax_lab.ninetoothed_bridge.layout import positions

needs_triton = pytest.mark.skipif(not library.available(), reason="NineToothed needs Triton, and so Linux")


@needs_triton
def test_a_wrong_or_broken_method_gets_no_time_and_the_others_do():
    answers = timing.course_answers()._replace(nt_one_block=torch.zeros_like)
    recording = worker.call(timing.measure_languages, FakeTimer(), [1024], [1024], 2, *answers)
    times = timing.LanguageTimes(recording, replayed=False)
    # The fake timer's TileLang kernels are all softmaxes, so its add raises.
    assert [failure.partition(" at ")[0] for failure in times.failures] == [
        "TileLang",
        "NineToothed, one block",
    ]
    assert "TileLang" not in times.of("add") and "NineToothed, one block" not in times.of("softmax")
    assert (
        times.of("add")["NineToothed, autotuned"] == times.of("softmax")["NineToothed, online"] == {1024: 10}
    )
    assert "Measured here on Fake card" in draw_add_times(times.of("add"), times.label).alt
    assert "NineToothed, one block" not in draw_softmax_times(times.of("softmax"), 2, times.label).alt


@needs_triton
def test_the_recording_is_of_todays_kernels(monkeypatch):
    monkeypatch.delenv("NINETOOTHED_AUTOTUNE", raising=False)
    assert timing.LanguageTimes.replay().recording.fingerprint == timing.fingerprint(timing.course_answers())


def test_the_recording_is_whole_and_says_that_it_is_one():
    times = timing.LanguageTimes.replay()
    assert times.failures == [] and "recorded on" in times.label
    assert {tuple(taken) for taken in times.of("add").values()} == {timing.LENGTHS}
    assert {tuple(taken) for taken in times.of("softmax").values()} == {timing.WIDTHS}
    assert set(times.chosen.values()) <= {256, 512, 1024} and tuple(times.chosen) == timing.LENGTHS


@needs_triton
def test_the_explorer_draws_the_librarys_own_layout():
    assert positions((5,), (4,)).tolist() == [[0, 1, 2, 3], [4, -1, -1, -1]]
    panel = tile_explorer()
    assert "4 blocks, each with 1 tile of 2×4" in panel.picture.alt and "split over 2" in panel.picture.alt
    panel.controls["twice"].value = True
    assert "2 blocks, each with 2 tiles of 2×4" in panel.picture.alt
    panel.controls["width"].value = panel.controls["height"].value = -1
    assert "1 block, each with 1 tile of 4×7" in panel.picture.alt


@needs_triton
def test_listings_hold_only_code_and_are_escaped():
    answers = timing.course_answers()
    assert not any('"""' in line or "#" in line or "import" in line for line in code_of(answers.tl_online))
    page = side_by_side(**{"<i>": answers.tl_one_block}).data
    assert "&lt;i&gt;" in page and "j &lt; M" in page


@needs_triton
@pytest.mark.parametrize(("setting", "candidates"), [("1", ["256", "512", "1024"]), ("0", [])])
def test_the_environment_switches_autotuning_on(monkeypatch, setting, candidates):
    monkeypatch.setenv("NINETOOTHED_AUTOTUNE", setting)
    make_add = load_file(catalog.solution_path("ninetoothed_add"), "make_add")
    assert re.findall(r"Config\(\{'\w+': (\d+)", library.generated_source(make_add())) == candidates
