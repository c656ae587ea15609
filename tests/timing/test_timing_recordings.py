"""The recordings that stand in for a GPU, and what is drawn from them."""

import json

import pytest
import torch

from softmax_lab.benchmark.bench import BENCH_RECORDING
from softmax_lab.execution.running import simulate
from softmax_lab.lessons.block_sizes.tiling import Tiling
from softmax_lab.lessons.block_sizes.widgets import latency_explorer, tiling_explorer
from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import tl_softmax
from softmax_lab.timing.batch import fingerprint
from softmax_lab.timing.recording import Recording
from softmax_lab.timing.sweep import FULL_GRID, SWEEP_RECORDING, recorded_sweep, sweep


@pytest.mark.parametrize("path", [SWEEP_RECORDING, BENCH_RECORDING])
def test_the_recording_is_of_todays_reference_kernel(path):
    assert Recording.load(path).fingerprint == fingerprint(tl_softmax), (
        f"run scripts/record.py {path.stem} on a GPU"
    )


def test_the_recorded_sweep_is_whole_and_never_wrong():
    measurements = recorded_sweep().measurements
    assert list(measurements) == FULL_GRID.trials()
    assert {found.outcome for found in measurements.values()} <= {"correct", "does not compile"}


def test_without_a_gpu_a_sweep_is_the_recording_and_says_so(monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_DEVICE", "cpu")
    timings = sweep(tl_softmax)
    for text in repr(timings), latency_explorer(timings).caption.value:
        assert (
            f"Recorded: the reference kernel on {timings.provenance.card}, {timings.provenance.date}" in text
        )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (json.dumps({"format_version": 99}), "format version 99"),
        ("{", "not a recording"),
        ("[]", "not a recording"),
    ],
)
def test_an_unreadable_recording_is_explained(tmp_path, text, complaint):
    (tmp_path / "old.json").write_text(text)
    with pytest.raises(ValueError, match=complaint):
        Recording.load(tmp_path / "old.json")


@pytest.mark.parametrize("sizes", [(5, 9, 2, 4), (17, 513, 16, 256), (4, 256, 1, 128)])
def test_the_counts_match_what_the_kernel_does(sizes):
    tiling = Tiling(*sizes)
    ran = simulate(tl_softmax, torch.ones(sizes[:2]), *sizes[2:])
    assert (ran.blocks, ran.bytes_read, ran.bytes_written) == (
        tiling.blocks,
        tiling.bytes_read,
        tiling.bytes_written,
    )


@pytest.mark.parametrize("make", [tiling_explorer, lambda: latency_explorer(recorded_sweep())])
def test_every_control_changes_the_picture_and_leaves_no_trace(make):
    panel = make()
    first = panel.picture
    for control in panel.controls.values():
        start, seen = control.index, []
        for index in range(min(3, len(control.options))):
            control.index = index
            seen.append(panel.picture.png)
        assert len(set(seen)) == len(seen) > 1
        control.index = start
        assert panel.picture == first
