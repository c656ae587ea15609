"""In a real browser, a key moves a slider of lesson 06, and the learner's own estimate follows."""

import re
from pathlib import Path

import nbformat
import pytest
import torch
from playwright.sync_api import expect

from lab_browser import run_all, serving, show_every_cell
from notebook_runs import answers_in
from places import TESTS
from softmax_lab import catalog
from softmax_lab.execution.answer_file import load_source
from softmax_lab.profiling.analysis import analyse
from softmax_lab.profiling.cards import model_for
from softmax_lab.tilelang_bridge import trace
from softmax_lab.timing.sweep import recorded_sweep

pytestmark = pytest.mark.slow

THREE_PASSES = answers_in(TESTS / "other_styles" / "05_a.py")["two_pass_kernel"]
CELLS = [
    f"import tilelang\nimport tilelang.language as T\n\n{THREE_PASSES}",
    "from softmax_lab.lessons.block_sizes import latency_explorer, sweep\n\n"
    "latency_explorer(sweep(tl_softmax), tl_softmax)",
]


def estimate_shown(kernel, block_n):
    """To the plot's two digits, at its first shape."""
    args, card = (
        (torch.empty(64, 4096, device="meta"), block_n, 256),
        model_for(recorded_sweep().provenance.card),
    )
    return float(f"{analyse(trace(kernel, *args), args, card, ask_compiler=False).time_us:.2g}")


def test_a_key_moves_a_slider_and_the_learners_own_estimate_changes(page, tmp_path):
    own = load_source(CELLS[0], tmp_path / "own.py", "tl_softmax")
    expected = {block_n: estimate_shown(own, block_n) for block_n in (16, 8)}
    assert expected[16] != expected[8] != estimate_shown(catalog.course_answer("two_pass_kernel"), 8)

    show_every_cell(tmp_path)
    with serving(tmp_path, "start", tmp_path / "lessons") as server:
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, Path(server["root_dir"], "own.ipynb"))
        page.goto(f"{server['url']}lab/workspaces/own/tree/own.ipynb?token={server['token']}")
        run_all(page)
        panel = page.locator(".widget-vbox", has=page.locator(".noUi-handle"))
        caption, picture = panel.locator("[aria-live=polite]"), panel.locator("img.widget-image")

        def expect_estimate(block_n):
            words = rf"Your kernel: about ([\d.]+) µs \(estimated .* with {block_n}×256 tiles"
            expect(caption).to_have_text(re.compile(words))
            assert float(re.match(words, caption.inner_text())[1]) == expected[block_n]

        expect_estimate(16)
        expect(panel).to_contain_text(re.compile("Estimat(ing|ed) your kernel"))
        address = picture.get_attribute("src")
        panel.locator(".noUi-handle").first.press("ArrowLeft")
        expect_estimate(8)
        expect(picture).not_to_have_attribute("src", address)
