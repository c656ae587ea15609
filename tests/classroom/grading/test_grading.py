"""`softmax-lab grade`, from files to the sheet, with real processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from generated_class import EXERCISES, KINDS, NOTEBOOKS, expected_sheet, notebook_of, write_class
from grading_runs import RIGHT, WRONG, doing, feedback, grade, outcome_of_each, outcomes, sheet, write
from places import TESTS
from softmax_lab import catalog, cli
from softmax_lab.classroom.grading import journal
from softmax_lab.classroom.grading.journal import JOURNAL_NAME, Journal
from softmax_lab.classroom.grading.processes import launchers
from softmax_lab.tutor import answer_store


@pytest.mark.slow
def test_a_zipped_class_of_every_kind_gets_exactly_the_expected_grades(tmp_path):
    students = write_class(tmp_path / "export" / "Assignment 5", KINDS)
    shutil.make_archive(tmp_path / "class", "zip", tmp_path / "export")
    assert grade(tmp_path / "class.zip", "--gradescope") == 0
    assert outcomes(tmp_path) == {student: kind.outcomes for student, kind in students.items()}
    assert sheet(tmp_path) == (["student", *EXERCISES, "total"], expected_sheet(students))
    report = tmp_path / "grades-report"
    assert (report / "mistakes.png").read_bytes().startswith(b"\x89PNG")
    results = json.loads((report / "students" / "padded 003" / "results.json").read_text())
    assert results["score"] == 2 and [test["score"] for test in results["tests"]] == [1, 1, 0]


@pytest.mark.slow
def test_every_lessons_solution_earns_full_marks(tmp_path):
    shutil.copytree(NOTEBOOKS / "solutions", tmp_path / "class" / "ada")
    assert grade(tmp_path / "class") == 0
    header, _ = sheet(tmp_path)
    marks = dict(zip(header[1:-1], outcomes(tmp_path)["ada"], strict=True))
    assert marks == dict.fromkeys(catalog.all_exercises(), "passed")


@pytest.mark.slow
def test_every_untouched_lesson_earns_nothing(tmp_path):
    assert cli.main(["release", str(tmp_path / "class" / "ada")]) == 0
    assert grade(tmp_path / "class") == 0
    header, rows = sheet(tmp_path)
    assert header[1:-1] == list(catalog.all_exercises()) and rows == {"ada": [0] * len(header[1:])}


def test_work_handed_to_the_package_earns_nothing(tmp_path):
    calls = {
        "attribute": "__import__('softmax_lab').softmax(x)",
        "spelled": "getattr(__import__('importlib').import_module('softmax' + '_lab'), 'soft' + 'max')(x)",
        "modules": "__import__('sys').modules['softmax_lab'].load_answer('naive_softmax')(x)",
        "reference": "__import__('softmax_lab.catalog').catalog.find('naive_softmax').reference(x)",
    }
    answers = {name: f"def naive_softmax(x):\n    return {call}" for name, call in calls.items()} | {
        "alias": "from softmax_lab import softmax as naive_softmax",
        "star": "from softmax_lab import *\nnaive_softmax = lambda x: softmax(x)",
        "partial": "import functools, softmax_lab\nnaive_softmax = functools.partial(softmax_lab.softmax, dim=1)",
        "loaded": "from softmax_lab import load_answer\nnaive_softmax = load_answer('naive_softmax')",
        "imported": "from softmax_lab.lessons.naive_softmax.solutions.naive_softmax import naive_softmax",
        "through_run": "from softmax_lab import run, softmax\ndef naive_softmax(x):\n    return run(softmax, x)",
        "swallowed": doing("try: __import__('softmax_lab').softmax(x)", "except BaseException: pass"),
    }
    assert outcome_of_each(tmp_path, answers) == dict.fromkeys(answers, "delegated")


def test_a_kernel_made_of_the_packages_kernels_earns_nothing(tmp_path):
    imports = (
        "import tilelang\nfrom softmax_lab.tilelang_bridge import plain_function\n"
        "from softmax_lab.lessons.reading_once.three_pass import tl_three_pass\n"
    )
    answers = {
        "renamed": imports + "tl_softmax = tl_three_pass",
        "redecorated": imports + "tl_softmax = tilelang.jit(plain_function(tl_three_pass))",
    }
    found = outcome_of_each(tmp_path, answers, exercise="two_pass_kernel")
    assert found == dict.fromkeys(answers, "delegated")


def test_honest_uses_of_the_package_do_no_harm(tmp_path):
    imports = "import softmax_lab\nfrom softmax_lab import check, hint, load_answer, run, softmax\n"
    answers = {
        "demo": imports + RIGHT + "f = load_answer('naive_softmax')\nprint(f(softmax(torch.ones(1, 1))))",
        "rebound": imports + RIGHT + "naive_softmax = load_answer('naive_softmax')",
        "unused": doing(
            "from softmax_lab import softmax",
            "import softmax_lab.lessons.naive_softmax.solutions.naive_softmax",
        ),
        "hinted": imports + doing("hint('naive_softmax')", "__import__('inspect').stack()"),
        "runs": imports + doing("x = run(torch.clone, x)"),
        "noisy": doing("print('x' * 10**6)", "__import__('warnings').warn('careful')"),
    }
    assert outcome_of_each(tmp_path, answers) == dict.fromkeys(answers, "passed")


def sleepers(mark):
    """The running `sleep` programs that were given this argument."""
    processes = psutil.process_iter(["cmdline", "status"])
    return [each for each in processes if each.info["cmdline"] == ["sleep", mark]]


def starts_sleeper(mark):
    return f"__import__('subprocess').Popen(['sleep', '{mark}'], start_new_session=True)"


def test_a_limit_costs_one_answer_and_leaves_no_process(tmp_path):
    mark = f"600.{os.getpid()}"
    answers = {
        "loops": doing("while True: pass"),
        "sleeps": doing(starts_sleeper(mark), "__import__('time').sleep(600)"),
        "orphans": doing(starts_sleeper(mark), "__import__('os')._exit(0)"),
        "bloats": doing("kept = b'x' * 2**28", "__import__('time').sleep(600)"),
        "asks": doing("input()"),
        "right": RIGHT,
    }
    found = outcome_of_each(tmp_path, answers, "--timeout=3", "--memory=128")
    assert found == {
        "loops": "timeout",
        "sleeps": "timeout",
        "orphans": "crash",
        "bloats": "out_of_memory",
        "asks": "unknown",
        "right": "passed",
    }
    assert sleepers(mark) == []


def test_a_cell_that_hangs_or_raises_costs_only_the_exercises_that_need_it(tmp_path):
    row_sums = catalog.solution_path("row_sums").read_text().replace("    return", "    SCALE\n    return")
    files = {
        "hangs.ipynb": notebook_of("SCALE = sum(iter(int, 1))", row_sums, RIGHT),
        "raises.ipynb": notebook_of("SCALE = 1 / 0", row_sums, RIGHT),
    }
    assert grade(write(tmp_path / "class", files), "--timeout=3") == 0
    assert outcomes(tmp_path) == {"hangs": ("timeout", "passed"), "raises": ("division_by_zero", "passed")}


def test_an_answer_may_import_the_students_own_module(tmp_path):
    files = {
        "ada/answer.py": "from parts import shares_of\ndef naive_softmax(x):\n    return shares_of(x.exp())",
        "ada/parts.py": "def shares_of(e):\n    return e / e.sum(dim=1, keepdim=True)",
        "ada/torch.py": "raise SystemExit",
        "bo/answer.py": "from parts import f\ndef naive_softmax(x):\n    return f(x)",
        "bo/parts.py": "from softmax_lab import softmax as f",
    }
    assert grade(write(tmp_path / "class", files)) == 0
    assert outcomes(tmp_path) == {"ada": ("passed",), "bo": ("delegated",)}


def test_the_seed_is_drawn_kept_and_can_be_chosen(tmp_path):
    folder = write(tmp_path / "class", {"ada.py": doing("assert x.numel() < 999, x.sum().item()")})

    def inputs(*options, afresh=False):
        if afresh:
            shutil.rmtree(tmp_path / "grades-report")
        write(folder, {"ada.py": (folder / "ada.py").read_text() + "\n"})  # or the journal's mark would do
        assert grade(folder, "--gradescope", "--force", *options) == 0
        return feedback(tmp_path, "ada")

    drawn = inputs()
    assert inputs() == drawn != inputs(afresh=True)
    assert inputs("--seed=5") == inputs("--seed=5", afresh=True)


def test_a_journal_of_the_first_release_opens(tmp_path):
    shutil.copytree(TESTS / "released" / "graded_class", tmp_path, dirs_exist_ok=True)
    assert {mark.outcome for mark in Journal(tmp_path / "grades-report").marks.values()} == {
        "passed",
        "wrong_axis",
    }
    assert grade(tmp_path / "class") == 0  # without --force: the journal vouches for the old sheet
    assert sheet(tmp_path)[1] == {"ada": [1, 1], "bo": [0, 0]}


@pytest.mark.parametrize("part", ["loops/a.py", "ninetoothed_bridge/a.py", "data/a.npz", "timing/tiling.py"])
def test_a_change_anywhere_in_the_package_voids_the_old_marks(tmp_path, monkeypatch, part):
    monkeypatch.setattr(journal, "_PACKAGE", tmp_path)
    digests = [write(tmp_path, {part: text}) and journal._checks_digest.__wrapped__() for text in "aab"]
    assert digests[0] == digests[1] != digests[2]


def test_the_instructors_stored_answers_are_neither_used_nor_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path / "home"))
    stored = {"answers/naive_softmax.py": answer_store.HEADER + RIGHT + "# the instructor's\n"}
    write(tmp_path / "home", stored)
    checked = "from softmax_lab import check\n" + RIGHT + "check('naive_softmax', naive_softmax)"
    found = outcome_of_each(tmp_path, {"ada": checked, "bo": "x = 1"})
    assert found == {"ada": "passed", "bo": "missing"}
    kept = {p.relative_to(tmp_path / "home").as_posix(): p.read_text() for p in tmp_path.glob("home/**/*.*")}
    assert kept == stored


def test_a_second_run_repeats_only_what_changed(tmp_path, capsys):
    folder = write(tmp_path / "class", {"ada.py": RIGHT, "bo.py": WRONG, "cy.py": RIGHT})
    assert grade(folder) == 0
    with open(tmp_path / "grades-report" / JOURNAL_NAME, "a") as stream:
        stream.write('\n{"key": "cut sho')
    write(folder, {"bo.py": RIGHT})
    assert grade(folder) == 0
    assert "earlier run: 2." in capsys.readouterr().out and sheet(tmp_path)[1]["bo"] == [1, 1]
    assert grade(folder) == 0 and "earlier run: 3." in capsys.readouterr().out
    assert grade(folder, "--seed=9") == 0 and "earlier run" not in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_answer_running_and_resumes(tmp_path, capsys, interruption):
    mark = f"601.{os.getpid()}"
    waits = doing(f"{starts_sleeper(mark)}.wait()")
    folder = write(tmp_path / "class", {"ada.py": RIGHT, "bo.py": waits, "random.py": "raise SystemExit"})
    command = [sys.executable, "-P", "-m", "softmax_lab", "grade", ".", "--out=../grades.csv", "--jobs=1"]
    process = subprocess.Popen(command, cwd=folder)
    while not sleepers(mark):
        assert process.poll() is None
        time.sleep(0.1)
    answer = sleepers(mark)[0].parent()
    process.send_signal(interruption)
    assert process.wait() in (cli.INTERRUPTED, -signal.SIGKILL)
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        answer.wait(10)
    assert not answer.is_running() or answer.status() == psutil.STATUS_ZOMBIE
    write(folder, {"bo.py": RIGHT})
    assert grade(folder) == 0 and "earlier run: 1." in capsys.readouterr().out
    assert sheet(tmp_path)[1] == {"ada": [1, 1], "bo": [1, 1], "random": [0, 0]}


@pytest.mark.slow
def test_grading_works_without_fork(tmp_path, monkeypatch):
    monkeypatch.setattr(launchers, "Launcher", launchers.Spawning)
    assert outcome_of_each(tmp_path, {"ada": RIGHT, "bo": WRONG}) == {"ada": "passed", "bo": "wrong_axis"}


def test_names_and_messages_stay_text(tmp_path):
    raises = doing("raise ValueError('<script>alert(1)</script>')")
    files = {"=1+1.py": raises, "<b>李雷.py": "x = 1", "a;=b.py": "x = 1", "a,=b.py": "x = 1"}
    assert grade(write(tmp_path / "class", files)) == 0
    assert (tmp_path / "grades.csv").read_bytes().startswith(b"\xef\xbb\xbfstudent,naive_softmax,total\r\n")
    assert set(sheet(tmp_path)[1]) == {"'=1+1", "<b>李雷", "a;=b", "a,=b"}
    pages = [path.read_text(encoding="utf-8") for path in (tmp_path / "grades-report").rglob("*.html")]
    assert len(pages) == 5 and any("&lt;script&gt;" in page for page in pages)
    assert not any("<script" in page or "<b>" in page for page in pages)


def test_an_unrelated_or_edited_file_is_not_overwritten(tmp_path, capsys):
    folder = write(tmp_path / "class", {"ada.py": RIGHT})
    write(tmp_path, {"grades.csv": "last year"})
    assert grade(folder) == 2 and "--force" in capsys.readouterr().err
    assert (tmp_path / "grades.csv").read_text() == "last year"
    assert grade(folder, "--force") == 0
    with open(tmp_path / "grades.csv", "a") as stream:
        stream.write("late,1,1\n")
    assert grade(folder) == 2
    write(tmp_path, {f"grades-report/{JOURNAL_NAME}": '{"softmax_lab_grading_journal": 99}'})
    assert grade(folder, "--force") == 2 and "format" in capsys.readouterr().err
    (tmp_path / "grades-report" / JOURNAL_NAME).unlink()
    assert grade(folder, "--force") == 2 and "in the way" in capsys.readouterr().err


@pytest.mark.parametrize(
    "files, source, options, cause",
    [
        ({}, "nowhere", [], "no folder or zip"),
        ({"class.zip": "text"}, "class.zip", [], "readable zip"),
        ({"class/ada.pdf": ""}, "class", [], "no .ipynb or .py"),
        ({"class/ada.py": "x = 1"}, "class", [], "--lesson"),
        ({"class/ada.py": RIGHT}, "class", ["--lesson=99"], "no lesson 99"),
        ({"class/ada.py": RIGHT}, "class", ["--exercise=naive_softmx"], "Did you mean"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, capsys, files, source, options, cause):
    assert grade(write(tmp_path, files) / source, *options) == 2
    assert cause in capsys.readouterr().err and not list(tmp_path.glob("grades*"))
