"""scripts/record.py, on a stand-in for the GPU."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import softmax_lab
from fake_timer import FakeTimer, SimulatedTimer
from places import ROOT, TESTS
from softmax_lab.benchmark import recorders
from softmax_lab.benchmark.methods import METHODS
from softmax_lab.benchmark.results import OURS, BenchmarkResults, Problem
from softmax_lab.benchmark.widths import run_widths
from softmax_lab.lessons.flash_attention import timing as flash
from softmax_lab.timing.recording import Recording

main = runpy.run_path(str(ROOT / "scripts" / "record.py"))["main"]
SCRIPT = main.__globals__
SMALL = Problem(3, 40, "fp32")


@pytest.fixture
def record(monkeypatch, tmp_path):
    monkeypatch.setitem(SCRIPT, "gpu", lambda: FakeTimer().card)
    monkeypatch.setitem(SCRIPT, "GpuTimer", lambda card, dry_run: FakeTimer(dry_run=dry_run))
    monkeypatch.setattr(recorders, "compile_ours", lambda problems, card: None)
    monkeypatch.setattr(recorders, "SWEEP", [SMALL])
    return lambda *words: main([*words, "--out", str(tmp_path)])


def test_every_shipped_recording_has_a_recorder_and_can_be_reported():
    known = SCRIPT["recorders"]().values()
    assert {each.path for each in known} == set(
        Path(softmax_lab.__file__).parent.glob("**/recordings/*.json")
    )
    assert all(str((each.report or SCRIPT["every_row"])(each.path)) for each in known)


def test_a_run_that_is_cut_short_leaves_what_it_had(record, monkeypatch, tmp_path):
    def cut_short(timer, problems):
        yield from run_widths(timer, problems)
        raise KeyboardInterrupt

    monkeypatch.setattr(recorders, "run_widths", cut_short)
    with pytest.raises(KeyboardInterrupt):
        record("widths")
    (entry,) = BenchmarkResults.replay(tmp_path / "widths.json").per_shape
    assert (entry.problem, entry.ratio(OURS)) == (SMALL, 1)


def test_a_wrong_softmax_is_recorded_as_wrong_and_fails_the_run(record, monkeypatch, tmp_path):
    monkeypatch.setitem(METHODS, OURS, METHODS[OURS]._replace(make=lambda: torch.zeros_like))
    with pytest.raises(SystemExit, match="failed on 3×40 fp32"):
        record("widths")
    assert not BenchmarkResults.replay(tmp_path / "widths.json").correct


def test_compile_only_writes_nothing(record, tmp_path):
    record("widths", "--compile-only")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("card", "complaint"),
    [(None, "NVIDIA GPU"), (replace(FakeTimer().card, capability=(8, 0)), "needs clusters")],
)
def test_a_card_that_cannot_make_the_recording_is_refused(record, monkeypatch, card, complaint):
    monkeypatch.setitem(SCRIPT, "gpu", lambda: card)
    with pytest.raises(SystemExit, match=complaint):
        record("wide_rows")


def test_a_flash_setting_that_fails_in_the_worker_is_recorded_as_a_failure(record, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(TESTS)
    monkeypatch.setitem(SCRIPT, "GpuTimer", lambda card, dry_run: SimulatedTimer(spoil_all=True))
    monkeypatch.setattr(flash, "RECORDED_SETTINGS", flash.LIVE_SETTINGS[:1])
    monkeypatch.setattr(flash, "VARIANTS", [])
    with pytest.raises(SystemExit, match="No setting gave right answers"):
        record("flash_attention")
    recording = Recording.load(tmp_path / "flash_attention.json")
    assert "so it was not timed" in recording.tables["settings"][0]["failure"]
    assert recording.fingerprint == flash.FlashTimes.replay().recording.fingerprint
