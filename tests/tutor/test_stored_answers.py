"""Every answer that passes in a notebook is the one that `load_answer` gives the next day."""

import base64
import re
import zlib

import pytest
import torch

from notebook_runs import run_cells, shown_text
from places import TESTS
from softmax_lab import catalog, check, load_answer, progress, run
from softmax_lab.classroom.execute import problems
from softmax_lab.execution.answer_file import load_file, load_source
from softmax_lab.execution.closed_course import closed_course
from softmax_lab.execution.packed_answer import packed_source
from softmax_lab.lessons.naive_softmax import bars, gpt2_logits
from softmax_lab.tilelang_bridge import is_kernel
from softmax_lab.tutor import answer_store
from softmax_lab.tutor import checks as tutor
from softmax_lab.tutor.answer_source import plain_source

# Each defines `shares`. Those marked True are stored as plain code.
STYLES = {
    "lambda": (True, "shares = lambda x: x / x.sum()"),
    "lambda helper": (True, "total = (lambda x:\n    x.sum())\ndef shares(x): return x / total(x)"),
    "small tensor": (
        True,
        "ONE = torch.tensor([1.0, -math.inf])\ndef shares(x): return ONE[0] * x / x.sum()",
    ),
    "another name": (True, "def mine(x, scale=math.e): return scale * x / (scale * x).sum()\nshares = mine"),
    "large tensor": (False, "W = torch.ones(99, 999)\ndef shares(x): return W[0, 0] * x / x.sum()"),
    "two lambdas": (False, "f = [lambda x: x.max(), lambda x: x.sum()]\ndef shares(x): return x / f[1](x)"),
    "array": (False, "import numpy\nA = numpy.ones(2)\ndef shares(x): return float(A[0]) * x / x.sum()"),
    "closure": (False, "def make(k): return lambda x: k * x / x.sum()\nk = 5\nshares = make(1)"),
    "old default": (False, "k = 1\ndef shares(x, k=k): return k * x / x.sum()\nk = 5"),
    "partial": (False, "def f(k, x): return k * x / x.sum()\nshares = functools.partial(f, 1)"),
    "decorated": (False, "@torch.no_grad()\ndef shares(x): return x / x.sum()"),
    "attribute": (False, "def shares(x): return shares.k * x / x.sum()\nshares.k = 1"),
    "name used again": (
        False,
        "def shares(x): return x.sum()\nold = shares\ndef shares(x): return x / old(x)",
    ),
    "module": (
        False,
        "class Shares(torch.nn.Module):\n    def forward(self, x): return x / x.sum()\nshares = Shares()",
    ),
    "dataclass": (
        False,
        "import dataclasses\n@dataclasses.dataclass\nclass Total:\n    value: object\n"
        "def shares(x): return x / Total(x.sum()).value",
    ),
    "earlier answer": (False, "before = load_answer('shares')\ndef shares(x): return before(x)"),
}

KERNEL = """\
import tilelang, tilelang.language as T
class Launch:
    threads = 64
def make(dtype):
    @tilelang.jit
    def tl_add_1d(A, B, BLOCK_N):
        N = T.const("N")
        A: T.Tensor((N,), dtype)
        B: T.Tensor((N,), dtype)
        C = T.empty((N,), dtype)
        with T.Kernel(T.ceildiv(N, BLOCK_N), threads=Launch.threads) as b:
            for i in T.Parallel(BLOCK_N):
                C[b * BLOCK_N + i] = A[b * BLOCK_N + i] + B[b * BLOCK_N + i]
        return C
    return tl_add_1d
check("vector_add_kernel", make(T.float16))"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path))
    monkeypatch.setattr(tutor, "_unsaved", {})


@pytest.fixture(scope="module")
def yesterday(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yesterday")
    cells = [
        "import functools, math, os, shutil, torch\nfrom softmax_lab import check, load_answer\n"
        f"os.environ['SOFTMAX_LAB_HOME'] = {str(folder)!r}; os.chdir({str(folder)!r})"
    ]
    for name, (_, source) in STYLES.items():
        cells += [source, f"check('shares', shares); shutil.move('answers/shares.py', {name!r})"]
        cells.append(f"shutil.copy({name!r}, 'answers/shares.py')")
    executed = run_cells(*cells, KERNEL)
    assert problems(executed) == [] and "not kept" not in shown_text(*executed.cells)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_an_answer_of_any_style_is_kept(yesterday, style):
    shares = load_file(yesterday / style, "shares")
    assert shares(torch.tensor([1.0, 3.0])).tolist() == pytest.approx([0.25, 0.75])
    assert ("unpack_answer(" not in (yesterday / style).read_text()) == STYLES[style][0]


@pytest.mark.slow
def test_a_packed_kernel_passes_and_is_kept_again(yesterday, capsys):
    check("vector_add_kernel", load_file(yesterday / "answers/vector_add_kernel.py", "tl_add_1d"))
    check("vector_add_kernel", load_answer("vector_add_kernel"))
    assert "Using your answer" in capsys.readouterr().out


def test_a_packed_answer_of_version_1_opens():
    shares = load_file(TESTS / "released" / "packed_answer_1.txt", "shares")
    assert shares(torch.tensor([1.0, 3.0])).tolist() == [0.25, 0.75]


def modules_named(source):
    packed = re.search(r'unpack_answer\(1, """(.*)"""', source, re.DOTALL)
    pickled = zlib.decompress(base64.b64decode(packed[1])).decode("latin-1") if packed else ""
    return set(re.findall(r"\bsoftmax_lab\b[a-z_.]*", source + pickled))


HELPED = """\
from softmax_lab import check, run
from softmax_lab.lessons.naive_softmax import bars, gpt2_logits
def shares(x):
    assert check and run and bars and gpt2_logits
    return x / x.sum()
"""


@pytest.mark.parametrize("write", [plain_source, packed_source])
def test_a_stored_answer_names_public_modules_and_loads_in_the_closed_course(tmp_path, write):
    source = write("shares", load_source(HELPED, tmp_path / "cell.py", "shares"))
    named = modules_named(source)
    assert len(named) > 1 and all(re.fullmatch(r"softmax_lab(\.lessons\.\w+)?", each) for each in named)
    names = load_source(source, tmp_path / "open.py", "shares").__globals__
    assert (names["run"], names["bars"], names["gpt2_logits"]) == (run, bars, gpt2_logits)
    with closed_course(lambda _: None):
        shares = load_source(source, tmp_path / "closed.py", "shares")
        assert shares(torch.tensor([1.0, 3.0])).tolist() == [0.25, 0.75]


def test_a_packed_kernel_names_no_inner_module(tmp_path):
    source = packed_source("kernel", catalog.course_answer("vector_add_kernel"))
    assert modules_named(source) == {"softmax_lab"}
    assert is_kernel(load_source(source, tmp_path / "kernel.py", "kernel"))


def test_when_the_disk_is_full_an_older_answer_is_not_called_yours(monkeypatch, capsys):
    def full(*_):
        raise OSError(28, "No space left on device")

    def newer(x):
        return x / x.sum()

    check("shares", lambda x: x / x.sum())
    monkeypatch.setattr(answer_store, "write_atomically", full)
    check("shares", newer)
    assert "No space left" in " ".join(capsys.readouterr().out.split())
    assert load_answer("shares") is newer

    tutor._unsaved.clear()  # the next day
    load_answer("shares")
    assert "you passed it, but" in capsys.readouterr().out
    assert len(list(answer_store.answer_path(catalog.find("shares")).parent.glob("*.kept"))) == 1


def test_a_demonstration_leaves_no_trace(tmp_path):
    check("shares", lambda x: x / x.sum(), remember=False)
    assert progress().states["shares"] == "untouched" and not any(tmp_path.iterdir())
