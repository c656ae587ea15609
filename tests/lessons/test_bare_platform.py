"""Where a platform lacks a part, every lesson runs to its end, names what it skipped, and passes right answers."""

import os
import sys
from pathlib import Path

import pytest
import torch

from notebook_runs import run_cells, shown_text
from places import TESTS
from softmax_lab import catalog, device, host
from softmax_lab.classroom.execute import execute, problems
from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.classroom.notebooks import solution_notebook
from softmax_lab.health import probes

SHOWS_CUDA = ("07", "09", "15", "16", "17")
# Lesson 11 has test_lesson_11_without_triton.py.
LESSONS = [path for path in Course().sources() if "ninetoothed" not in path.stem]


@pytest.fixture
def bare_platform(monkeypatch):
    """A Mac without Xcode: not even a C++ compiler is on the PATH."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(TESTS / "bare_platform"), str(TESTS)]))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))


@pytest.mark.slow
@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_an_answered_lesson_runs_and_names_what_it_skipped(path, bare_platform):
    lesson = read_lesson(path)
    executed = execute(solution_notebook(lesson))
    shown = " ".join(shown_text(*executed.cells).split())
    # An exercise about counts cannot be judged here. Its check says so, and raises, so that it earns nothing.
    unchecked = {name for name in lesson.exercises if catalog.find(name).judge_counts}
    checks = [cell for cell in executed.cells if cell.id.removeprefix("check-") in unchecked - {cell.id}]
    assert all(cell.outputs[-1].output_type == "error" for cell in checks)
    assert all(f"? {name}: could not be checked" in shown and f"✓ {name}:" not in shown for name in unchecked)
    assert all(cell.execution_count for cell in executed.cells if cell.cell_type == "code")
    executed.cells = [cell for cell in executed.cells if cell not in checks]
    assert problems(executed) == []
    judged = {name: cell for name, cell in lesson.exercises.items() if name not in unchecked}
    assert all(f"✓ {name}:" in shown for name in judged)
    if any("@tilelang.jit" in cell.source for cell in judged.values()):
        assert "so whether it compiles" in shown
    assert ("Skipped: TileLang's build" in shown) == path.name.startswith(SHOWS_CUDA)


@pytest.mark.slow
def test_right_kernels_pass_and_races_fail_without_the_cuda_passes(bare_platform):
    executed = run_cells(
        "from corpus import CORPUS\nfrom softmax_lab import catalog\n"
        "from softmax_lab.checking.verdict import judge\n"
        "for entry in CORPUS:\n"
        "    if {*entry.mistakes} <= {'data_race'}:\n"
        "        report = judge(catalog.find(entry.exercise), entry.answer)\n"
        # Only the generated CUDA shows a missing barrier, so there the report must say what it left out.
        "        if entry.name.endswith('no_barrier'):\n"
        "            assert 'the barriers that it needs, was not checked' in ' '.join(report.notes)\n"
        "        else:\n"
        "            assert report.mistake == next(iter(entry.mistakes), None), report.text()\n"
        "        print(report.status)"
    )
    assert problems(executed) == []
    assert {*shown_text(*executed.cells).split()} == {"passed", "wrong"}


@pytest.mark.parametrize("present, lacking", [("nvcc", "C++ compiler"), ("g++", "nvcc"), ("g++ nvcc", None)])
def test_a_card_without_its_compilers_is_left_idle(present, lacking, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for program in present.split():
        (tmp_path / "bin" / program).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.delenv(device.DEVICE_VARIABLE, raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "card", lambda: device.Card("T4", (7, 5), 40))
    monkeypatch.setattr(device, "_missing_compiler", host.missing_compiler)

    assert (device.gpu() is None) == bool(lacking)
    if lacking:
        assert f"there is no {lacking} to compile for T4" in device.where_kernels_run()
        with pytest.raises(probes.Unhealthy, match="so kernels run in the simulator"):
            probes._compilation()
