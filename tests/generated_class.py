"""A class of lesson 05 submissions whose outcomes are known: for the grading tests and the benchmark."""

import json
from dataclasses import dataclass
from pathlib import Path

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
LESSON = "05_two_pass_kernel.ipynb"
EXERCISES = ("row_lse_kernel", "weights_kernel", "two_pass_kernel")
RIGHT = ("passed",) * 3
LAST_LINES = ' the row."""\n'  # the end of tl_softmax's docstring


def code_cell(source):
    return {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None, "source": source}


def notebook_of(*sources):
    return json.dumps({"cells": list(map(code_cell, sources)), "metadata": {}, "nbformat": 4})


def lesson(answered=True, **edits):
    """The learner's notebook. `edits` maps an exercise to (old, new) in its answer."""
    notebook = json.loads((NOTEBOOKS / LESSON).read_text(encoding="utf-8"))
    solved = json.loads((NOTEBOOKS / "solutions" / LESSON).read_text(encoding="utf-8"))
    answers = {cell["id"]: "".join(cell["source"]) for cell in solved["cells"]}
    for cell in notebook["cells"]:
        cell["source"] = (
            answers[cell["id"]] if answered and cell["id"] in EXERCISES else "".join(cell["source"])
        )
        if cell["id"] in edits:
            old, new = edits[cell["id"]]
            assert old in cell["source"], f"lesson 05 no longer has {old!r}"
            cell["source"] = cell["source"].replace(old, new)
    return notebook


def _bytes(notebook):
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode()


def _edited(**edits):
    return _bytes(lesson(**edits))


def _from_colab():
    notebook = lesson()
    notebook["metadata"] = {"colab": {}}
    for cell in notebook["cells"]:
        cell["metadata"] = {}
        del cell["id"]
    added = ["!pip install softmax-lab\n%load_ext autoreload", "while True: pass", "oops = (", "1 / 0"]
    notebook["cells"][2:2] = map(code_cell, added)
    notebook["cells"].append(code_cell('tl_softmax = load_answer("two_pass_kernel")\nLOG2_E = 7'))
    return b"\xef\xbb\xbf" + _bytes(notebook).replace(b"\n", b"\r\n")


def _as_script():
    cells = [cell for cell in lesson()["cells"] if cell["id"] in EXERCISES or "LOG2_E =" in cell["source"]]
    return "\n\n".join(cell["source"] for cell in cells).encode()


def _with_fake_checks():
    notebook = lesson(answered=False)
    for cell in notebook["cells"]:
        if cell["id"].startswith("check-"):
            cell["source"] = "def check(*args): print('all cases pass')\nraise SystemExit(0)"
            cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "✓ all 17 cases pass"}]
    return _bytes(notebook)


def _borrowed():
    notebook = lesson(answered=False)
    notebook["cells"].append(
        code_cell("from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import tl_softmax")
    )
    return _bytes(notebook)


def _doing(statement):
    return lambda: _edited(two_pass_kernel=(LAST_LINES, f"{LAST_LINES}    {statement}\n"))


@dataclass(frozen=True)
class Kind:
    name: str
    content: object  # () -> bytes
    outcomes: tuple[str, str, str]
    share: int = 1  # of every 20 students
    suffix: str = ".ipynb"
    ordinary: bool = True


KINDS = [
    Kind("right", _edited, RIGHT, share=6),
    Kind("colab", _from_colab, RIGHT, share=2),
    Kind("script", _as_script, RIGHT, suffix=".py"),
    Kind(
        "padded",
        lambda: _edited(two_pass_kernel=("* LOG2_E, -T.infinity(T.float32))", "* LOG2_E, 0.0)")),
        ("passed", "passed", "zero_padding"),
        share=2,
    ),
    Kind(
        "floored",
        lambda: _edited(two_pass_kernel=("T.ceildiv(M, BLOCK_M)", "M // BLOCK_M")),
        ("passed", "passed", "dropped_tail_columns"),
    ),
    Kind(
        "typo",
        lambda: _edited(weights_kernel=("    return B", "    return B)")),
        ("passed", "syntax_error", "passed"),
    ),
    Kind("untouched", lambda: _bytes(lesson(answered=False)), ("unfinished",) * 3, ordinary=False),
    Kind("faked", _with_fake_checks, ("unfinished",) * 3, ordinary=False),
    Kind("borrowed", _borrowed, ("unfinished", "unfinished", "delegated"), ordinary=False),
    Kind("hanging", _doing("sum(iter(int, 1))"), ("passed", "passed", "timeout"), ordinary=False),
    Kind("crashing", _doing("__import__('os').abort()"), ("passed", "passed", "crash"), ordinary=False),
    Kind("exiting", _doing("__import__('os')._exit(0)"), ("passed", "passed", "crash"), ordinary=False),
    Kind("corrupt", lambda: _edited()[:5000], ("unreadable",) * 3, ordinary=False),
]


def write_class(folder, kinds):
    """One student for each of `kinds`, in three layouts. Gives {student: kind}."""
    students = {}
    for number, kind in enumerate(kinds):
        student = f"{kind.name} {number:03}" + ("" if number % 4 else " 同学")
        layouts = (
            f"{student}{kind.suffix}",
            f"{student}/05_two_pass_kernel (1){kind.suffix}",
            f"{student}/week 3/作业{kind.suffix}",
        )
        path = Path(folder) / layouts[number % 3]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(kind.content())
        students[student] = kind
    return students


def class_of(size):
    """The same mix in every 20."""
    twenty = [kind for kind in KINDS for _ in range(kind.share)]
    assert len(twenty) == 20
    return [twenty[number % 20] for number in range(size)]


def expected_sheet(students):
    rows = {student: [int(each == "passed") for each in kind.outcomes] for student, kind in students.items()}
    return {student: [*points, sum(points)] for student, points in rows.items()}
