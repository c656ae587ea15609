"""A real browser against the JupyterLab that `softmax-lab start` opens."""

import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from lab_browser import run_all, serving, show_every_cell, slider_changes_picture
from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.classroom.notebooks import as_text, solution_notebook

pytestmark = pytest.mark.slow


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("SOFTMAX_LAB_HOME")  # as for a learner, progress lies beside the notebooks
    show_every_cell(tmp_path)
    with serving(tmp_path, "start", tmp_path / "my lessons") as description:
        yield description


def test_the_server_is_on_loopback_and_wants_its_token(server):
    assert server["hostname"] in ("localhost", "127.0.0.1")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(f"{server['url']}api/contents")


def test_it_opens_on_lesson_00_where_run_all_gets_to_the_end(server, page):
    lesson = read_lesson(Course().sources(["00"])[0])
    page.goto(f"{server['url']}?token={server['token']}")
    expect(page.locator(".lm-TabBar-tab.jp-mod-current")).to_contain_text(lesson.name)
    run_all(page)
    assert page.locator("body").get_attribute("data-jp-deck-mode") is None
    last_number = sum(cell.kind == "code" for cell in lesson.cells)
    expect(page.locator(".jp-CodeCell .jp-InputPrompt").last).to_have_text(f"[{last_number}]:")
    expect(page.locator(".jp-OutputArea", has_text="○ shares: not attempted").first).to_be_attached()
    expect(page.locator(".jp-OutputArea", has_text="0 passed, ✗ 0 tried")).to_have_count(1)


def test_moving_a_slider_in_lesson_02_changes_the_picture(server, page):
    answered = solution_notebook(read_lesson(Course().sources(["02"])[0]))
    Path(server["root_dir"], "answered.ipynb").write_text(as_text(answered), encoding="utf-8")
    page.goto(f"{server['url']}lab/workspaces/slider/tree/answered.ipynb?token={server['token']}")
    run_all(page)
    last_number = sum(cell.cell_type == "code" for cell in answered.cells)
    expect(page.locator(".jp-CodeCell .jp-InputPrompt").last).to_have_text(f"[{last_number}]:")

    assert slider_changes_picture(page.locator(".widget-vbox", has=page.locator(".noUi-handle")).first)
