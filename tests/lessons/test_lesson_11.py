"""Lesson 11's checks, on answers in files and in a notebook's namespace."""

import json
import linecache
import os
import subprocess
import sys

import pytest
import torch

from softmax_lab import catalog, check, load_answer, run
from softmax_lab.checking.verdict import judge
from softmax_lab.execution import worker
from softmax_lab.execution.answer_file import answer_from_file
from softmax_lab.ninetoothed_bridge import library

needs_triton = pytest.mark.skipif(not library.available(), reason="NineToothed needs Triton, and so Linux")

HEAD = """\
import functools
import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor, make
B = 1024
"""
PARTS = {
    "arrange": "return lhs.tile((B,)), rhs.tile((B,)), output.tile((B,))",
    "takes": "lhs, rhs, output",
    "apply": "output = lhs OP rhs",
    "made": "kernel = make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)))",
    "call": "output = torch.empty_like(lhs)\n    kernel(lhs, rhs, output)\n    return output",
}
ADD = """
def arrangement(lhs, rhs, output):
    {arrange}

def application({takes}):
    {apply}

{made}

def nt_add_1d(lhs, rhs):
    {call}
"""


def source(exercise="ninetoothed_add", **changes):
    whole = exercise == "ninetoothed_add"
    parts = {**PARTS, **({} if whole else {"made": ""}), **changes}
    return HEAD + ADD.format(**parts).replace("OP", "+" if whole else "-")


@pytest.fixture
def verdict(tmp_path):
    def of(exercise, text):
        found, path = catalog.find(exercise), tmp_path / "answer.py"
        path.write_text(text)
        return judge(found, answer_from_file(path, found.function))

    return of


def in_a_notebook(text):
    filename = f"<cell {hash(text)}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    namespace = {"__name__": "__main__"}
    exec(compile(text, filename, "exec"), namespace)
    return namespace


@needs_triton
@pytest.mark.parametrize("exercise", catalog.by_lesson()["11"], ids=lambda each: each.id)
def test_the_courses_answers_pass(exercise):
    report = judge(exercise, answer_from_file(catalog.solution_path(exercise.id), exercise.function))
    assert report.passed, report.text()


RIGHT = {
    "made at import": {},
    "autotuned": {"made": "B = ninetoothed.block_size(lower_bound=256, upper_bound=1024)\n" + PARTS["made"]},
    "lists and a temporary": {
        "arrange": "return tuple(t.tile([512]) for t in (lhs, rhs, output))",
        "apply": "total = ntl.cast(rhs, ntl.float32) + ntl.cast(lhs, ntl.float32)\n    output = total",
    },
    "the output first throughout": {
        "takes": "c, a, b",
        "apply": "c = a + b",
        "call": "c = torch.empty_like(lhs)\n    kernel(c, lhs, rhs)\n    return c.clone()",
    },
    "a loop over tiles": {
        "arrange": "return tuple(t.tile((B,)).tile((4,)) for t in (lhs, rhs, output))",
        "apply": "for k in range(lhs.shape[0]):\n        output[k] = lhs[k] + rhs[k]",
    },
    "decorated": {
        "made": "@ninetoothed.jit\ndef kernel(a: Tensor(1).tile((B,)), b: Tensor(1).tile((B,)), "
        "c: Tensor(1).tile((B,))):\n    c = a + b"
    },
    "made on the first call": {
        "made": "@functools.cache\ndef build():\n    return make(arrangement, application, [Tensor(1) for _ in 'abc'])",
        "call": "output = torch.empty_like(lhs)\n    build()(lhs, rhs, output)\n    return output",
    },
}


@needs_triton
@pytest.mark.parametrize("name", RIGHT)
def test_right_adds_pass_from_a_file(verdict, name):
    report = verdict("ninetoothed_add", source(**RIGHT[name]))
    assert report.passed, report.text()


@needs_triton
@pytest.mark.parametrize("name", ["made at import", "autotuned", "made on the first call"])
def test_a_notebooks_answer_is_checked_kept_and_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path))
    check("ninetoothed_add", in_a_notebook(source(**RIGHT[name]))["nt_add_1d"])
    add = load_answer("ninetoothed_add")
    assert "Using your answer" in capsys.readouterr().out
    lhs, rhs = torch.randn(2, 3000, generator=torch.Generator().manual_seed(0)).half()
    assert add(lhs, rhs).equal(lhs + rhs) and run(add, lhs, rhs).equal(lhs + rhs)


OF_ARRANGEMENTS = [
    ("tile_shape_not_tuple", "return lhs.tile(B), rhs.tile(B), output.tile(B)"),
    (
        "tile_shape_not_tuple",
        "b = ninetoothed.block_size()\n    return lhs.tile((b,)), rhs.tile((b)), output.tile((b,))",
    ),
    ("output_not_tiled", "return lhs.tile((B,)), rhs.tile((B,)), output"),
    ("output_not_tiled", "return tuple(t.tile((B,)) for t in (lhs, rhs))"),
    ("output_not_tiled", "for t in (lhs, rhs, output):\n        t.tile((B,))\n    return lhs, rhs, output"),
    ("argument_order", "return rhs.tile((B,)), lhs.tile((B,)), output.tile((B,))"),
    ("argument_order", "return tuple(t.tile((B,)) for t in (output, lhs, rhs))"),
]
OF_APPLICATIONS = [
    ("returns_output", {"apply": "return lhs OP rhs"}),
    ("returns_output", {"apply": "output = lhs OP rhs\n    return output"}),
    ("python_loop", {"apply": "for i in range(B):\n        output[i] = lhs[i] OP rhs[i]"}),
    ("python_loop", {"apply": "for i in range(lhs.shape[0]):\n        output[i] = lhs[i] OP rhs[i]"}),
    ("python_loop", {"apply": "output = [a OP b for a, b in zip(lhs, rhs)]"}),
    (
        "python_loop",
        {"apply": "i = 0\n    while i < 1024:\n        output[i] = lhs[i] OP rhs[i]\n        i += 1"},
    ),
    ("argument_order", {"takes": "output, lhs, rhs"}),
    ("argument_order", {"takes": "a, c, b", "apply": "c = a OP b"}),
]


@needs_triton
@pytest.mark.parametrize("exercise", ["ninetoothed_arrangement", "ninetoothed_add"])
@pytest.mark.parametrize(("mistake", "body"), OF_ARRANGEMENTS)
def test_an_arrangements_slips_are_named(verdict, exercise, mistake, body):
    report = verdict(exercise, source(exercise, arrange=body))
    assert (report.status, report.mistake) == ("wrong", mistake), report.text()


@needs_triton
@pytest.mark.parametrize("exercise", ["ninetoothed_application", "ninetoothed_add"])
@pytest.mark.parametrize(("mistake", "changes"), OF_APPLICATIONS)
def test_an_applications_slips_are_named(verdict, exercise, mistake, changes):
    report = verdict(exercise, source(exercise, **changes))
    assert (report.status, report.mistake) == ("wrong", mistake), report.text()


@needs_triton
@pytest.mark.parametrize("changes", [{"apply": "output = rhs - lhs"}, {"takes": "rhs, lhs, output"}])
def test_a_swapped_difference_is_named(verdict, changes):
    exercise = "ninetoothed_application"
    assert verdict(exercise, source(exercise, **changes)).mistake == "argument_order"


@needs_triton
def test_a_slip_in_a_kernel_that_a_notebook_made_reaches_the_check():
    answer = in_a_notebook(source(arrange=OF_ARRANGEMENTS[-2][1]))["nt_add_1d"]
    assert judge(catalog.find("ninetoothed_add"), answer).mistake == "argument_order"


@needs_triton
def test_an_inner_functions_parameter_is_not_taken_for_a_global(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path))
    text = catalog.solution_path("ninetoothed_add").read_text() + "lhs = vector = torch.ones(3)\n"
    check("ninetoothed_add", in_a_notebook(text)["nt_add_1d"])
    load_answer("ninetoothed_add")
    assert "Using your answer" in capsys.readouterr().out


EMPTY = "output = torch.empty_like(lhs)\n    "
OTHERWISE_WRONG = [
    ("unknown", "No NineToothed kernel", {"call": "return lhs + rhs"}),
    (
        "unknown",
        "not one that it wrote",
        {"apply": "output = lhs", "call": EMPTY + "kernel(lhs, rhs, output)\n    return lhs + rhs"},
    ),
    ("unknown", "never stored", {"apply": "total = lhs + rhs"}),
    (
        "unknown",
        "never written",
        {"arrange": "return tuple(t.tile((1,), strides=(2000,)) for t in (lhs, rhs, output))"},
    ),
    ("unknown", "input was changed", {"call": "kernel(lhs, rhs, lhs)\n    return lhs"}),
    ("unknown", "no variable from outside", {"apply": "output = lhs + rhs + 0 * B"}),
    ("unknown", "`lhs` comes out", {"arrange": "return lhs, rhs.tile((B,)), output.tile((B,))"}),
    ("unknown", "0 of 4 cases", {"apply": "output = lhs * rhs"}),
    (
        "does_not_compile",
        "cannot compile",
        {"apply": "t = 0\n    for _ in range(2):\n        t = lhs + rhs\n    output = t"},
    ),
    ("unfinished", "placeholder", {"apply": "raise NotImplementedError"}),
    ("unfinished", "returned nothing", {"call": EMPTY + "return kernel(lhs, rhs, output)"}),
    ("argument_order", "into an input", {"call": EMPTY + "kernel(output, lhs, rhs)\n    return output"}),
    ("python_loop", "no kernel", {"call": "return torch.stack([a + b for a, b in zip(lhs, rhs)])"}),
    (
        "python_loop",
        "launched a kernel",
        {
            "call": EMPTY
            + "for part in zip(lhs.split(B), rhs.split(B), output.split(B)):\n"
            + "        kernel(*part)\n    return output"
        },
    ),
]


@needs_triton
@pytest.mark.parametrize(
    ("mistake", "words", "changes"), OTHERWISE_WRONG, ids=[row[1] for row in OTHERWISE_WRONG]
)
def test_other_wrong_adds_fail_and_say_why(verdict, mistake, words, changes):
    report = verdict("ninetoothed_add", source(**changes))
    assert not report.passed and report.mistake == mistake, report.text()
    assert words in " ".join(report.text().split())


@needs_triton
@pytest.mark.parametrize(
    ("exercise", "mistake", "right", "wrong"),
    [
        ("ninetoothed_softmax", "no_max_shift", "x - ntl.max(x)", "x"),
        ("ninetoothed_softmax", "zero_padding", 'other=float("-inf")', "other=0"),
        ("ninetoothed_softmax", "wrong_axis", "(1, -1)", "(-1, -1)"),
        ("ninetoothed_softmax", "mixed_log_bases", "ntl.exp(", "ntl.exp2("),
        ("ninetoothed_softmax", "returns_output", "output = exps", "return exps"),
        ("ninetoothed_online", "missing_rescale", "s * ntl.exp(m - new_m)", "s"),
        ("ninetoothed_online", "stale_tile", "ntl.exp(x[0, k] - m)", "ntl.exp(tile - m)"),
    ],
)
def test_a_softmaxs_mistakes_are_named(verdict, exercise, mistake, right, wrong):
    text = catalog.solution_path(exercise).read_text()
    assert right in text
    report = verdict(exercise, text.replace(right, wrong))
    assert report.mistake == mistake, report.text()


def _tritons_state():
    import triton
    import triton.language as tl

    owners = (tl, tl.core, tl.math, tl.tensor, tl.dtype, triton.JITFunction, triton.runtime.Autotuner)
    state = {(repr(owner), name): id(value) for owner in owners for name, value in vars(owner).items()}
    return state, triton.runtime.driver._active is None, os.environ.get("TRITON_INTERPRET")


@needs_triton
def test_the_worker_keeps_its_triton_and_still_checks_tilelang(verdict):
    text = catalog.solution_path("ninetoothed_online").read_text()
    worker._shared.stop()
    before, _, interpreted = worker.call(_tritons_state)
    assert verdict("ninetoothed_online", text).passed
    assert not verdict("ninetoothed_add", source(apply="output = ntl.max(lhs) + missing")).passed
    after, no_driver, still = worker.call(_tritons_state)
    assert {key: after[key] for key in before} == before and still == interpreted
    assert no_driver or torch.cuda.is_available()
    assert verdict("vector_add_kernel", catalog.solution_path("vector_add_kernel").read_text()).passed


def test_without_triton_the_check_is_unchecked_and_the_course_works(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(triton=None, ninetoothed=None)\n"
    )
    (tmp_path / "plain.py").write_text("def nt_add_1d(lhs, rhs):\n    return lhs + rhs\n")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}

    def outcome(path, exercise):
        command = [sys.executable, "-m", "softmax_lab", "check", str(path), "--exercise", exercise, "--json"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        return done.returncode, " ".join(json.loads(done.stdout)["report"].split())

    for path in (catalog.solution_path("ninetoothed_add"), tmp_path / "plain.py"):
        status, report = outcome(path, "ninetoothed_add")
        assert status == 2 and "could not be checked" in report and "No other lesson needs it" in report
    assert outcome(catalog.solution_path("vector_add_kernel"), "vector_add_kernel")[0] == 0
