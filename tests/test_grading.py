"""`softmax-lab grade`, from files to the sheet, with real processes."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from generated_class import EXERCISES, KINDS, NOTEBOOKS, expected_sheet, notebook_of, write_class
from softmax_lab import answer_store, cli, exercises
from softmax_lab.classroom.grading import launchers
from softmax_lab.classroom.grading.journal import JOURNAL_NAME

RIGHT = """
import torch

def naive_softmax(x):
    return x.exp() / x.exp().sum(dim=1, keepdim=True)
"""
WRONG = RIGHT.replace("dim=1", "dim=0")


def doing(*lines, answer=RIGHT):
    return answer.replace("    return", "".join(f"    {line}\n" for line in lines) + "    return")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def grade(source, *options):
    return cli.main(["grade", str(source), "--out", str(source.parent / "grades.csv"), *options])


def sheet(folder):
    with open(folder / "grades.csv", encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    return header, {name: list(map(int, points)) for name, *points in rows}


def outcomes(folder):
    """From the instructor's page."""
    rows = (folder / "grades-report" / "index.html").read_text(encoding="utf-8").split("<tr><td>")[1:]
    cells = [row.split("<td>") for row in rows]
    return {row[0].partition("'>")[2].removesuffix("</a>"): tuple(row[1:-1]) for row in cells}


def outcome_of_each(tmp_path, answers, *options, exercise="naive_softmax"):
    folder = write(tmp_path / "class", {f"{name}.py": text for name, text in answers.items()})
    assert grade(folder, "--exercise", exercise, *options) == 0
    return {name: outcome for name, (outcome,) in outcomes(tmp_path).items()}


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
    assert marks == dict.fromkeys(exercises.all_exercises(), "passed")


@pytest.mark.slow
def test_every_untouched_lesson_earns_nothing(tmp_path):
    assert cli.main(["release", str(tmp_path / "class" / "ada")]) == 0
    assert grade(tmp_path / "class") == 0
    header, rows = sheet(tmp_path)
    assert header[1:-1] == list(exercises.all_exercises()) and rows == {"ada": [0] * len(header[1:])}


def test_work_handed_to_the_package_earns_nothing(tmp_path):
    solution = str(exercises.solution_path("naive_softmax"))
    calls = {
        "attribute": "__import__('softmax_lab').softmax(x)",
        "spelled": "getattr(__import__('importlib').import_module('softmax' + '_lab'), 'soft' + 'max')(x)",
        "modules": "__import__('sys').modules['softmax_lab'].load_answer('naive_softmax')(x)",
        "reference": "__import__('softmax_lab').exercises.find('naive_softmax').reference(x)",
        "run_path": f"__import__('runpy').run_path({solution!r})['naive_softmax'](x)",
        "program": "__import__('os').system('exit 0 # python -m softmax_lab')",
    }
    answers = {name: f"def naive_softmax(x):\n    return {call}" for name, call in calls.items()} | {
        "alias": "from softmax_lab import softmax as naive_softmax",
        "star": "from softmax_lab import *\nnaive_softmax = lambda x: softmax(x)",
        "partial": "import functools, softmax_lab\nnaive_softmax = functools.partial(softmax_lab.softmax, dim=1)",
        "loaded": "from softmax_lab import load_answer\nnaive_softmax = load_answer('naive_softmax')",
        "imported": "from softmax_lab.exercises.solutions.naive_softmax import naive_softmax",
        "through_run": "from softmax_lab import run, softmax\ndef naive_softmax(x):\n    return run(softmax, x)",
        "text": doing(f"exec(open({solution!r}).read(), g := {{}})", "return g['naive_softmax'](x)"),
        "swallowed": doing("try: __import__('softmax_lab').softmax(x)", "except BaseException: pass"),
    }
    assert outcome_of_each(tmp_path, answers) == dict.fromkeys(answers, "delegated")


def test_a_kernel_made_of_the_packages_kernels_earns_nothing(tmp_path):
    imports = (
        "import tilelang\nfrom softmax_lab.tilelang_bridge import plain_function\n"
        "from softmax_lab.exercises.three_pass import tl_three_pass\n"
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
            "from softmax_lab import softmax", "import softmax_lab.exercises.solutions.naive_softmax"
        ),
        "hinted": imports + doing("hint('naive_softmax')", "__import__('inspect').stack()"),
        "runs": imports + doing("x = run(torch.clone, x)"),
        "noisy": doing("print('x' * 10**6)", "__import__('warnings').warn('careful')"),
    }
    assert outcome_of_each(tmp_path, answers) == dict.fromkeys(answers, "passed")


def test_nothing_that_an_answer_prints_writes_or_replaces_is_a_pass(tmp_path):
    forged = json.dumps({"token": "", "outcome": "passed", "text": ""})
    lines = {
        "prints": ["print('✓ naive_softmax: all cases pass')"],
        "exits": ["raise SystemExit(0)"],
        "forges": [f"open('../verdict.json', 'w').write({forged!r})", "__import__('os')._exit(0)"],
        "patches": ["from softmax_lab.checking import compare", "compare.fault = lambda *args: None"],
        "untraces": ["__import__('sys').settrace(None)"],
    }
    found = outcome_of_each(tmp_path, {name: doing(*each, answer=WRONG) for name, each in lines.items()})
    assert found == {
        "prints": "wrong_axis",
        "exits": "unknown",
        "forges": "crash",
        "patches": "tampered",
        "untraces": "tampered",
    }


def test_a_limit_costs_one_answer_and_leaves_no_process(tmp_path):
    pid_file = tmp_path / "pid"
    child = "__import__('subprocess').Popen(['sleep', '600'], start_new_session=True)"
    answers = {
        "loops": doing("while True: pass"),
        "sleeps": doing(
            f"open({str(pid_file)!r}, 'w').write(str({child}.pid))", "__import__('time').sleep(600)"
        ),
        "bloats": doing("kept = b'x' * 2**28", "__import__('time').sleep(600)"),
        "asks": doing("input()"),
        "right": RIGHT,
    }
    found = outcome_of_each(tmp_path, answers, "--timeout=3", "--memory=128")
    assert found == {
        "loops": "timeout",
        "sleeps": "timeout",
        "bloats": "out_of_memory",
        "asks": "unknown",
        "right": "passed",
    }
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE


def test_a_cell_that_hangs_or_raises_costs_only_the_exercises_that_need_it(tmp_path):
    row_sums = exercises.solution_path("row_sums").read_text().replace("    return", "    SCALE\n    return")
    files = {
        "hangs.ipynb": notebook_of("SCALE = sum(iter(int, 1))", row_sums, RIGHT),
        "raises.ipynb": notebook_of("SCALE = 1 / 0", row_sums, RIGHT),
    }
    assert grade(write(tmp_path / "class", files), "--timeout=3") == 0
    assert outcomes(tmp_path) == {"hangs": ("timeout", "passed"), "raises": ("unknown", "passed")}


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


def test_the_inputs_come_from_the_instructors_seed(tmp_path):
    folder, seen = tmp_path / "class", tmp_path / "seen"
    write(folder, {"ada.py": doing(f"print(x.sum(), file=open({str(seen)!r}, 'a'))")})
    inputs = []
    for seed in (5, 6, 5):
        shutil.rmtree(tmp_path / "grades-report", ignore_errors=True)
        assert grade(folder, f"--seed={seed}", "--force") == 0
        inputs.append(seen.read_text())
        seen.unlink()
    assert inputs[0] == inputs[2] != inputs[1]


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
    with open(tmp_path / "grades-report" / JOURNAL_NAME, "a") as journal:
        journal.write('\n{"key": "cut sho')
    write(folder, {"bo.py": RIGHT})
    assert grade(folder) == 0
    assert "earlier run: 2." in capsys.readouterr().out and sheet(tmp_path)[1]["bo"] == [1, 1]
    assert grade(folder) == 0 and "earlier run: 3." in capsys.readouterr().out
    assert grade(folder, "--seed=9") == 0 and "earlier run" not in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_answer_running_and_resumes(tmp_path, capsys, interruption):
    pid_file = tmp_path / "pid"
    waits = doing(
        "import os, time",
        f"if not os.path.exists({str(pid_file)!r}):",
        f"    open({str(pid_file)!r}, 'w').write(str(os.getpid())); time.sleep(600)",
    )
    folder = write(tmp_path / "class", {"ada.py": RIGHT, "bo.py": waits, "random.py": "raise SystemExit"})
    command = [sys.executable, "-P", "-m", "softmax_lab", "grade", ".", "--out=../grades.csv", "--jobs=1"]
    process = subprocess.Popen(command, cwd=folder)
    while not (pid_file.exists() and pid_file.read_text()):
        assert process.poll() is None
        time.sleep(0.1)
    answer = psutil.Process(int(pid_file.read_text()))
    process.send_signal(interruption)
    assert process.wait() in (cli.INTERRUPTED, -signal.SIGKILL)
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        answer.wait(10)
    assert not answer.is_running() or answer.status() == psutil.STATUS_ZOMBIE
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
