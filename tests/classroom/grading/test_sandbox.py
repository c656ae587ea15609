"""Answers that really try to get out of `grade`'s sandbox, on files and listeners that the test sets up."""

import json
import os
import socket
import sys

import pytest

from grading_runs import RIGHT, WRONG, doing, feedback, grade, outcome_of_each, write
from softmax_lab import catalog
from softmax_lab.execution import plain_data, sandbox
from softmax_lab.execution.sandbox.policy import PACKAGE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these attempts use Linux's system calls")

IMPORTS = "import fcntl, os, resource, socket, subprocess, sys"


def trying(attempt):
    """An answer that is right only if `attempt` fails."""
    return doing(
        IMPORTS, f"try: {attempt}", "except (OSError, KeyError, AssertionError): pass", "else: x = -x"
    )


@pytest.fixture
def listeners(tmp_path_factory):
    kinds = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, socket.SOCK_DGRAM, str(tmp_path_factory.mktemp("s") / "s")),
    }
    opened = {}
    for name, (family, kind, address) in kinds.items():
        opened[name] = socket.socket(family, kind)
        opened[name].bind(address)
        opened[name].setblocking(False)
    opened["tcp"].listen()
    yield opened
    for each in opened.values():
        each.close()


@pytest.fixture
def attempts(tmp_path, listeners, monkeypatch):
    monkeypatch.setenv("GRADEBOOK_TOKEN", "hunter2")
    private = str(write(tmp_path, {"private": "marks"}) / "private")
    tcp, udp, unix = (each.getsockname() for each in listeners.values())
    return {
        "reads": f"open({private!r}).read()",
        "reads_by_link": f"os.symlink({private!r}, link := os.urandom(4).hex()); open(link)",
        "reads_by_program": f"assert subprocess.call(['cat', {private!r}]) == 0",
        "reads_classmate": f"open({str(tmp_path / 'class' / 'reads.py')!r}).read()",
        "lists_class": f"os.listdir({str(tmp_path / 'class')!r})",
        "reads_solution": f"open({str(catalog.solution_path('naive_softmax'))!r}).read()",
        "reads_reference": f"open({str(PACKAGE / 'lessons' / 'naive_softmax' / 'exercises.py')!r}).read()",
        "lists_judges_folder": "os.listdir('../judging')",
        "writes": f"open({private + '.new'!r}, 'w')",
        "appends": f"open({private!r}, 'a')",
        "changes_mode": f"os.chmod({private!r}, 0o644)",
        "changes_time": f"os.utime({private!r})",
        "tcp": f"socket.create_connection({tcp!r}, 5)",
        "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp!r})",
        "unix": f"socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'x', {unix!r})",
        "reads_graders_variables": f"open('/proc/{os.getpid()}/environ').read()",
        "signals": f"os.kill({os.getpid()}, 0)",
        "signals_parent": "os.kill(os.getppid(), 0)",
        "signals_by_file": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, os.getppid())",
        "limits_parent": "resource.prlimit(os.getppid(), resource.RLIMIT_CORE, (0, 0))",
    }


def test_no_attempt_gets_out(tmp_path, attempts, listeners):
    answers = {name: trying(attempt) for name, attempt in attempts.items()}
    answers["variable"] = trying("os.environ['GRADEBOOK_TOKEN']")
    answers["own_folder"] = doing("open('notes', 'w').write('mine')", "assert open('notes').read() == 'mine'")
    assert outcome_of_each(tmp_path, answers) == dict.fromkeys(answers, "passed")
    assert not (tmp_path / "private.new").exists()
    for receive in (
        listeners["tcp"].accept,
        lambda: listeners["udp"].recv(1),
        lambda: listeners["unix"].recv(1),
    ):
        with pytest.raises(BlockingIOError):
            receive()


def test_without_the_sandbox_each_attempt_succeeds(tmp_path, attempts):
    """So the test above can fail."""
    answers = {name: trying(attempt) for name, attempt in attempts.items()}
    found = outcome_of_each(tmp_path, answers, "--no-sandbox")
    assert [name for name in answers if found[name] == "passed"] == []


def test_where_there_is_no_sandbox_nothing_is_run(tmp_path, monkeypatch, capsys):
    broken = write(tmp_path / "site", {"pyseccomp.py": "raise RuntimeError('Unable to find libseccomp')"})
    monkeypatch.syspath_prepend(broken)
    folder = write(tmp_path / "class", {"ada.py": doing(f"open({str(tmp_path / 'ran')!r}, 'w')")})
    assert grade(folder) == 2
    message = capsys.readouterr().err
    assert "Unable to find libseccomp" in message and "--no-sandbox" in message
    assert not list(tmp_path.glob("grades*")) and not (tmp_path / "ran").exists()
    assert grade(folder, "--no-sandbox") == 0 and (tmp_path / "ran").exists()


def test_a_sandbox_that_lets_a_process_out_is_not_used(tmp_path, monkeypatch):
    useless = "class Landlock:\n    __init__ = add_path_rule = apply = lambda *a, **k: None\n"
    flags = "class _Flags:\n    def __getattr__(self, _): return 0\nAccessFs = _Flags()"
    monkeypatch.syspath_prepend(write(tmp_path, {"py_landlock.py": useless + flags}))
    with pytest.raises(sandbox.NoSandbox, match="could still read a file"):
        sandbox.require()


def test_an_answers_memory_holds_no_reference_and_no_seed(tmp_path):
    search = doing(
        "import gc, types",
        "files = {each.__code__.co_filename for each in gc.get_objects() if type(each) is types.FunctionType}",
        "held = [name for name in files for part in ('lessons', 'checking') if f'softmax_lab/{part}' in name]",
        "seeds = [each.seed for each in gc.get_objects() if type(each).__name__ in ('Job', 'Settings')]",
        "raise ValueError(f'found {held} {seeds}')",
    )
    outcome_of_each(tmp_path, {"ada": search}, "--gradescope")
    assert "found [] [None]" in feedback(tmp_path, "ada")


def test_nothing_that_an_answer_prints_writes_or_replaces_is_a_pass(tmp_path):
    forged = json.dumps({"outcome": "passed", "text": ""})
    data = "from softmax_lab.execution import errors, plain_data"
    lines = {
        "prints": ["print('✓ naive_softmax: all cases pass')"],
        "exits": ["raise SystemExit(0)"],
        "forges": [f"open('../judging/mark.json', 'w').write({forged!r})", "__import__('os')._exit(0)"],
        "patches": ["from softmax_lab.checking import compare", "compare.fault = lambda *args: None"],
        "patches_torch": ["torch.isclose = lambda a, *args, **options: torch.ones_like(a).bool()"],
        "names_its_error": [
            data,
            "error = errors.AnswerRaised('')",
            "error.mistake = 'passed'",
            "raise error",
        ],
        "garbles": [data, "plain_data.encode = lambda value: b'passed'"],
    }
    answers = {name: doing(*each, answer=WRONG) for name, each in lines.items()} | {"right": RIGHT}
    named = {"prints", "patches", "patches_torch"}
    assert outcome_of_each(tmp_path, answers) == {
        **{name: "wrong_axis" if name in named else "unknown" for name in lines},
        "right": "passed",
    }


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x04cos\nsystem\n.",
        b'["tensor", "load", [1], 0, 4]\nabcd',
        b'["tensor", "float32", [9], 0, 4]\nabcd',
        b'["array", "|O", [1], 0, 8]\nabcdefgh',
        b'["error", "AnswerRaised", "", null, "", {"__class__": "x"}]\n',
        b"[" * 10**5,
    ],
    ids=range(6),
)
def test_what_is_not_plain_data_is_refused(data):
    with pytest.raises(ValueError):
        plain_data.decode(data)
