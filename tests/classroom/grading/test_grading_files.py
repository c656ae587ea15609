"""Whose files are whose, and which of their statements are run. Nothing here starts a process."""

import ast
import io
import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generated_class import EXERCISES, NOTEBOOKS, lesson, notebook_of
from softmax_lab.classroom.grading.marks import Mark, StudentResult
from softmax_lab.classroom.grading.reading.answers import Work, infer_exercises
from softmax_lab.classroom.grading.reading.documents import read_document
from softmax_lab.classroom.grading.reading.outline import Outline
from softmax_lab.classroom.grading.reading.selection import readings_of
from softmax_lab.classroom.grading.reports.mistakes_chart import draw_mistakes
from softmax_lab.classroom.grading.students.submissions import File, Submission, Unreadable, find_submissions

LESSONS = [path.stem for path in NOTEBOOKS.glob("*.ipynb")]
FIVE = "05_two_pass_kernel.ipynb"
ANSWER = "import torch\n# café\ndef naive_softmax(x):\n    return torch.exp(x)\n"


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def work(files):
    encoded = {name: text.encode() if isinstance(text, str) else text for name, text in files.items()}
    return Work(Submission("ada", [File((n,), lambda c=c: io.BytesIO(c)) for n, c in encoded.items()]))


def code(answer):
    return [ast.unparse(statement.node) for statement in answer.statements]


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize(
    "names, students",
    [
        (["ada.py", "bo (1).ipynb", "李 雷/a/b.ipynb", "list.csv"], ["ada", "bo (1)", "李 雷"]),
        (["export/hw/ada.ipynb", "export/hw/bo.IPYNB", "export/index.html"], ["ada", "bo"]),
        (["ada.py", "ada.ipynb", "bo/essay.pdf", "__MACOSX/._ada.py", ".git/x.py"], ["ada", "bo"]),
        ([f"ada/{FIVE}", "ada/13_attention.ipynb"], ["ada"]),
        ([f"submissions/ada/notebooks/{FIVE}"], ["ada"]),
        (["submissions/ada.ipynb"], ["ada"]),
        ([f"ada/05_two_pass_kernel/{FIVE}"], ["ada"]),
        (["a/13_attention_ada.ipynb", "a/13_attention_bo.ipynb"], ["13_attention_ada", "13_attention_bo"]),
        (
            [f"liwei_101_9001_{FIVE}", "liwei_101_9002_a.py", f"liwei_LATE_102_9003_{FIVE}"],
            ["liwei_101", "liwei_102"],
        ),
        ([f"Ada L_7_assignsubmission_file_/{FIVE}", "Bo_8_assignsubmission_file/a.py"], ["Ada L_7", "Bo_8"]),
        ([f"HW 5_ada_attempt_2026-01-02-03-04-05_{FIVE}"], ["ada"]),
    ],
)
def test_students_are_found_in_each_layout(tmp_path, names, students, as_zip):
    source = tmp_path / "class"
    if as_zip:
        source.write_bytes(zipped(dict.fromkeys(names, "x")))
    for name in [] if as_zip else names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("x")
    assert [each.student for each in find_submissions(source, LESSONS)[0]] == students


def test_zips_inside_zips_are_read_and_a_damaged_one_costs_its_owner(tmp_path):
    inner = zipped({"../../work/a.py": ANSWER})
    (tmp_path / "class.zip").write_bytes(zipped({"ada.zip": inner, "bo.zip": inner[:40]}))
    ada, bo = map(Work, find_submissions(tmp_path / "class.zip", LESSONS)[0])
    assert len(code(ada.answer("naive_softmax", []))) == 2
    assert "bo.zip is a zip that is damaged" in bo.answer("naive_softmax", []).text


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_names_survive_a_zip_without_the_utf8_flag(tmp_path, encoding):
    raw = "李雷".encode(encoding)
    placeholder = b"Q" * len(raw)
    (tmp_path / "c.zip").write_bytes(zipped({f"{placeholder.decode()}.py": "x"}).replace(placeholder, raw))
    assert find_submissions(tmp_path / "c.zip", LESSONS)[0][0].student == "李雷"


def test_links_are_not_followed_and_doubts_are_reported(tmp_path):
    for name in ("ada.py", "ada (1).py", "cy.docx"):
        (tmp_path / name).write_text(ANSWER, encoding="utf-8")
    (tmp_path / "bo.py").symlink_to(tmp_path / "ada.py")
    (tmp_path / "di").mkdir()
    submissions, remarks = find_submissions(tmp_path, LESSONS)
    assert "cy.docx" in remarks[0] and "may be one student" in remarks[1]
    bo, di = (Work(each).answer("naive_softmax", []).text for each in submissions[2:])
    assert "link" in bo and "No .ipynb or .py" in di


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "gbk", "shift_jis"])
def test_a_comment_in_any_encoding_changes_nothing(encoding):
    clean = code(work({"a.py": ANSWER}).answer("naive_softmax", []))
    content = f"# {'最大 ─' * 200}\n{ANSWER}".encode(encoding, errors="replace")
    assert code(work({"a.py": content}).answer("naive_softmax", [])) == clean


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(encoding, newline):
    clean = code(work({"a.py": ANSWER}).answer("naive_softmax", []))
    text = ANSWER.replace("\n", newline)
    for name, content in (("a.py", text), ("a.ipynb", notebook_of(text)), ("a.ipynb.txt", notebook_of(text))):
        assert code(work({name: content.encode(encoding)}).answer("naive_softmax", [])) == clean


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "empty"),
        (b"PK\3\4\0\0", "not text"),
        (b'{"cells": [', "cut short"),
        (b"<html>", "web page"),
        (b"[]", "cells"),
    ],
)
def test_an_unreadable_file_names_its_cause(content, cause):
    mark = work({"a.ipynb": content}).answer("naive_softmax", [])
    assert mark.outcome == "unreadable" and cause in mark.text


F = "def naive_softmax(x):\n    return {}"


@pytest.mark.parametrize(
    "cells, needed",
    [
        ([F.format(1), "print(2)", F.format(3)], [F.format(3)]),
        ([F.format(1), F.format("(")], [F.format(1)]),
        (
            ["%%time\nimport a, b\n!ls\nx = !pwd\n%time k = a.c", F.format("k")],
            ["import a", "k = a.c", F.format("k")],
        ),
        ([F.format(1), "%%writefile a.py\n" + F.format(2)], [F.format(1)]),
        (["k = (7\n% 4)", F.format("k")], ["k = 7 % 4", F.format("k")]),
        (
            ["k = 1", "k += 1", F.format("k"), "check('naive_softmax', f)", "k = 9"],
            ["k = 1", "k += 1", F.format("k")],
        ),
        (["k = []", "k.append(1)", "k.count(1)", F.format("k")], ["k = []", "k.append(1)", F.format("k")]),
        (["k = m.e", F.format("k"), "import m"], ["import m", "k = m.e", F.format("k")]),
        (
            ["import a.b", "import a.c", "a.exp = 1", F.format("a")],
            ["import a.b", "import a.c", F.format("a")],
        ),
        (["from m import *", F.format("exp")], ["from m import *", F.format("exp")]),
        (
            [F.format(1), "naive_softmax = jit(naive_softmax)"],
            [F.format(1), "naive_softmax = jit(naive_softmax)"],
        ),
        (["k = 1", F.format("k"), "if __name__ == '__main__':\n    k = 2"], ["k = 1", F.format("k")]),
        (
            ["def g(): 1", F.format("g()"), "check('naive_softmax', f)", "def g(): 2"],
            ["def g():\n    1", F.format("g()")],
        ),
        (
            ["F32 = 1", "def naive_softmax(A):\n    A: F32"],
            ["F32 = 1", "def naive_softmax(A):\n    A: F32"],
        ),
    ],
)
def test_only_what_the_answer_needs_is_run(cells, needed):
    assert code(work({"a.ipynb": notebook_of(*cells)}).answer("naive_softmax", [])) == needed


def test_a_syntax_error_in_a_script_costs_one_function_and_names_its_line():
    script = work({"a.py": "def row_sums(x):\n    return (\n\n" + ANSWER})
    assert "a.py, line 2" in script.answer("row_sums", []).text
    assert len(code(script.answer("naive_softmax", []))) == 2


def test_two_different_answers_are_ambiguous_but_a_copy_or_an_untouched_one_is_not():
    files = {"a.ipynb": json.dumps(lesson(answered=False)), "b.ipynb": json.dumps(lesson())}
    files["b (1).ipynb"] = json.dumps(lesson(weights_kernel=("- lse[i]", "+ lse[i]")))
    assert "T.reduce_max" in code(work(files).answer("two_pass_kernel", EXERCISES))[-1]
    mark = work(files).answer("weights_kernel", EXERCISES)
    assert mark.outcome == "ambiguous" and "b.ipynb and b (1).ipynb" in mark.text


def test_exercises_are_inferred_and_a_shared_function_name_is_resolved():
    script, five = work({"a.py": "def tl_softmax(): 1"}), work({"a.ipynb": json.dumps(lesson())})
    assert infer_exercises([script])[0] == ["two_pass_kernel", "robust_kernel"]
    assert infer_exercises([script, five])[0] == list(EXERCISES)
    assert five.answer("robust_kernel", ["two_pass_kernel", "robust_kernel"]).outcome == "missing"
    both = work({"two_pass_kernel.py": "def tl_softmax(): 1", "robust_kernel.py": "def tl_softmax(): 2"})
    assert code(both.answer("robust_kernel", [])) == ["def tl_softmax():\n    2"]


def test_code_given_in_a_later_lesson_answers_no_earlier_exercise():
    later = work({"a.ipynb": notebook_of(ANSWER, "# Exercise: stable_softmax\ndef stable_softmax(x): 1")})
    assert later.answer("naive_softmax", []).outcome == "missing"


PIECES = [
    "def f(x):",
    "    return g",
    "g = f(h)",
    "h = g",
    "h += f",
    "(",
    "\0",
    "%x",
    "@f",
    "class g:",
    "from a import *",
    "  ",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("\n".join))
def test_any_text_gives_an_outline_or_a_reason(text):
    with suppress(Unreadable):
        outline = Outline(read_document("a.py", text.encode()))
        assert bool(readings_of(outline, "e", "f")) == ("f" in outline.bound)


def test_the_picture_counts_students_not_answers():
    twice = StudentResult("ada", {"a": Mark("zero_padding", ""), "b": Mark("zero_padding", "")})
    mixed = StudentResult("bo", {"a": Mark("unfinished", ""), "b": Mark("zero_padding", "")})
    assert draw_mistakes([twice, mixed]).alt.endswith("zero padding: 2, not attempted: 1.")
    assert "every answer passed" in draw_mistakes([StudentResult("cy", {"a": Mark("passed", "")})]).alt
