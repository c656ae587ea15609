"""Sweeps in a real worker, on a stand-in for the GPU."""

import sys
from dataclasses import replace

import pytest
import torch

from fake_timer import FakeTimer
from softmax_lab.device import Card
from softmax_lab.errors import RunFailed
from softmax_lab.lessons.block_sizes.widgets import latency_explorer
from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import tl_softmax
from softmax_lab.tilelang_bridge import trace
from softmax_lab.timing import measuring, progress
from softmax_lab.timing.accuracy import check_level_1_softmax
from softmax_lab.timing.cache import Cache, default_folder
from softmax_lab.timing.measuring import measure_trials
from softmax_lab.timing.provenance import Provenance
from softmax_lab.timing.results import Measurement, SweepTrial, Timings
from softmax_lab.timing.sweep import Grid

SHAPE = (5, 300)
TRIALS = Grid(block_n=(1, 2, 4), block_m=(128, 256), threads=(128,), shapes=[SHAPE]).trials()
FAULTS = dict(zip(TRIALS[1:], ["refuse", "zeros", "abort the compiler", "illegal access"], strict=False))


def fingerprint(trial):
    scores = torch.empty(trial.shape, device="meta")
    return trace(tl_softmax, scores, trial.block_n, trial.block_m, threads=trial.threads).fingerprint


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("timings")


@pytest.fixture(scope="module")
def troubled(folder):
    timer = FakeTimer({fingerprint(trial): fault for trial, fault in FAULTS.items()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measuring, "usable_cores", lambda: 3)
        return measure_trials(tl_softmax, TRIALS, timer, folder)


def test_each_failure_is_pinned_on_its_own_trial_and_the_sweep_goes_on(troubled):
    outcomes = [troubled.measurements[trial].outcome for trial in TRIALS]
    assert outcomes == ["correct", "does not compile", "wrong answer", "crashed", "crashed", "correct"]
    assert "illegal memory access" in troubled.measurements[TRIALS[4]].detail


def test_only_correct_trials_are_timed(troubled):
    assert list(troubled.timed(SHAPE)) == [TRIALS[0], TRIALS[5]]


def test_a_second_sweep_reuses_results_and_retries_what_did_not_run(troubled, folder):
    again = measure_trials(tl_softmax, TRIALS, FakeTimer(reading=20.0), folder)
    assert [found.device_us for found in again.measurements.values()] == [10, 20, None, 20, 20, 10]


def test_a_dry_run_neither_reads_nor_fills_the_cache(troubled, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    dry = measure_trials(tl_softmax, TRIALS[:1], FakeTimer(reading=0.0, dry_run=True), folder)
    assert dry.measurements[TRIALS[0]].device_us == 0
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(sys.platform != "linux", reason="the other systems have folders of their own")
def test_the_cache_folder_follows_xdg(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert default_folder() == tmp_path / ".cache" / "softmax-lab" / "timings"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert default_folder() == tmp_path / "other" / "softmax-lab" / "timings"


@pytest.mark.parametrize("in_notebook", [False, True])
def test_the_bar_writes_nothing_to_stderr_in_a_notebook_or_a_pipe(monkeypatch, capsys, in_notebook):
    monkeypatch.setattr(progress, "in_notebook", lambda: in_notebook)
    bar = progress.ProgressBar(2)
    bar.note(progress.Paused(TRIALS[0], compiled=True))
    bar.note(Measurement(TRIALS[1], "correct"))
    if in_notebook:
        _, filled, text = bar.bar.container.children
        assert filled.value / filled.max == 0.95 and text.value.split()[:4] == ["2", "of", "2", "compiled,"]
    bar.close()
    assert capsys.readouterr().err == ""


def test_the_widget_names_a_failure_and_escapes_its_message(troubled):
    panel = latency_explorer(troubled)
    panel.controls["block_n"].value = 1
    assert "does not compile. no layout &lt;found&gt;" in panel.caption.value
    assert "Measured here, on Fake card" in panel.caption.value


def test_a_saved_sweep_comes_back_equal_but_marked_as_recorded(troubled, tmp_path):
    troubled.to_recording().save(tmp_path / "sweep.json")
    assert Timings.replay(tmp_path / "sweep.json") == replace(troubled, recorded=True)


def test_a_plain_function_is_refused():
    with pytest.raises(RunFailed, match="Only a @tilelang.jit kernel"):
        measure_trials(torch.softmax, TRIALS, FakeTimer(), None)


@pytest.mark.parametrize(
    "trials", [[], [SweepTrial((4, 4), 0, 4)], [SweepTrial((4,), 1, 4)], [SweepTrial((4, 4), 1, 4, 1.5)]]
)
def test_impossible_sizes_are_refused(trials):
    with pytest.raises(ValueError, match="nothing to measure|whole numbers|rows, columns"):
        measure_trials(tl_softmax, trials, FakeTimer(), None)


def test_every_setting_changes_the_cache_key():
    trials = Grid(block_n=(1, 2), block_m=(128, 256), threads=(128, 512), shapes=[SHAPE, (6, 300)]).trials()
    assert len({fingerprint(trial) for trial in trials}) == len(trials)


def test_the_cache_misses_on_another_kernel_card_or_version_and_on_a_damaged_file(tmp_path):
    here = Provenance.now(Card("One card", (9, 0), 4))
    found = Measurement(TRIALS[0], "correct", 1.0, 2.0)
    Cache(tmp_path, here).put(found, "abc")
    assert Cache(tmp_path, replace(here, date="another day")).get(TRIALS[0], "abc") == found
    assert Cache(tmp_path, here).get(TRIALS[0], "abd") is None
    assert Cache(tmp_path, replace(here, card="Another")).get(TRIALS[0], "abc") is None
    assert Cache(tmp_path, replace(here, versions={"torch": "0"})).get(TRIALS[0], "abc") is None
    next(tmp_path.iterdir()).write_text('{"shape": [5')
    assert Cache(tmp_path, here).get(TRIALS[0], "abc") is None


@pytest.mark.parametrize(
    "spoil",
    [torch.zeros_like, lambda y: y * 1.001, lambda y: y * torch.nan, torch.Tensor.half, lambda y: None],
)
def test_the_check_before_timing_is_relative(spoil):
    scores = torch.randn(4, 4096, generator=torch.Generator().manual_seed(0))
    right = torch.softmax(scores, dim=1)
    assert check_level_1_softmax(right, scores).outcome == "correct"
    assert check_level_1_softmax(spoil(right), scores).outcome == "wrong answer"
