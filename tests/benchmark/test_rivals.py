"""The benchmark against rivals: its checks, its turns, its targets, its recordings and their pictures."""

from dataclasses import replace

import pytest
import torch

from fake_timer import FakeTimer
from made_up_results import made_up, timed
from softmax_lab.benchmark.drawn import DRAWN, recorded_drawn
from softmax_lab.benchmark.methods import METHODS
from softmax_lab.benchmark.problems import fingerprint
from softmax_lab.benchmark.reports import times_table
from softmax_lab.benchmark.results import (
    COMPILED,
    COPY,
    DTYPES,
    LIGER,
    OURS,
    TORCH,
    BenchmarkResults,
    Problem,
)
from softmax_lab.benchmark.rivals import SMALL_CALL, TWELVE, recorded_rivals
from softmax_lab.benchmark.rivals_figure import draw_rivals
from softmax_lab.benchmark.running import IN_TURNS, measure_problem
from softmax_lab.benchmark.targets import targets
from softmax_lab.benchmark.training import TRAINING, recorded_training
from softmax_lab.benchmark.widths import SWEEP, recorded_widths
from softmax_lab.benchmark.widths_figure import draw_widths
from softmax_lab.timing import accuracy
from softmax_lab.timing.accuracy import check_softmax
from softmax_lab.timing.harness import Method, MethodResult, NotInstalled, ready

SMALL = Problem(3, 40, "fp32")


@pytest.mark.parametrize("dtype", DTYPES.values())
def test_rounding_and_underflow_pass_and_a_small_error_in_the_last_chunk_does_not(dtype, monkeypatch):
    monkeypatch.setattr(accuracy, "CHECKED_AT_ONCE", 1)
    scores = torch.randn(3, 100_003, generator=torch.Generator().manual_seed(0)).to(dtype)
    scores[:, 0] = -200
    right = torch.softmax(scores.double(), dim=-1).to(dtype)
    found = check_softmax(right, scores)
    assert found.outcome == "correct" and found.largest_error < 10 * torch.finfo(dtype).eps
    for factor in (1.03, torch.nan):
        wrong = right.clone()
        wrong[-1, scores[-1].argmax()] *= factor
        assert check_softmax(wrong, scores).detail.startswith("1 of 300,009")
    assert check_softmax(right.double(), scores).outcome == "wrong answer"


def test_rivals_that_fail_get_no_time_and_the_others_go_on():
    calls = []

    def absent():
        raise NotInstalled("not here")

    def fails_later(scores):
        calls.append(None)
        if len(calls) > 2:
            raise RuntimeError("too\nwide")
        return torch.softmax(scores, dim=-1)

    added = {"absent": absent, "wrong": lambda: torch.zeros_like, "later": lambda: fails_later}
    methods = {name: Method(make, check_softmax) for name, make in added.items()}
    methods |= {name: METHODS[name] for name in (TORCH, COPY)}
    results = measure_problem(SMALL, methods, FakeTimer(), replace(IN_TURNS, wall_time=True))
    assert [(found.outcome, found.device_us, found.wall_us) for found in results.values()] == [
        ("not installed", None, None),
        ("wrong answer", None, None),
        ("failed", None, None),
        ("correct", 10, 30),
        ("correct", 10, 30),
    ]
    assert results["later"].detail == "RuntimeError: too wide"


def test_an_earlier_methods_output_does_not_pass():
    memory = torch.empty(SMALL.rows, SMALL.columns)
    writes = ready(lambda scores: memory.copy_(scores.softmax(-1)), check_softmax)
    results = measure_problem(
        SMALL, {"writes": writes, "idles": ready(lambda _: memory, check_softmax)}, FakeTimer()
    )
    assert [found.outcome for found in results.values()] == ["correct", "wrong answer"]


def test_methods_take_turns_at_going_first():
    order = []
    measure_problem(
        SMALL, {name: ready(lambda _, name=name: order.append(name)) for name in "abc"}, FakeTimer()
    )
    assert "".join(order).startswith("abc" + "abc" + "bca" + "cab")


@pytest.mark.parametrize(
    ("changes", "missed"),
    [
        ({}, []),
        ({TWELVE[3]: {COPY: timed(95)}}, [0]),
        ({TWELVE[-1]: {COPY: timed(10)}}, []),  # eight rows are not held to the copy
        ({TWELVE[-1]: {COMPILED: timed(101)}}, [1]),
        ({each: {TORCH: timed(178)} for each in TWELVE}, [2]),
        ({SMALL_CALL: {OURS: timed(105, wall_us=41)}}, [3]),
        ({TWELVE[-2]: {OURS: timed(105, extra_bytes=5131)}}, [4]),
        ({TWELVE[5]: {LIGER: MethodResult("failed")}}, []),
    ],
)
def test_each_target_is_judged_on_its_own(changes, missed):
    verdicts = [target.verdict for target in targets(made_up(changes))]
    assert verdicts == ["missed" if number in missed else "met" for number in range(5)]


def test_no_target_is_met_on_partial_or_wrong_results():
    wrong = made_up({SMALL_CALL: {OURS: MethodResult("wrong answer", extra_bytes=0)}})
    for results in wrong, made_up(problems=TWELVE[1:]):
        assert {target.verdict for target in targets(results)} == {"not measured"}


def test_a_recording_keeps_everything(tmp_path):
    results = made_up({SMALL_CALL: {LIGER: MethodResult("failed", detail="why")}})
    results.to_recording().save(tmp_path / "results.json")
    assert BenchmarkResults.replay(tmp_path / "results.json") == replace(results, recorded=True)


def test_tables_and_pictures_show_failures_and_the_card():
    results = made_up({TWELVE[1]: {OURS: timed(300), LIGER: MethodResult("failed", detail="<why>")}})
    assert "Liger on 16384×128 fp32, failed: &lt;why&gt;" in times_table(results)._repr_html_()
    assert "Liger 1.04 on 11 shapes" in draw_rivals(results).alt
    alt = draw_widths(results).alt
    assert "3.00 at worst (16384×128 fp32)" in alt and "Made-up card, 2000-01-01" in alt


@pytest.mark.parametrize(
    ("replay", "planned"),
    [
        (recorded_rivals, TWELVE),
        (recorded_widths, SWEEP),
        (recorded_training, TRAINING),
        (recorded_drawn, DRAWN),
    ],
)
def test_the_recording_is_correct_and_of_todays_kernels(replay, planned):
    recording = replay()
    problems = [entry.problem for entry in recording.per_shape]
    assert problems == list(planned) and recording.correct
    stale = [
        str(each)
        for each, entry in zip(problems, recording.per_shape, strict=True)
        if entry.fingerprint != fingerprint(each, recording.card)
    ]
    assert not stale, "record again on a GPU: see docs/measurements.md"
