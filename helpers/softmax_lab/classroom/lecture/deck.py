"""Turns an answered lesson into a deck. Where a slide grows too tall, the browser breaks it: see fitting.js."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbformat import NotebookNode

FORMAT_VERSION = 1
SUFFIX = ".slides.ipynb"  # no learner's notebook ends so, and deck.js presents only those that do
PROSE_CHARACTERS = 520  # about a third of a slide
LINK_TO_FILE = re.compile(r"(?<!!)\[([^\]]+)\]\((?![a-z]+:|#)[^)\s]+\)")
# jupyterlab-slideshow shows nothing for "-". As a fragment, no result appears before its prediction.
# A subslide marks a good place for a break, should the slide need one.
CONTINUING = ("-", "subslide")
GOOD_BREAK = "softmax_lab_good_break"


class DeckError(Exception):
    """The message is for the instructor."""


def read(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (OSError, ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        raise DeckError(f"Cannot read {path} as a notebook: {error}") from None


def make_deck(answered: NotebookNode) -> NotebookNode:
    """Without outputs: the deck runs when it opens, on the instructor's own machine."""
    cells: list[NotebookNode] = []
    for cell in answered.cells:
        marked = cell.metadata.get("slideshow", {}).get("slide_type", "-") if cells else "slide"
        kind = "skip" if _is_preamble(cell) else "fragment" if marked in CONTINUING else marked
        metadata = _shown_as(kind, tags=cell.metadata.get("tags", []))
        if marked == "subslide":
            metadata[GOOD_BREAK] = True
        if cell.cell_type == "code":
            cells.append(nbformat.v4.new_code_cell(cell.source, id=cell.id, metadata=metadata))
            continue
        for number, text in enumerate(_passages(LINK_TO_FILE.sub(r"\1", cell.source))):
            cells.append(nbformat.v4.new_markdown_cell(text, id=f"{cell.id}-part{number}", metadata=metadata))
            metadata = _shown_as("fragment" if kind == "slide" else kind)
    origin = hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()[:16]
    about = {"format": FORMAT_VERSION, "edition": "slides", "origin": origin}
    metadata = nbformat.from_dict({**answered.metadata, "softmax_lab": about})
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def copy_path(lesson: Path, folder: Path) -> Path:
    return folder / f"{lesson.stem}{SUFFIX}"


def working_copy(lesson: Path, folder: Path) -> str:
    """Makes the instructor's copy unless there is one, and says what was done."""
    deck, path = make_deck(read(lesson)), copy_path(lesson, folder)
    if path.exists():
        try:
            origin = read(path).metadata.get("softmax_lab", {}).get("origin")
        except DeckError as error:
            raise DeckError(f"{error}\nRename or delete it to get a fresh copy.") from None
        if origin == deck.metadata.softmax_lab.origin:
            return f"Presenting {path}, with any edits that you saved."
        return (
            f"Presenting {path}. The lesson has changed since: rename or delete that copy to get the new one."
        )
    # The browser files the place and unsaved edits under this, so a fresh copy inherits neither.
    deck.metadata.softmax_lab["copy"] = uuid.uuid4().hex
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        nbformat.write(deck, file)
    return f"Presenting {path}, a new copy that is yours to edit."


def _shown_as(kind: str, **more: object) -> NotebookNode:
    return nbformat.from_dict({"slideshow": {"slide_type": kind}, **more})


def _is_preamble(cell: NotebookNode) -> bool:
    """Imports and constants: they run, but make a dull slide."""
    is_setup = cell.metadata.get("softmax_lab", {}).get("setup", False)
    imports, defines = (
        re.search(f"^{start} ", cell.source, re.M) for start in ("(import|from)", "(def|class)")
    )
    return bool(is_setup and imports and not defines)


def _passages(text: str) -> Iterator[str]:
    """Long prose in pieces, since a slide can only end between two cells."""
    passage = ""
    for paragraph in _paragraphs(text):
        last = passage.rpartition("\n\n")[2]
        leads_on = last.startswith("#") or last.endswith(":") or paragraph.startswith(("$$", "<details", " "))
        if passage and not leads_on and len(passage + paragraph) > PROSE_CHARACTERS:
            yield passage
            passage = ""
        passage += f"\n\n{paragraph}" if passage else paragraph
    yield passage


def _paragraphs(text: str) -> Iterator[str]:
    """A blank line inside code, a formula or a folded answer ends no paragraph."""
    held: list[str] = []
    for piece in text.split("\n\n"):
        held.append(piece)
        joined = "\n\n".join(held)
        is_open = joined.count("```") % 2 or joined.count("$$") % 2
        if not is_open and joined.count("<details") == joined.count("</details>"):
            yield joined
            held = []
    if held:
        yield "\n\n".join(held)
