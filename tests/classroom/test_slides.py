"""`softmax-lab slides` and `warm`: the deck, the instructor's copy, and a lecture in a real browser."""

import os
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from lab_browser import serving, slider_changes_picture
from slide_walk import faults, open_deck, slides, step, wait_until_ready
from softmax_lab.classroom.lecture import deck, rehearsal
from softmax_lab.classroom.lesson import Course
from softmax_lab.classroom.shipped import find_lesson
from softmax_lab.cli import main
from softmax_lab.commands import start
from softmax_lab.commands.slides import answered_lessons

COPY = "02_max_shift.slides.ipynb"


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def words_of(notebook):
    text = " ".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return deck.LINK_TO_FILE.sub(r"\1", text).split()


def write_copy(folder, *cells):
    metadata = deck.read(answered_lessons()[0]).metadata
    nbformat.write(new_notebook(cells=list(cells), metadata=metadata), folder / COPY)


@pytest.fixture
def launches(monkeypatch, tmp_path):
    commands = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(start, "_launch", lambda command: commands.append(command) or 0)
    return commands


@pytest.mark.parametrize("lesson", answered_lessons(), ids=lambda path: path.stem)
def test_a_deck_holds_the_whole_answered_lesson(lesson):
    answered = deck.read(lesson)
    made = deck.make_deck(answered)
    nbformat.validate(made)
    assert code_of(made) == code_of(answered)
    assert words_of(made) == words_of(answered)
    assert not any(cell.get("outputs") or "YOUR CODE HERE" in cell.source for cell in made.cells)
    assert {cell.metadata.slideshow.slide_type for cell in made.cells} <= {
        "slide",
        "fragment",
        "skip",
        "notes",
    }


@pytest.mark.parametrize(
    "whole", ["```\n{0}\n\n{0}\n```", "$$\n{0}\n\n{0}\n$$", "<details>\n\n{0}\n\n</details>"]
)
def test_long_prose_is_split_but_never_inside_code_a_formula_or_a_folded_answer(whole):
    long = "word " * 120
    block = whole.format(long)
    made = deck.make_deck(new_notebook(cells=[new_markdown_cell(f"{long}\n\n{block}\n\n{long}")]))
    assert len(made.cells) > 1
    assert any(block in cell.source for cell in made.cells)


@pytest.mark.parametrize(
    "name", ["2", "02", "max_shift", "02_max_shift", "02_max", "notebooks/02_max_shift.ipynb", COPY]
)
def test_a_lesson_goes_by_number_or_name(name):
    assert find_lesson(name, answered_lessons()).stem == "02_max_shift"


@pytest.mark.parametrize("command", ["slides", "warm"])
@pytest.mark.parametrize("name", ["99", "max", "02_naive_softmax", "", "."])
def test_an_unknown_lesson_is_refused_with_the_list(command, name, launches, capsys):
    assert main([command, name]) == 2
    assert f"There is no lesson {name}. There are: 00_start_here, " in capsys.readouterr().err
    assert os.listdir() == launches == []


def test_neither_a_learners_notebook_nor_an_instructors_edit_is_replaced(tmp_path, launches, capsys):
    (tmp_path / "02_max_shift.ipynb").write_text("my answers")
    assert main(["slides", "2", "--folder", ".", "--no-launch"]) == 0
    edited = deck.read(tmp_path / COPY)
    edited.cells[0].source = "# My own title"
    nbformat.write(edited, tmp_path / COPY)
    assert main(["slides", "2", "--folder", ".", "--no-launch"]) == 0
    assert "any edits that you saved" in capsys.readouterr().out

    edited.metadata.softmax_lab.origin = "an earlier version of the lesson"
    nbformat.write(edited, tmp_path / COPY)
    assert main(["slides", "2", "--folder", ".", "--no-launch"]) == 0
    assert "The lesson has changed since" in capsys.readouterr().out
    assert deck.read(tmp_path / COPY) == edited
    assert (tmp_path / "02_max_shift.ipynb").read_text() == "my answers"
    assert launches == []


def test_a_fresh_copy_can_be_told_from_the_one_that_was_deleted(tmp_path):
    lesson, names = find_lesson("2", answered_lessons()), set()
    for _ in range(2):
        deck.working_copy(lesson, tmp_path)
        names.add(deck.read(tmp_path / COPY).metadata.softmax_lab["copy"])
        (tmp_path / COPY).unlink()
    assert len(names) == 2


def test_a_damaged_copy_and_a_file_in_place_of_the_folder_are_named(tmp_path, launches, capsys):
    (tmp_path / COPY).write_text("{ half a notebook")
    assert main(["slides", "2", "--folder", "."]) == 2
    assert "Rename or delete it" in capsys.readouterr().err
    assert main(["slides", "2", "--folder", COPY]) == 2
    assert "it is a file, not a folder" in capsys.readouterr().err
    assert (tmp_path / COPY).read_text() == "{ half a notebook"


def test_options_reach_jupyterlab(launches):
    assert main(["slides", "2", "--folder", "talks", "--", "--port", "9000"]) == 0
    (command,) = launches
    assert command[-2:] == ["--port", "9000"]
    assert f"--LabApp.default_url=/lab/tree/{COPY}" in command


@pytest.mark.slow
def test_the_wheel_carries_the_decks_and_the_extension(tmp_path):
    root, site = Course().root, tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=root, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    extension = list((root / "helpers/softmax_lab/classroom/lecture/extensions").rglob("*.*"))
    assert extension and all((site / path.relative_to(root / "helpers")).exists() for path in extension)
    shipped = site / "softmax_lab/notebooks/solutions/02_max_shift.ipynb"
    shipped.write_bytes(shipped.read_bytes().replace(b"The max shift", b"From the wheel"))
    command = [sys.executable, "-m", "softmax_lab", "slides", "2", "--no-launch"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)}, check=True)
    assert "From the wheel" in deck.read(tmp_path / "softmax-lectures" / COPY).cells[0].source


@pytest.mark.slow
def test_warm_runs_the_instructors_copy_twice_and_names_what_is_slow(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(rehearsal, "PATIENCE_SECONDS", -1)
    tally = tmp_path / "tally"
    write_copy(
        tmp_path, new_code_cell(f"# a comment\nprint('ran', file=open({str(tally)!r}, 'a'), flush=True)")
    )
    before = (tmp_path / COPY).read_bytes()
    assert main(["warm", "2", "--folder", str(tmp_path)]) == 0
    assert tally.read_text().split() == ["ran", "ran"]
    assert " s  print('ran'" in capsys.readouterr().out
    assert (tmp_path / COPY).read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "source, cause", [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "DeadKernel")]
)
def test_warm_fails_on_a_broken_cell(tmp_path, capsys, source, cause):
    write_copy(tmp_path, new_code_cell(source))
    assert main(["warm", "2", "--folder", str(tmp_path)]) == 1
    assert cause in capsys.readouterr().out


@pytest.mark.slow
def test_a_lecture_on_lesson_02(tmp_path, monkeypatch, page):
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path / "my progress"))
    with serving(tmp_path, "slides", "2", "--folder", tmp_path / "my talks") as server:
        assert server["hostname"] in ("localhost", "127.0.0.1")
        with pytest.raises(urllib.error.HTTPError, match="403"):
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{server['url']}api/contents")
        open_deck(page, server)
        expect(page.locator("body")).to_have_attribute("data-jp-deck-mode", "presenting")
        expect(page.locator(".jp-deck-mod-onscreen h1")).to_contain_text("The max shift")
        expect(page.locator(".Toastify__toast")).to_have_count(0)

        found, moved = [], 0
        for _ in slides(page):
            found += faults(page)
            for panel in page.locator(".jp-deck-mod-onscreen .widget-vbox:has(.noUi-handle)").all():
                assert slider_changes_picture(panel)
                moved += 1
        assert found == [] and moved

        while not page.locator(".jp-CodeCell.jp-mod-active").count():
            step(page, "Shift+Space")
        cell = page.locator(".jp-CodeCell.jp-mod-active")
        cell.locator(".cm-content").click()
        page.keyboard.press("Control+a")
        page.keyboard.type("stable_softmax(torch.full((1, 4), 1000.0))")
        page.keyboard.press("Control+Enter")
        expect(cell.locator(".jp-OutputArea")).to_contain_text("0.2500, 0.2500, 0.2500, 0.2500")

    assert list((tmp_path / "my talks").rglob("answers/stable_softmax.py"))
    assert not (tmp_path / "my progress").exists()
    assert not list(Path(tmp_path, "config").rglob("*.jupyterlab-settings")), (
        "other sessions would present too"
    )


@pytest.mark.slow
def test_tall_content_is_broken_into_slides_and_what_cannot_fit_is_found(tmp_path, page):
    def printing(lines):
        return new_code_cell(
            f"print(*range({lines}), sep='\\n')", metadata={"slideshow": {"slide_type": "fragment"}}
        )

    title = new_markdown_cell("# Title", metadata={"slideshow": {"slide_type": "slide"}})
    write_copy(tmp_path, title, printing(20), printing(20), printing(34), printing(90))
    with serving(tmp_path, "slides", "2", "--folder", tmp_path) as server:
        open_deck(page, server)
        assert [bool(faults(page)) for _ in slides(page)] == [False, False, False, True]
        page.set_viewport_size({"width": 1920, "height": 1080})
        page.reload()
        wait_until_ready(page)
        expect(page.locator("#deck-status")).to_contain_text("/ 4")
