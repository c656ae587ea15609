"""Two days of lesson 03 in a real browser, key by key, with JupyterLab stopped in between."""

import pytest
from playwright.sync_api import expect

from lab_browser import (
    eventually,
    run_all,
    serving,
    show_every_cell,
    slider_changes_picture,
    wait_for_kernel,
    wait_until_saved,
)
from softmax_lab.cli import main

pytestmark = pytest.mark.slow

LESSON = "03_online_merge.ipynb"
MERGE = (
    "larger = lambda a, b: torch.where(a > b, a, b)",
    "def merge_stats(a, s, b, t):",
    "m = larger(a, b)",
    "return m, s * (a - m).exp() + t * (b - m).exp()",
)


def cell(page, text):
    return page.locator(".jp-CodeCell", has=page.locator(".cm-content", has_text=text)).first


def open_editor(page, exercise):
    editor = cell(page, f"# Exercise: {exercise}").locator(".cm-content")
    editor.click()
    expect(editor).to_be_focused()


def retype(page, exercise, *lines):
    """Leaves the cursor in the exercise's cell. The editor indents after a colon, as it does for a person."""
    open_editor(page, exercise)
    page.keyboard.press("Control+a")
    page.keyboard.type("\n".join([f"# Exercise: {exercise}", *lines]))


def run_with_its_check(page, exercise):
    check = cell(page, f'check("{exercise}"')
    page.keyboard.press("Shift+Enter")
    expect(check).to_be_focused()  # JupyterLab moves the focus a moment after the key
    page.keyboard.press("Shift+Enter")
    expect(check).not_to_be_focused()
    expect(page.locator(".jp-Cell.jp-mod-active")).to_be_focused()
    return check.locator(".jp-OutputArea")


def settle(page):
    expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0)


def open_lesson(page, server):
    page.goto(f"{server['url']}lab/tree/{LESSON}?token={server['token']}")
    wait_for_kernel(page)


def first_day(page, notebook):
    run_all(page)
    expect(cell(page, 'check("weights_from_lse2"')).to_contain_text("not attempted")
    settle(page)

    retype(
        page, "merge_stats", "def merge_stats(*pairs):", 'open("looping", "w").close()', "while True: pass"
    )
    report = run_with_its_check(page, "merge_stats")
    expect(cell(page, 'check("merge_stats"').locator(".jp-InputPrompt")).to_contain_text("*")
    eventually(page, notebook.with_name("looping").exists, "the check never called the answer")
    page.keyboard.press("Escape")
    page.keyboard.type("ii")
    expect(report).to_have_text(
        "Stopped. Your variables are as they were; run the cell again when you are ready."
    )

    retype(page, "merge_stats", *MERGE)
    expect(run_with_its_check(page, "merge_stats")).to_contain_text("✓ merge_stats")
    retype(page, "three_pass_softmax", "def three_pass_softmax(x, BLOCK_M):", "return x")
    expect(run_with_its_check(page, "three_pass_softmax")).to_contain_text("✗ three_pass_softmax")
    settle(page)
    page.keyboard.press("Control+s")
    assert "widget-view" in wait_until_saved(page, notebook, "✗ three_pass_softmax")


def second_day(page, tmp_path):
    stepper, banner = cell(page, "merge_stepper(merge)"), page.locator(".softmax-lab-catch-up")
    expect(stepper).to_contain_text("Run this cell again to use its controls")
    expect(stepper.locator("img")).to_be_visible()
    expect(page.locator(".jp-Notebook")).not_to_contain_text("Error displaying widget")
    expect(banner).to_contain_text("Your work is here")
    stepper.scroll_into_view_if_needed()
    page.screenshot(path=tmp_path / "reopened.png")

    banner.get_by_role("button", name="Close").click()
    retype(page, "merge_lse", "def merge_lse(a, b):", "return a.maximum(b) + (-(a - b).abs()).exp().log1p()")
    report = run_with_its_check(page, "merge_lse")
    expect(report).to_contain_text("NameError")
    expect(banner).to_contain_text("earlier cells have not run")
    open_editor(page, "merge_lse")
    banner.get_by_role("button", name="Run All Above Selected Cell").click()
    expect(stepper).to_contain_text("Using your answer to merge_stats")  # past yesterday's wrong answer
    expect(banner).to_have_count(0)
    settle(page)
    open_editor(page, "merge_lse")
    expect(run_with_its_check(page, "merge_lse")).to_contain_text("✓ merge_lse")
    assert slider_changes_picture(stepper.locator(".widget-vbox"))


def reset_while_open(page, notebook, capsys):
    retype(page, "weights_from_lse2", "# not saved yet")
    assert main(["reset", "03", str(notebook.parent)]) == 2
    assert "Save it, close its tab" in capsys.readouterr().err
    page.keyboard.press("Control+s")
    wait_until_saved(page, notebook, "# not saved yet")
    tab = page.locator(".lm-DockPanel-tabBar .lm-TabBar-tab", has_text=LESSON)
    expect(tab.and_(page.locator(".jp-mod-dirty"))).to_have_count(0)
    tab.locator(".lm-TabBar-tabCloseIcon").click()
    eventually(page, lambda: main(["reset", "03", str(notebook.parent)]) == 0, "the notebook stayed open")
    assert "# not saved yet" in notebook.with_suffix(".old1.ipynb").read_text(encoding="utf-8")
    assert "# not saved yet" not in notebook.read_text(encoding="utf-8")


def test_a_learner_stops_and_goes_on_the_next_day(page, tmp_path, monkeypatch, capsys):
    notebook = tmp_path / "course" / LESSON
    monkeypatch.delenv("SOFTMAX_LAB_HOME")
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "runtime"))
    show_every_cell(tmp_path)
    with serving(tmp_path, "start", notebook.parent) as server:
        open_lesson(page, server)
        first_day(page, notebook)
        page.goto("about:blank")
    with serving(tmp_path, "start", notebook.parent) as server:
        open_lesson(page, server)
        second_day(page, tmp_path)
        reset_while_open(page, notebook, capsys)
