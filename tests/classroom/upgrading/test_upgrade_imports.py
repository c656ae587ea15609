"""Code that names the modules of earlier releases."""

import ast
import pkgutil

import pytest

from grading_runs import RIGHT, doing, outcome_of_each
from places import TESTS
from softmax_lab.classroom.upgrading.imports import moves, with_current_imports


@pytest.mark.parametrize("kind", ["modules", "names"])
def test_every_target_exists(kind):
    missing = []
    for target in moves()[kind].values():
        try:
            pkgutil.resolve_name(target if kind == "modules" else ":".join(target.rsplit(".", 1)))
        except (ImportError, AttributeError):
            missing.append(target)
    assert missing == [], "these have moved again: change them in upgrading/moved.json"


def test_every_import_of_the_released_lessons_binds_its_names():
    for line in (TESTS / "released" / "imports.txt").read_text().splitlines():
        new, names = with_current_imports(line), {}
        exec(new, names)
        assert {alias.name for alias in ast.parse(line).body[0].names} <= names.keys()
        assert with_current_imports(new) == new


@pytest.mark.parametrize(
    "old, new",
    [
        (
            "%time 1\nif x:\n  from softmax_lab.figures.loss import (\n draw_tracks,  # (mine)\n)\nbroken(",
            "%time 1\nif x:\n  # (mine)\n"
            "  from softmax_lab.lessons.cross_entropy import draw_running_pairs as draw_tracks\nbroken(",
        ),
        (
            "a = 1; from softmax_lab.tutor import hint as h  # b",
            "a = 1; from softmax_lab import hint as h  # b",
        ),
        ("from softmax_lab import inside", "from softmax_lab import kernel_views as inside"),
        ("from softmax_lab.inside import *", "from softmax_lab.kernel_views import *"),
        (
            "import softmax_lab.inside\nsoftmax_lab.inside.stages(k)",
            "import softmax_lab.kernel_views\nsoftmax_lab.kernel_views.stages(k)",
        ),
    ],
)
def test_each_form_of_import(old, new):
    assert with_current_imports(old) == new


@pytest.mark.parametrize(
    "source",
    [
        "from softmax_lab import (check,\n    hint)",
        "from softmax_lab.timing.sweep import sweep",
        "from softmax_lab.kernels.dispatch import precompile",
        "from softmax_lab.tutor import answer_store",
        "import softmax_lab.tutor.checks, my_softmax_lab.inside",
    ],
)
def test_what_has_not_moved_stays_as_it_is(source):
    assert with_current_imports(source) == source


def test_a_lesson_imports_from_its_own_module():
    new = with_current_imports("from softmax_lab.data import gpt2_logits", "12_cross_entropy")
    assert new == "from softmax_lab.lessons.cross_entropy import gpt2_logits"


@pytest.mark.slow
def test_answers_that_need_an_old_module_still_grade(tmp_path):
    old = "from softmax_lab.loops.cache_model import CACHE_LINES, lines_loaded"
    answers = {
        "above": f"{old}\n{doing('assert CACHE_LINES')}",
        "dotted": f"import softmax_lab.loops.cache_model\n{doing('softmax_lab.loops.cache_model.CACHE_LINES')}",
        "inside": doing(old),
        "today": RIGHT,
    }
    outcomes = outcome_of_each(tmp_path, answers)
    assert outcomes == dict.fromkeys(answers, "passed")
