import contextlib
import subprocess
import sys

import pytest

from softmax_lab import CheckFailed, catalog, check, hint, progress, solution
from softmax_lab.checking.report import Report
from softmax_lab.tutor.progress_log import log_path, record

FORMAT_1 = (
    '{"format_version": 1, "exercise": "merge_stats", "passed": true, "mistake": null, "time": "2026-12-25"}'
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path / "home"))


def right(x):
    return x.exp() / x.exp().sum(1, keepdim=True)


def touched():
    return {name: state for name, state in progress().states.items() if state != "untouched"}


def test_passed_tried_and_untouched():
    assert touched() == {} and "Next: shares, in lesson 00" in repr(progress())
    for name, answer in [
        ("naive_softmax", right),
        ("naive_softmax", lambda x: x),
        ("stable_softmax", right),
        ("row_sums", lambda x: None),
    ]:
        with contextlib.suppress(CheckFailed):
            check(name, answer)
    assert touched() == {"naive_softmax": "passed", "stable_softmax": "tried"}
    assert "✗ stable_softmax" in repr(progress()) and "✓ naive_softmax" in progress()._repr_html_()


@pytest.mark.parametrize(
    "damage", [b'{"format_version": 1, "exer', b"\xff\x00\xfe", b"[]", b'{"format_version": 2}']
)
def test_damage_costs_one_line_and_blocks_nothing(damage):
    log_path().parent.mkdir()
    log_path().write_bytes(FORMAT_1.encode() + b"\r\n" + damage)
    check("naive_softmax", right)
    assert touched() == {"merge_stats": "passed", "naive_softmax": "passed"}
    assert "Skipped 1 " in progress().warning and damage in log_path().read_bytes()


def test_a_log_that_cannot_be_written_or_read_blocks_nothing(capsys):
    log_path().mkdir(parents=True)
    check("naive_softmax", right)
    assert "progress was not saved" in capsys.readouterr().out
    assert "cannot be read" in progress().warning


def test_two_notebooks_at_once_lose_nothing():
    code = (
        "import sys; from softmax_lab.tutor.progress_log import *; print(flush=True); input()\n"
        "for _ in range(500): record(Report(sys.argv[1], 'passed', ''))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, "shares"], **pipes) as other:
        other.stdout.readline()
        other.stdin.write(b"\n")
        other.stdin.flush()
        for _ in range(500):
            record(Report("row_sums", "passed", ""))
    assert len(log_path().read_text().strip().splitlines()) == 1000 and not progress().warning


def test_solutions_can_be_turned_off(monkeypatch, capsys):
    monkeypatch.setenv("SOFTMAX_LAB_SOLUTIONS", "off")
    solution("naive_softmax")
    for _ in catalog.find("naive_softmax").hints:
        hint("naive_softmax")
    shown = capsys.readouterr().out
    assert "turned solutions off" in shown and "def " not in shown and "solution(" not in shown
