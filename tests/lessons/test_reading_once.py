"""What lesson 09 claims about bytes and loads, and how it times them."""

import ast
import inspect
import re
from dataclasses import dataclass

import pytest
import torch
from torch.overrides import TorchFunctionMode

from fake_timer import FakeTimer
from places import ROOT, TESTS
from softmax_lab.catalog import find
from softmax_lab.checking.verdict import judge
from softmax_lab.errors import AnswerRaised
from softmax_lab.execution.running import cuda_source, simulate
from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax
from softmax_lab.lessons.reading_once import timing as reading_once
from softmax_lab.lessons.reading_once.figures.traffic import PASSES
from softmax_lab.lessons.reading_once.solutions.row_in_registers import tl_row_softmax
from softmax_lab.lessons.reading_once.solutions.unfused_bytes import unfused_bytes
from softmax_lab.lessons.reading_once.solutions.widest_load import widest_load
from softmax_lab.lessons.reading_once.three_pass import tl_three_pass
from softmax_lab.lessons.reading_once.timing import (
    Matrix,
    ReadingTimes,
    measure_reading,
    row_settings,
    unfused_softmax,
)
from softmax_lab.tilelang_bridge import can_lower
from softmax_lab.timing import lesson_times
from softmax_lab.timing.recording import Recording

KERNELS = tl_three_pass, tl_softmax, tl_row_softmax


def test_the_three_pass_kernel_is_a_robust_softmax():
    report = judge(find("robust_kernel"), tl_three_pass)
    assert report.passed, report.text()


def test_the_drawn_trips_are_the_counted_ones():
    x = torch.zeros(2, 256)
    settings = {"three-pass": (1, 128), "two-pass": (1, 128), "row in registers": (256, 128, "float32")}
    for kernel, (name, setting) in zip(KERNELS, settings.items(), strict=True):
        record = simulate(kernel, x, *setting)
        assert record.bytes_read == len(PASSES[name]) * x.nbytes
        assert record.bytes_written == sum(writes for _, writes in PASSES[name]) * x.nbytes


def test_the_unfused_count_is_what_torch_is_handed_and_returns():
    moved = []

    class Counter(TorchFunctionMode):
        def __torch_function__(self, function, _types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            moved.extend(each.nbytes for each in (*args, result) if isinstance(each, torch.Tensor))
            return result

    x = torch.zeros(3, 10, dtype=torch.bfloat16)
    with Counter():
        unfused_softmax(x)
    assert sum(moved) == unfused_bytes(3, 10, 2)


def test_the_timed_unfused_softmax_is_the_lessons():
    def body(source):
        nodes = ast.parse(source).body
        (function,) = (node for node in nodes if getattr(node, "name", "") == "unfused_softmax")
        return [ast.dump(statement) for statement in function.body]

    lesson = ROOT / "notebooks/source/09_reading_once.py"
    assert body(lesson.read_text(encoding="utf-8")) == body(inspect.getsource(unfused_softmax))


@pytest.mark.skipif(not can_lower(), reason="this build of TileLang cannot generate CUDA")
@pytest.mark.parametrize("columns", [8192, 8188, 8190, 8191])
def test_tilelang_picks_the_widest_aligned_load(columns):
    x = torch.empty(4, columns, dtype=torch.bfloat16)
    vector = re.search(
        r"\*\(uint(\d)\*\)\(A \+", cuda_source(tl_row_softmax, x, *row_settings(columns), "bfloat16")
    )
    assert (4 * int(vector[1]) if vector else 2) == widest_load(columns, 2)


def test_every_method_is_timed_and_survives_storage(tmp_path):
    shapes = [Matrix(3, 2048), Matrix(2, 255, "bfloat16")]
    measure_reading(FakeTimer(), shapes, *KERNELS).save(tmp_path / "times.json")
    results = ReadingTimes(Recording.load(tmp_path / "times.json"))
    assert list(results.over_copy(shapes[0])) == [*PASSES, "torch.softmax"]
    assert results.over_copy(shapes[1]) == {"row in registers": 1, "torch.softmax": 1}


def test_with_a_card_the_timing_is_run_in_a_worker(monkeypatch):
    monkeypatch.syspath_prepend(TESTS)
    monkeypatch.setattr(reading_once, "gpu", lambda: FakeTimer().card)
    monkeypatch.setattr(lesson_times, "GpuTimer", lambda card: FakeTimer())
    monkeypatch.setattr(reading_once, "QUICK_SHAPES", (Matrix(3, 2048),))
    results = reading_once.race(*KERNELS)
    assert results.label == "Measured here, on Fake card" and list(results.times) == [Matrix(3, 2048)]


def test_a_kernel_that_the_card_refuses_leaves_the_lesson_its_recording(monkeypatch, capsys):
    shape = Matrix(3, 2048)
    refused = reading_once._traces(shape, *KERNELS)["row in registers"].fingerprint
    monkeypatch.syspath_prepend(TESTS)
    monkeypatch.setattr(reading_once, "gpu", lambda: FakeTimer().card)
    monkeypatch.setattr(lesson_times, "GpuTimer", lambda card: FakeTimer({refused: "refuse"}))
    monkeypatch.setattr(reading_once, "QUICK_SHAPES", (shape,))
    assert reading_once.race(*KERNELS) == ReadingTimes.replay()
    printed = capsys.readouterr().out
    assert "recording is shown instead" in printed and "no layout" in printed


def test_only_a_kernel_that_reads_twice_is_timed_as_the_two_pass_one(capsys):
    assert reading_once.reading_twice(tl_softmax) is tl_softmax
    stand_in = reading_once.reading_twice(tl_three_pass)
    assert "it makes 4 transfers" in capsys.readouterr().out
    assert reading_once.reading_twice(stand_in) is stand_in


def test_a_wrong_kernel_gets_no_time():
    @dataclass(frozen=True)
    class BrokenTimer(FakeTimer):
        def compile(self, traced):
            return torch.zeros_like

    with pytest.raises(AnswerRaised, match="'three-pass' is wrong"):
        measure_reading(BrokenTimer(), [Matrix(3, 2048)], *KERNELS)


def test_the_recording_is_of_todays_kernels():
    recording = Recording.load(ReadingTimes.path)
    assert recording.fingerprint == reading_once.fingerprint(*KERNELS), "run scripts/record.py reading_once"
    results = ReadingTimes.replay()
    assert tuple(results.times) == reading_once.ALL_SHAPES
    assert recording.provenance.card in results.label and recording.provenance.date in results.label
