"""Brings one notebook up to date: a learner's, a handout, a solution or a deck."""

import json
import re
from pathlib import Path

from .fingerprints import Notebook, digest_of, text_of
from .history import LessonHistory, Release, known_lessons
from .imports import with_current_imports

NEWEST_FORMAT = 1  # of `softmax_lab` in the metadata of a notebook or a deck
_SOLUTIONS_OFF = re.compile(r"""^os.environ\[.SOFTMAX_LAB_SOLUTIONS.\] = .off""", re.MULTILINE)


class LeftAlone(Exception):
    """The message says why."""


class Foreign(LeftAlone):
    pass


def upgraded_notebook(path: Path, content: bytes) -> tuple[str, str] | None:
    """Its new text and what was done, or None if it is up to date."""
    notebook = _parse(content)
    history, base = _origin(path, notebook)
    done = []
    if base != history.latest(base.edition):
        done.append(f"has the new text, and keeps your own cells ({_renew(notebook, history, base)})")
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            old, cell["source"] = cell["source"], with_current_imports(cell["source"], history.lesson)
            if cell["source"] != old and not done:
                done.append("imports from the new places")
    if not done:
        return None
    for cell in notebook["cells"]:
        cell["source"] = cell["source"].splitlines(keepends=True)
    return json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n", done[0]


def _parse(content: bytes) -> Notebook:
    try:
        notebook = json.loads(content)
        about = notebook.setdefault("metadata", {}).get("softmax_lab", {})
        if notebook["nbformat"] > 4 or about.get("format", NEWEST_FORMAT) > NEWEST_FORMAT:
            raise LeftAlone("a later version wrote it")
        for cell in notebook["cells"]:
            cell.update(source=text_of(cell), cell_type=cell["cell_type"], metadata=cell.get("metadata", {}))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise LeftAlone("it is damaged, or not a version 4 notebook") from None
    return notebook


def _edition(path: Path, notebook: Notebook) -> str:
    """Never guessed from the answers: a learner's may be the same as the course's."""
    edition = notebook["metadata"].get("softmax_lab", {}).get("edition")
    if edition in ("solution", "slides"):
        return edition
    if path.name.endswith(".slides.ipynb"):
        return "slides"
    if any(_SOLUTIONS_OFF.search(cell["source"]) for cell in notebook["cells"]):
        return "handout"
    return "learner"


def _origin(path: Path, notebook: Notebook) -> tuple[LessonHistory, Release]:
    """The lesson and the release that it came from. The file may have lost its name and its metadata."""
    about, lessons = notebook["metadata"].get("softmax_lab", {}), known_lessons()
    held = set(map(digest_of, notebook["cells"]))
    named = about.get("lesson")
    for lesson in [named] if named in lessons else sorted(lessons, key=lambda each: each not in path.name):
        history = LessonHistory.read(lesson)
        base = history.closest(notebook, _edition(path, notebook))
        shared = len(held.intersection(base.digests)) if base else 0
        if base and (3 * shared >= len(base.digests) or (shared and lesson == named)):
            if "release" not in about:
                return history, base
            stamped = next((each for each in history.releases if each.name == about["release"]), None)
            if stamped is None:
                raise LeftAlone("a later version wrote it")
            return history, stamped
    raise Foreign("it is not one of the course's lessons")


def _renew(notebook: Notebook, history: LessonHistory, base: Release) -> int:
    from .editions import current_edition  # slow to import, and seldom needed
    from .merging import merge

    new = json.loads(json.dumps(current_edition(history.lesson, base.edition)))
    released = [history.cells[digest] for digest in base.digests]
    notebook["cells"], own = merge(notebook["cells"], released, new["cells"])
    notebook["nbformat_minor"] = max(notebook.get("nbformat_minor", 0), new["nbformat_minor"])
    latest = history.latest(base.edition)
    assert latest
    about = notebook["metadata"].setdefault("softmax_lab", {})
    about.update(new["metadata"]["softmax_lab"], release=latest.name)
    return own
