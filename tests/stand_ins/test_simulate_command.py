"""The stand-ins last as long as their process, so the tests of them are run by the command itself."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from edited_answers import edited
from softmax_lab.catalog import solution_path
from softmax_lab.cli import main, make_parser

INSIDE = Path(__file__).parent / "written_for_a_gpu"
SOFTMAX_TEST = """
import pytest
import torch
from answer import tl_softmax

@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_it():
    x = torch.randn(5, 300, device="cuda")
    torch.testing.assert_close(tl_softmax(x, BLOCK_N=16, BLOCK_M=256), x.softmax(1))
"""


def simulate(folder, *words):
    command = [sys.executable, "-m", "softmax_lab", "simulate", *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


def write_softmax(folder, *edits):
    source = solution_path("two_pass_kernel").read_text(encoding="utf-8")
    (folder / "answer.py").write_text(edited(source, edits), encoding="utf-8")
    (folder / "test_softmax.py").write_text(SOFTMAX_TEST)


def test_tests_written_for_a_gpu_pass_and_none_is_skipped(tmp_path):
    write_softmax(tmp_path)
    files = ["test_softmax.py", INSIDE / "as_on_a_gpu.py", INSIDE / "only_simulated.py"]
    done = simulate(tmp_path, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--junitxml=report.xml", *files)
    assert done.returncode == 0, done.stdout + done.stderr
    counts = ElementTree.parse(tmp_path / "report.xml").find("testsuite").attrib
    assert int(counts["tests"]) > 60 and (counts["skipped"] == "0" or sys.platform != "linux")
    assert "every time is nan" in done.stderr


def test_a_wrong_kernel_fails_its_test(tmp_path):
    write_softmax(tmp_path, ("LOG2_E, -T.infinity(T.float32))", "LOG2_E, 0)"))
    done = simulate(tmp_path, "-m", "pytest")
    assert done.returncode == 1 and "1 failed" in done.stdout and "not close" in done.stdout
    assert "Simulated 1 kernel launch" in done.stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "a.py -m slow --keep-going -h --a -- x",
            (False, False, "a.py -m slow --keep-going -h --a -- x"),
        ),
        ("--keep-going -m pytest -m slow -- -x", (True, True, "pytest -m slow -- -x")),
    ],
)
def test_what_follows_the_script_is_its_own(words, expected):
    given = make_parser().parse_args(["simulate", *words.split()])
    theirs = " ".join((given.module or []) + given.file)
    assert (given.keep_going, given.module is not None, theirs) == expected


@pytest.mark.parametrize(
    ("words", "said"), [([], "Give a script"), (["-m"], "Give a script"), (["no.py"], "no file")]
)
def test_a_missing_script_is_named(words, said, capsys):
    assert main(["simulate", *words]) == 2
    assert said in capsys.readouterr().err
