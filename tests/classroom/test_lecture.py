"""A lecture as it is given: key by key, with a clicker, a mouse, slips of the hand, a reload and a restart."""

import json
import string

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from lab_browser import PATIENCE_SECONDS, eventually, serving, wait_until_saved
from slide_walk import ACTIVE, open_deck, step, wait_until_ready
from softmax_lab.classroom.lecture import deck
from softmax_lab.classroom.shipped import find_lesson
from softmax_lab.commands.slides import answered_lessons

pytestmark = pytest.mark.slow

COPY = "02_max_shift.slides.ipynb"
SLIDER = """from ipywidgets import Dropdown, IntSlider, VBox
slider = IntSlider(50, layout={"width": "400px"})
VBox([slider, Dropdown(options=["a", "b"])])"""
TALK = [
    ("slide", new_markdown_cell, "# Title"),
    ("skip", new_code_cell, "import math"),
    ("fragment", new_markdown_cell, "A first point"),
    ("slide", new_markdown_cell, "## Code"),
    ("fragment", new_code_cell, "6 * 7"),
    ("fragment", new_markdown_cell, "A remark"),
    ("slide", new_code_cell, SLIDER),
    ("fragment", new_markdown_cell, "What the slider shows"),
    ("slide", new_markdown_cell, "## The end"),
]
CODE, REMARK, WIDGET, CAPTION, END = 4, 5, 6, 7, 8
STRAY_KEYS = [
    *(key for key in string.ascii_lowercase + string.digits for _ in range(2)),  # dd, ii and 00 go in pairs
    *(f"Shift+{key}" for key in [*"ABBJKLMORZ", "ArrowUp", "ArrowDown", "Home", "End"]),
    *(f"Control+{key}" for key in [*"abjvxz", "Backspace"]),
    *(f"Control+Shift+{key}" for key in [*"CDLMQ", "Minus", "ArrowUp", "ArrowDown", "ArrowLeft"]),
    *("Alt+w", "Delete", "Backspace", "Tab", "x", "Escape", "Escape"),
]
CELLS = """() => jupyterapp.shell.currentWidget.content.widgets.map(
  cell => [cell.model.type, cell.model.sharedModel.getSource(), cell.rendered ?? true])"""


def lecture(folder):
    (folder / "config").mkdir(exist_ok=True)
    exposed = {"LabApp": {"expose_app_in_browser": True}}  # for CELLS
    (folder / "config/jupyter_lab_config.json").write_text(json.dumps(exposed))
    return serving(folder, "slides", "2", "--folder", folder)


def write_talk(folder):
    """With a deck's metadata as version 0.1.0 wrote it."""
    cells = [new(source, metadata={"slideshow": {"slide_type": kind}}) for kind, new, source in TALK]
    about = {"format": 1, "edition": "slides", "origin": "0123456789abcdef"}
    metadata = {**deck.read(answered_lessons()[0]).metadata, "softmax_lab": about}
    nbformat.write(new_notebook(cells=cells, metadata=metadata), folder / COPY)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def cell(page, index):
    return page.locator(f".jp-Cell[data-windowed-list-index='{index}']")


def place(page):
    return int(page.evaluate(ACTIVE))


def go_to(page, index):
    press(page, "Escape", "Home")
    while place(page) < index:
        step(page)


def a_clicker_turns_the_slides(page):
    visited = []
    for key in ["PageUp", *["PageDown"] * 8, "PageUp", "ArrowLeft", "Space", "Home", "End"]:
        press(page, key)
        visited.append(place(page))
    assert visited == [0, 2, 3, 4, 5, 6, 7, 8, 8, 7, 6, 7, 0, 8]

    go_to(page, CODE)
    for blanking, restoring in [("b", "b"), (".", "."), ("b", "Escape"), (".", "PageDown")]:
        press(page, blanking)
        expect(page.locator("#deck-blank")).to_be_in_viewport(ratio=1)
        press(page, restoring)
        expect(page.locator("#deck-blank")).to_be_hidden()
    press(page, "F5", "Escape", "Shift+F5", "Escape")
    page.wait_for_function("document.fullscreenElement")
    assert place(page) == CODE
    page.evaluate("document.exitFullscreen()")


def stray_keys_and_clicks_do_nothing(page):
    before = page.evaluate(CELLS)
    for index in (CODE, REMARK, WIDGET):
        go_to(page, index)
        press(page, *STRAY_KEYS)
        assert place(page) == index
    go_to(page, REMARK)
    press(page, "Enter", "x")
    cell(page, REMARK).dblclick()
    press(page, "x")
    cell(page, REMARK).click(button="right")
    cell(page, 3).click()
    # Along the bottom and the sides lie JupyterLab's toolbar and side bars, unseen.
    for x, y in [*((x, 706) for x in range(10, 300, 24)), (14, 20), (14, 70), (1266, 20), (640, 20)]:
        page.mouse.click(x, y)
        press(page, "a")
    expect(cell(page, REMARK)).to_be_visible()
    assert page.locator(".lm-Menu, .jp-Dialog, .jp-FileBrowser:visible").count() == 0
    press(page, "PageDown")
    assert place(page) == WIDGET
    assert page.evaluate(CELLS) == before


def the_clicker_works_after_a_widget(page):
    go_to(page, CAPTION)
    handle, readout = page.locator(".noUi-handle"), page.locator(".widget-readout")
    handle.drag_to(page.locator(".noUi-base"), target_position={"x": 1, "y": 1})
    expect(readout).not_to_have_text("50")
    value = int(readout.inner_text())
    handle.focus()
    press(page, "ArrowRight", "d", "d", "x")
    expect(readout).to_have_text(str(value + 1))
    expect(cell(page, CAPTION)).to_be_visible()
    press(page, "PageDown")
    assert place(page) == END

    press(page, "PageUp", "Tab", "Tab")
    menu = cell(page, WIDGET).locator("select")
    expect(menu).to_be_focused()
    press(page, "b", "b", "PageDown")
    assert place(page) == END
    expect(menu).to_have_value("a")


def typing_stays_in_the_editor(page, path):
    go_to(page, CODE)
    editor = cell(page, CODE).locator(".cm-content")
    press(page, "Control+s")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    press(page, "Enter", "Control+a")
    page.keyboard.type("add = max(1, 2)")
    wait_until_saved(page, path, "add = max(1, 2)")
    page.wait_for_function("!jupyterapp.shell.currentWidget.model.dirty")
    press(page, "ArrowDown", "ArrowDown", "ArrowUp", "ArrowUp", "ArrowUp", "End", "ArrowLeft")
    press(page, "Control+Shift+Minus", "End", "Enter")
    page.keyboard.type("add * 50.5")
    expect(editor).to_be_focused()
    press(page, "Alt+Enter")
    expect(cell(page, CODE).locator(".jp-OutputArea-output")).to_have_text("101.0")

    for leaving, arrival in [("PageDown", WIDGET), ("Escape", CODE), ("F5", CODE)]:
        go_to(page, REMARK)
        editor.click()
        press(page, leaving, "x")
        assert place(page) == arrival
    page.wait_for_function("document.fullscreenElement")
    page.evaluate("document.exitFullscreen()")


def the_notebook_is_a_key_away(page):
    go_to(page, REMARK)
    press(page, "Shift+Escape")
    expect(page.locator("#deck-status")).to_be_hidden()
    expect(page.locator(".jp-NotebookPanel-toolbar")).to_be_visible()
    press(page, "F5")
    expect(page.locator("#deck-status")).to_be_visible()
    expect(cell(page, 0)).to_be_hidden()
    page.wait_for_function("document.fullscreenElement")
    page.evaluate("document.exitFullscreen()")
    assert place(page) == REMARK


def a_reload_keeps_the_place_and_the_edit(page, path):
    go_to(page, REMARK)
    number = page.locator("#deck-status").inner_text()
    page.route("**/api/contents/*.ipynb*", lambda _: None)  # no save gets through before the reload
    cell(page, CODE).locator(".cm-content").click()
    press(page, "Control+End")
    page.keyboard.type(" + 1")
    page.goto("about:blank")
    page.unroute_all()
    assert "50.5 + 1" not in path.read_text()
    page.go_back()
    wait_until_ready(page)
    assert (page.locator("#deck-status").inner_text(), place(page)) == (number, CODE)
    expect(cell(page, CODE).locator(".jp-OutputArea-output")).to_have_text("102.0")
    expect(cell(page, REMARK)).to_be_visible()
    wait_until_saved(page, path, "50.5 + 1")


def test_a_lecture_key_by_key(tmp_path, page):
    write_talk(tmp_path)
    widget = deck.read(tmp_path / COPY).cells[WIDGET].id
    interruptions = []
    page.on("dialog", lambda dialog: (interruptions.append(dialog.type), dialog.accept()))
    with lecture(tmp_path) as server:
        open_deck(page, server)
        a_clicker_turns_the_slides(page)
        stray_keys_and_clicks_do_nothing(page)
        the_clicker_works_after_a_widget(page)
        typing_stays_in_the_editor(page, tmp_path / COPY)
        the_notebook_is_a_key_away(page)
        a_reload_keeps_the_place_and_the_edit(page, tmp_path / COPY)
        with page.expect_response(lambda r: "deck-place" in r.url and widget in (r.request.post_data or "")):
            press(page, "PageDown")
        page.goto("about:blank")
    assert interruptions == []

    tomorrow = page.context.browser.new_page(viewport=page.viewport_size)  # left open for a failure's report
    tomorrow.set_default_timeout(PATIENCE_SECONDS * 1000)
    with lecture(tmp_path) as server:
        open_deck(tomorrow, server)
        assert place(tomorrow) == WIDGET
        expect(tomorrow.locator(".widget-readout")).to_have_text("50")
        press(tomorrow, "PageUp")
        expect(cell(tomorrow, CODE).locator(".jp-OutputArea-output")).to_have_text("102.0")
    expected = [source for _, _, source in TALK]
    expected[CODE] = "add = max(1, 2)\nadd * 50.5 + 1"
    assert [saved.source for saved in deck.read(tmp_path / COPY).cells] == expected


def write_kernels(folder):
    """Lesson 05's first kernel and lesson 14's last, each with its check and the cells that it needs."""
    cells = []
    for number, exercise in [("05", "row_lse_kernel"), ("14", "flash_kernel")]:
        made = deck.make_deck(deck.read(find_lesson(number, answered_lessons())))
        wanted = (f"# Exercise: {exercise}", f'check("{exercise}"', "import ", "BY_ROWS =")
        cells += [made.cells[0], *(each for each in made.cells if each.source.startswith(wanted))]
    for number, each in enumerate(cells):
        each.id = f"cell-{number}"
    nbformat.write(new_notebook(cells=cells, metadata=made.metadata), folder / COPY)
    return [index for index, each in enumerate(cells) if each.source.startswith("# Exercise")]


def retype(page, line, old, new):
    """Replaces the end of a line of the active cell."""
    editor = page.locator(".jp-Cell.jp-mod-active .cm-scroller")
    wanted = editor.locator(".cm-line", has_text=line)

    def scroll_on():
        """An editor draws only the lines near those that show, and how many varies from run to run."""
        if not wanted.count():
            editor.evaluate("box => box.scrollBy(0, box.clientHeight / 4)")
        return wanted.count()

    eventually(page, scroll_on, f"the active cell has no line with {line!r}")
    wanted.click()
    expect(editor.locator(".cm-content")).to_be_focused()
    press(page, "End", *["Backspace"] * len(old))
    page.keyboard.type(new)


def expect_on_screen(page, index, text):
    output = cell(page, index).locator(".jp-OutputArea")
    expect(page.locator("#deck-status")).not_to_have_attribute("data-busy", "true")
    expect(output).to_contain_text(text, use_inner_text=True)  # a traceback is drawn over several frames
    expect(output).to_be_visible()
    expect(output).to_be_in_viewport(ratio=0.99)


def test_the_report_of_a_mistake_in_a_tall_kernel_is_on_the_screen(tmp_path, page):
    row_lse, flash = write_kernels(tmp_path)
    with lecture(tmp_path) as server:
        open_deck(page, server)
        status = page.locator("#deck-status")

        go_to(page, row_lse)
        retype(page, "if_then_else", "-T.infinity(T.float32))", "0.0)")
        press(page, "Shift+Enter", "Shift+Enter")
        expect_on_screen(page, row_lse + 1, "Columns past the end of the row were counted as 0.")
        number = status.inner_text()
        page.reload()
        wait_until_ready(page)
        assert status.inner_text() == number
        expect_on_screen(page, row_lse + 1, "✗ row_lse_kernel")

        # Only the check is run, and it must not speak of the kernel as it was before the edit.
        press(page, "PageUp")
        retype(page, "if_then_else", "0.0)", "-T.infinity(T.float32))")
        press(page, "PageDown", "Shift+Enter")
        expect_on_screen(page, row_lse + 1, "✓ row_lse_kernel")
        press(page, "Shift+Enter")
        assert place(page) == row_lse + 2

        go_to(page, flash)
        number = status.inner_text()
        retype(page, "o[i, d] / s[i]", " s[i]", "")
        press(page, "Shift+Enter")
        expect_on_screen(page, flash, "SyntaxError")
        assert cell(page, flash + 1).locator(".jp-OutputArea-child").count() == 0
        retype(page, "o[i, d] = o[i, d] /", "", " 2")
        press(page, "Control+Enter", "PageDown")
        assert status.inner_text() != number, "this check lies on the next slide"
        expect_on_screen(page, flash + 1, "✗ flash_kernel")
