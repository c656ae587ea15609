"""`softmax-lab upgrade`, on files that release c7a8951 wrote."""

import json
import shutil
import subprocess
import sys

import nbformat
import pytest

from grading_runs import grade, sheet
from notebook_runs import shown_text
from places import ROOT, TESTS
from released_folder import ANSWERED, DECK, FROZEN, HANDOUT, UNANSWERED, contents, thaw
from softmax_lab.classroom import build, shipped
from softmax_lab.classroom.execute import execute, problems
from softmax_lab.classroom.lesson import Course
from softmax_lab.classroom.upgrading import folder as upgrading
from softmax_lab.classroom.upgrading import history
from softmax_lab.classroom.upgrading.editions import current_edition
from softmax_lab.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("SOFTMAX_LAB_HOME")
    return thaw(tmp_path / "course")


def read(path):
    return nbformat.read(path, as_version=4)


def texts(notebook):
    return [cell.source for cell in notebook.cells]


def upgrade(folder):
    return main(["upgrade", str(folder)])


def test_it_backs_up_says_what_it_did_and_then_has_nothing_to_do(folder, capsys):
    before = contents(folder)
    assert upgrade(folder) == 0
    said, after = capsys.readouterr().out, contents(folder)
    changed = [path for path in before if before[path] != after[path]]
    assert {path.name for path in changed} == {ANSWERED, UNANSWERED, HANDOUT, DECK, "softmax_one_row.py"}
    assert all(path.name in said for path in changed)
    assert sorted(contents(folder / upgrading.BACKUPS).values()) == sorted(before[path] for path in changed)
    for path in folder.glob("*.ipynb"):
        nbformat.validate(json.loads(path.read_bytes()))
    assert upgrade(folder) == 0
    assert contents(folder) == after and "Nothing to upgrade" in capsys.readouterr().out


@pytest.mark.parametrize("from_colab", [False, True])
def test_a_learner_gets_the_new_text_and_keeps_their_own(folder, from_colab):
    old, path = read(FROZEN / ANSWERED), folder / ANSWERED
    if from_colab:
        bare = [{**cell, "metadata": {}} for cell in old.cells]
        bare = [{key: value for key, value in cell.items() if key != "id"} for cell in bare]
        path = folder / "Copy of my work.ipynb"
        path.write_text(json.dumps({"cells": bare, "metadata": {}, "nbformat": 4, "nbformat_minor": 0}))
    assert upgrade(folder) == 0
    new = {cell.source: cell for cell in read(path).cells}
    for cell in old.cells:
        if cell.id in ("softmax_one_row", "row_sums", "my-note", "my-helper"):
            kept = new[cell.source.replace(".execution.running", "")]
            assert [kept.get(key) for key in ("outputs", "execution_count")] == [
                cell.get(key) for key in ("outputs", "execution_count")
            ]
    fresh = current_edition(ANSWERED.removesuffix(".ipynb"), "learner")
    replaced = {cell.id for cell in fresh.cells if cell.source not in new}
    assert replaced - {fresh.cells[1].id} == {"softmax_one_row", "row_sums"}


@pytest.mark.parametrize("name, edition", [(HANDOUT, "handout"), (DECK, "slides")])
def test_a_handout_and_a_deck_stay_what_they_are(folder, name, edition):
    upgrade(folder)
    fresh = current_edition(name.partition(".")[0], edition)
    assert read(folder / name).cells == fresh.cells
    assert fresh.metadata.softmax_lab.items() <= read(folder / name).metadata.softmax_lab.items()


def test_an_nbgrader_source_keeps_its_answers_and_its_points(tmp_path):
    course = shutil.copytree(TESTS / "released" / "nbgrader_course", tmp_path / "course")
    (path,) = course.glob("source/*/*.ipynb")

    def marked():
        return [(c.source, c.metadata.nbgrader) for c in read(path).cells if "nbgrader" in c.metadata]

    before = marked()
    assert upgrade(course) == 0
    assert marked() == before and "softmax_lab.lessons.naive_softmax" in path.read_text(encoding="utf-8")


def test_what_it_must_not_touch_is_named(folder, monkeypatch, capsys):
    old = (FROZEN / ANSWERED).read_text(encoding="utf-8")
    foreign = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import softmax_lab.inside")])
    files = {
        "later.ipynb": old.replace('"format": 1', '"format": 2'),
        "cut.ipynb": old[:500],
        "list.ipynb": "[]",
        "03_online_merge.ipynb": nbformat.writes(foreign),
        ".softmax_lab/answers/shares.py": "# softmax-lab answer, format 2\nimport softmax_lab.inside",
        "open.ipynb": old,
        "01_naive_softmax.old1.ipynb": old,
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    monkeypatch.setattr(upgrading, "is_open", lambda path: path.name == "open.ipynb")
    assert upgrade(folder) == 1
    said = capsys.readouterr().out
    assert {name: (folder / name).read_text(encoding="utf-8") for name in files} == files
    assert [name for name in files if str(folder / name) not in said] == ["01_naive_softmax.old1.ipynb"]
    assert (folder / ANSWERED).read_text(encoding="utf-8") != old


def test_without_a_backup_nothing_changes_and_start_goes_on(folder, capsys):
    (folder / upgrading.BACKUPS).write_text("a file in the folder's place")
    before = contents(folder)
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert before.items() <= contents(folder).items() and "Not upgraded" in capsys.readouterr().out


def test_start_and_slides_upgrade(tmp_path):
    for command in (["start"], ["slides", "00", "--folder"]):
        folder = thaw(tmp_path / command[0])
        assert main([*command, str(folder), "--no-launch"]) == 0
        assert texts(read(folder / DECK)) == texts(current_edition("00_start_here", "slides"))


def test_with_nothing_to_do_it_imports_nothing_slow(folder):
    main(["start", str(folder), "--no-launch"])
    script = (
        "import sys; from softmax_lab.cli import main; main(['upgrade', sys.argv[1]]);"
        "print({'torch', 'nbformat', 'jupyter_server'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [f"Nothing to upgrade in {folder}.", "set()"]


def test_the_next_release_needs_only_a_build(folder, tmp_path, monkeypatch):
    upgrade(folder)
    course = Course(tmp_path / "next")
    shutil.copytree(ROOT / "notebooks" / "source", course.notebooks / "source")
    released = shutil.copytree(history.FOLDER, course.root / history.FOLDER.relative_to(ROOT))
    (source,) = course.sources(["01"])
    source.write_text(source.read_text("utf-8") + "\n# %% [markdown]\n# A postscript.\n", encoding="utf-8")
    assert build.main(["01", "--no-execute", "--root", str(course.root)]) == 0
    monkeypatch.setattr(history, "FOLDER", released)
    monkeypatch.setattr(shipped, "CHECKOUT_LESSONS", course.notebooks)

    before = texts(read(folder / ANSWERED))
    assert upgrade(folder) == 0
    notebook = read(folder / ANSWERED)
    assert texts(notebook) == [*before, "A postscript."]
    notebook.cells.pop()
    nbformat.write(notebook, folder / ANSWERED)
    assert upgrade(folder) == 0
    assert texts(read(folder / ANSWERED)) == before


@pytest.mark.slow
def test_an_upgraded_notebook_gets_the_same_marks(folder, tmp_path):
    (tmp_path / "class").mkdir()
    shutil.copy(folder / ANSWERED, tmp_path / "class" / "before.ipynb")
    upgrade(folder)
    shutil.copy(folder / ANSWERED, tmp_path / "class" / "after.ipynb")
    assert grade(tmp_path / "class", "--exercise", "softmax_one_row") == 0
    marks = sheet(tmp_path)[1]
    assert marks["before"] == marks["after"] and marks["after"][0] == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", [ANSWERED, UNANSWERED, HANDOUT, DECK])
def test_a_half_answered_folder_runs_whole(folder, name):
    upgrade(folder)
    notebook = read(folder / name)
    home = f"import os; os.environ['SOFTMAX_LAB_HOME'] = {str(folder / '.softmax_lab')!r}"
    stored = "import softmax_lab; softmax_lab.load_answer('softmax_one_row');"
    notebook.cells[:0] = map(nbformat.v4.new_code_cell, [home, stored])
    executed = execute(notebook, allow_errors=True)

    assert "Using your answer" in shown_text(executed.cells[1])
    checks = {cell.id: shown_text(cell) for cell in executed.cells if cell.id.startswith("check-")}
    passed = {key.removeprefix("check-") for key, text in checks.items() if "✓" in text}
    assert passed == {ANSWERED: {"softmax_one_row", "row_sums"}, DECK: {"shares"}}.get(name, set())
    assert all("✓" in text or "not attempted" in text for text in checks.values())
    executed.cells = [cell for cell in executed.cells if cell.id not in checks]
    assert problems(executed) == []
