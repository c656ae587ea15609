"""Lesson 06's latency plot without a GPU: the learner's own kernel, estimated beside the recording."""

import os
import threading
import time
from copy import deepcopy
from dataclasses import replace

import psutil
import pytest
import tilelang
import tilelang.language as T
import torch

from notebook_runs import answers_in
from places import TESTS
from softmax_lab.execution.answer_file import load_source
from softmax_lab.lessons.block_sizes import estimating_panel, widgets
from softmax_lab.lessons.block_sizes.estimates import Estimated, Estimates, NoEstimate
from softmax_lab.lessons.block_sizes.working_ahead import Estimator, Request, within_reach
from softmax_lab.profiling.analysis import analyse
from softmax_lab.profiling.cards import model_for
from softmax_lab.tilelang_bridge import trace
from softmax_lab.timing.results import SweepTrial
from softmax_lab.timing.sweep import SHAPES, Grid, recorded_sweep

WHOLE = recorded_sweep()
FEW_TRIALS = Grid(block_n=[16], block_m=[256, 512, 1024, 2048], threads=[128], shapes=SHAPES[:2]).trials()
RECORDING = replace(WHOLE, measurements={trial: WHOLE.measurements[trial] for trial in FEW_TRIALS})
CARD = model_for(RECORDING.provenance.card)
START = SweepTrial((64, 4096), 16, 256, 128)
IMPORTS = "import math, tilelang, tilelang.language as T\nLOG2_E = math.log2(math.e)\n"


@tilelang.jit
def row_by_thread(A, BLOCK_N: int, BLOCK_M: int):
    """Right with 128 threads or more. Some block sizes stand for the ways in which a setting can fail."""
    print("tracing")
    assert BLOCK_M != 512, "not this width"
    if BLOCK_M == 1024:
        os.abort()
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as block:
        row = block * 128 + T.get_thread_binding()
        sums = T.alloc_shared((512, BLOCK_N * BLOCK_N), T.float32)
        sums[row % 512, 0] = 0
        for j in T.Serial(M):
            sums[row % 512, 0] += T.exp(A[row, j])
        for j in T.Serial(M):
            B[row, j] = T.exp(A[row, j]) / sums[row % 512, 0]
    return B


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def estimator(monkeypatch):
    own = Estimator(idle_seconds=0)
    monkeypatch.setattr(estimating_panel, "estimator", own)
    yield own
    own.cancel()


class Gate:
    """Stands in for the estimates' slow part. Each waits to be let through, and takes BLOCK_M microseconds."""

    def __init__(self):
        self.asked, self.passes = [], threading.Semaphore(0)

    def work_out(self, estimates, trial):
        self.asked.append(trial)
        assert self.passes.acquire(timeout=300)
        estimates.found[trial] = Estimated(trial.block_m, "tiny blocks", "")


@pytest.fixture
def gate(monkeypatch, estimator):
    gate = Gate()
    monkeypatch.setattr(Estimates, "work_out", lambda self, trial, call=None: gate.work_out(self, trial))
    monkeypatch.setattr(estimating_panel, "_someone_is_watching", lambda: True)
    yield gate
    estimator.cancel()
    gate.passes.release(1000)


def test_a_headless_run_shows_the_kernels_own_estimate_for_the_recordings_card(estimator, tmp_path):
    source = IMPORTS + answers_in(TESTS / "other_styles" / "05_b.py")["two_pass_kernel"]
    kernel = load_source(source, tmp_path / "dynamic_and_pipelined.py", "tl_softmax")
    timings = deepcopy(RECORDING)
    panel = widgets.latency_explorer(timings, kernel)

    args = torch.empty(START.shape, device="meta"), 16, 256
    expected = analyse(trace(kernel, *args), args, CARD, ask_compiler=False)
    assert list(panel.estimates.found) == [START._replace(shape=shape) for shape in SHAPES[:2]]
    assert panel.estimates.found[START].time_us == pytest.approx(expected.time_us)
    alt = panel._repr_mimebundle_()[1]["image/png"]["alt"]
    assert f"µs (estimated for an {CARD.name}; typical error {CARD.typical_error_guessing:.0%})" in alt
    assert expected.verdict.headline in alt and RECORDING.label in alt
    assert estimator.request is None and timings == RECORDING


def test_a_setting_that_fails_gets_a_reason_and_no_time(capsys):
    estimates = Estimates(row_by_thread, CARD)
    for trial, obstacle, reason in [
        (SweepTrial((64, 40), 1, 512, 128), "does not compile", "not this width"),
        (SweepTrial((64, 40), 16, 128, 128), "does not launch", "shared memory"),
        (SweepTrial((64, 40), 4, 128, 4), "wrong answer", "values differ"),
    ]:
        estimates.work_out(trial)
        found = estimates.found[trial]
        assert isinstance(found, NoEstimate) and found.obstacle == obstacle and reason in found.detail
    assert capsys.readouterr().out == ""


def test_the_work_goes_on_past_a_crash_and_then_its_worker_ends(estimator):
    before = set(psutil.Process().children())
    crashes, works = SweepTrial((64, 40), 1, 1024, 128), SweepTrial((64, 40), 1, 128, 128)
    request = Request(Estimates(row_by_thread, CARD), [crashes, works], lambda: None)
    estimator.serve(request)
    wait_until(lambda: not request.missing and set(psutil.Process().children()) <= before)
    assert request.estimates.found[crashes].obstacle == "stopped"
    assert request.estimates.found[works].time_us > 0


@pytest.mark.parametrize("chosen", [START, SweepTrial((8, 50257), 4, 1024, 512)])
def test_the_nearest_settings_come_first_and_the_work_is_bounded(chosen):
    trials = within_reach(chosen, WHOLE)
    assert trials[0] == chosen and set(trials[:4]) == {chosen._replace(shape=shape) for shape in SHAPES}
    assert chosen._replace(block_m=chosen.block_m * 2) in trials[4:9]
    assert chosen._replace(block_n=1, block_m=4096) in trials and len(trials) <= 49


def test_a_slider_never_waits_and_its_new_position_is_served_next(gate):
    panel = widgets.latency_explorer(RECORDING, row_by_thread)
    wait_until(lambda: gate.asked == [START])
    panel.controls["block_m"].value = 2048
    waiting = panel.picture
    assert "has not come yet" in waiting.alt and "Estimating your kernel: 0 of" in panel.status.value

    gate.passes.release(2)
    wait_until(lambda: panel.bar.value == 2)
    wait_until(lambda: "about 2000 µs" in panel.picture.alt)
    assert gate.asked[:2] == [START, START._replace(block_m=2048)]
    assert "Bottleneck: tiny blocks" in panel.picture.alt and panel.picture.png != waiting.png


def test_a_new_plot_pauses_the_old_one_until_its_slider_moves(gate):
    old = widgets.latency_explorer(RECORDING, row_by_thread)
    wait_until(lambda: gate.asked == [START])
    new = widgets.latency_explorer(RECORDING, row_by_thread)
    assert old.status.value.startswith("Paused") and new.status.value.startswith("Estimating")

    gate.passes.release(1000)
    wait_until(lambda: new.status.value.startswith("Estimated your kernel at all"))
    assert list(old.estimates.found) == [START] and len(gate.asked) == 1 + len(new.estimates.found)
    old.controls["block_m"].value = 512
    wait_until(lambda: "about 510 µs" in old.picture.alt)


def test_a_failure_is_named_in_place_of_a_time(monkeypatch):
    failure = NoEstimate("outside the model", "A loop depends on the data.")
    monkeypatch.setattr(Estimates, "work_out", lambda self, trial: self.found.update({trial: failure}))
    alt = widgets.latency_explorer(RECORDING, row_by_thread).picture.alt
    assert alt.startswith(
        "Your kernel has no estimate here: outside the model. A loop depends on the data. Rec"
    )


@pytest.mark.parametrize("recorded", [True, False], ids=["no CUDA generator", "measured on a GPU"])
def test_the_sweep_stands_alone_where_no_estimate_belongs(recorded, monkeypatch, capsys):
    monkeypatch.setattr(widgets, "can_lower", lambda: not recorded)
    timings = replace(RECORDING, recorded=recorded)
    assert (
        widgets.latency_explorer(timings, row_by_thread).picture == widgets.latency_explorer(timings).picture
    )
    assert ("shows only the recording" in capsys.readouterr().out) == recorded
