"""The race against rivals: its checks, its turns, its targets, its recordings and their pictures."""

import sys
from dataclasses import replace

import pytest
import torch

from fake_rig import FakeRig
from made_up_race import made_up, timed
from softmax_lab.benchmark import race
from softmax_lab.benchmark.contenders import CONTENDERS, NotInstalled
from softmax_lab.benchmark.race_tables import times_table
from softmax_lab.benchmark.rivals import SMALL_CALL, TWELVE, recorded_rivals
from softmax_lab.benchmark.rivals_figure import draw_rivals
from softmax_lab.benchmark.standings import (
    COMPILED,
    COPY,
    DTYPES,
    LIGER,
    OURS,
    TORCH,
    Problem,
    Result,
    Standings,
)
from softmax_lab.benchmark.targets import targets
from softmax_lab.benchmark.widths import SWEEP, race_widths, recorded_widths
from softmax_lab.benchmark.widths_figure import draw_widths, summarise_widths
from softmax_lab.kernels.dispatch import fingerprint
from softmax_lab.timing import recorder

SMALL = Problem(3, 40, "fp32")


@pytest.mark.parametrize("dtype", DTYPES.values())
def test_rounding_and_underflow_pass_and_a_small_error_in_the_last_chunk_does_not(dtype, monkeypatch):
    monkeypatch.setattr(race, "_CHECKED_AT_ONCE", 1)
    scores = torch.randn(3, 100_003, generator=torch.Generator().manual_seed(0)).to(dtype)
    scores[:, 0] = -200
    right = torch.softmax(scores.double(), dim=-1).to(dtype)
    found = race.verify(scores, right)
    assert found.outcome == "correct" and found.largest_error < 10 * torch.finfo(dtype).eps
    for factor in (1.03, torch.nan):
        wrong = right.clone()
        wrong[-1, scores[-1].argmax()] *= factor
        assert race.verify(scores, wrong).detail.startswith("1 of 300,009")
    assert race.verify(scores, right.double()).outcome == "wrong answer"


def test_rivals_that_fail_get_no_time_and_the_race_goes_on(monkeypatch):
    calls = []

    def absent():
        raise NotInstalled("not here")

    def fails_later(scores):
        calls.append(None)
        if len(calls) > 2:
            raise RuntimeError("too\nwide")
        return torch.softmax(scores, dim=-1)

    added = {"absent": absent, "wrong": lambda: torch.zeros_like, "later": lambda: fails_later}
    for name, make in added.items():
        monkeypatch.setitem(CONTENDERS, name, make)
    results = race.run_heat(SMALL, [*added, TORCH, COPY], FakeRig(), with_wall_time=True)
    assert [(found.outcome, found.device_us, found.wall_us) for found in results.values()] == [
        ("not installed", None, None),
        ("wrong answer", None, None),
        ("failed", None, None),
        ("correct", 10, 30),
        ("correct", 10, 30),
    ]
    assert results["later"].detail == "RuntimeError: too wide"


def test_an_earlier_contenders_output_does_not_pass(monkeypatch):
    memory = torch.empty(SMALL.rows, SMALL.columns)
    monkeypatch.setitem(CONTENDERS, "writes", lambda: lambda scores: memory.copy_(scores.softmax(-1)))
    monkeypatch.setitem(CONTENDERS, "idles", lambda: lambda scores: memory)
    results = race.run_heat(SMALL, ["writes", "idles"], FakeRig(), with_wall_time=False)
    assert [found.outcome for found in results.values()] == ["correct", "wrong answer"]


def test_contenders_take_turns_at_going_first(monkeypatch):
    order = []
    for name in "abc":
        monkeypatch.setitem(CONTENDERS, name, lambda name=name: lambda x: order.append(name) or x.softmax(-1))
    race.run_heat(SMALL, "abc", FakeRig(), with_wall_time=False)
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
        ({TWELVE[5]: {LIGER: Result("failed")}}, []),
    ],
)
def test_each_target_is_judged_on_its_own(changes, missed):
    verdicts = [target.verdict for target in targets(made_up(changes))]
    assert verdicts == ["missed" if number in missed else "met" for number in range(5)]


def test_no_target_is_met_on_partial_or_wrong_results():
    wrong = made_up({SMALL_CALL: {OURS: Result("wrong answer", extra_bytes=0)}})
    for standings in wrong, made_up(problems=TWELVE[1:]):
        assert {target.verdict for target in targets(standings)} == {"not measured"}


def test_a_script_leaves_what_it_had_when_it_is_cut_short(monkeypatch, tmp_path):
    def cut_short(rig, problems):
        yield from race_widths(rig, problems)
        raise KeyboardInterrupt

    monkeypatch.setattr(recorder, "gpu", lambda: FakeRig().card)
    monkeypatch.setattr(recorder, "Rig", lambda card: FakeRig())
    monkeypatch.setattr("softmax_lab.kernels.dispatch.precompile", lambda shapes: None)
    monkeypatch.setattr(sys, "argv", ["record", "--out", str(tmp_path / "out")])
    with pytest.raises(KeyboardInterrupt):
        recorder.record("", tmp_path / "widths.json", [SMALL], None, cut_short, str)
    (heat,) = Standings.replay(tmp_path / "out" / "widths.json").heats
    assert (heat.problem, heat.ratio(OURS)) == (SMALL, 1)


def test_a_recording_keeps_everything(tmp_path):
    standings = made_up({SMALL_CALL: {LIGER: Result("failed", detail="why")}})
    standings.to_recording().save(tmp_path / "race.json")
    assert Standings.replay(tmp_path / "race.json") == replace(standings, recorded=True)


def test_tables_and_pictures_show_failures_and_the_card():
    standings = made_up({TWELVE[1]: {OURS: timed(300), LIGER: Result("failed", detail="<why>")}})
    assert "Liger on 16384×128 fp32, failed: &lt;why&gt;" in times_table(standings)._repr_html_()
    assert "Liger 1.04 on 11 shapes" in draw_rivals(standings).alt
    alt = draw_widths(standings).alt
    assert "3.00 at worst (16384×128 fp32)" in alt and "Made-up card, 2000-01-01" in alt


def test_a_sweep_that_was_cut_short_says_what_it_lacks():
    whole = recorded_widths()
    assert "Not measured" not in summarise_widths(whole)
    assert summarise_widths(replace(whole, heats=whole.heats[:-1])).endswith(f"Not measured: {SWEEP[-1]}.")


@pytest.mark.parametrize(("replay", "planned"), [(recorded_rivals, TWELVE), (recorded_widths, SWEEP)])
def test_the_recording_is_correct_and_of_todays_kernels(replay, planned):
    recording = replay()
    problems = [heat.problem for heat in recording.heats]
    assert problems == list(planned) and recording.correct
    stale = [
        str(each)
        for each, heat in zip(problems, recording.heats, strict=True)
        if heat.fingerprint != fingerprint(each.rows, each.columns, each.dtype, recording.card)
    ]
    assert not stale, "record again on a GPU: see docs/measurements.md"
