"""A three-way merge of cells: the user's notebook, the release that it came from, and the new release."""

import copy
import uuid
from dataclasses import dataclass

from ..lecture.deck import GOOD_BREAK
from .cell_names import CellNames, names_in
from .fingerprints import Cell, Fingerprint, digest_of, fingerprint, pair, slide_of

IMPORTS_NOTE = "# Your own cells use these names, which the lesson no longer imports."
OLD_CELL_NOTE = "# From an earlier version of this lesson. One of your own cells needs it."
_BEFORE, _AT, _AFTER = -1, 0, 1


@dataclass
class _Held:
    """A cell of the user's notebook."""

    cell: Cell
    names: CellNames
    origin: Fingerprint | None  # None if the user added it
    successor: int | None  # its index in the new release
    is_own: bool


def merge(mine: list[Cell], base: list[Fingerprint], new: list[Cell]) -> tuple[list[Cell], int]:
    """The merged cells, and how many of them are the user's own."""
    merger = _Merger(mine, base, new)
    return merger.cells(), sum(each.is_own for each in merger.held)


def _is_nbgraders(cell: Cell) -> bool:
    """nbgrader compares these with its database, or an instructor has given them a part in the marking."""
    metadata = cell["metadata"]
    return "nbgrader" in metadata and ("checksum" in metadata["nbgrader"] or "softmax_lab" not in metadata)


class _Merger:
    def __init__(self, mine: list[Cell], base: list[Fingerprint], new: list[Cell]) -> None:
        self.new, self.new_names = new, list(map(names_in, new))
        ids = {each.id for each in base}
        has_ids = 2 * sum(cell.get("id") in ids for cell in mine) > min(len(mine), len(base))
        origins = pair(list(map(fingerprint, mine)), base, guess=not has_ids)
        successors = pair(base, list(map(fingerprint, new)))
        self.deleted = {j for i, j in successors.items() if i not in origins.values()}
        self.held = []
        for index, cell in enumerate(mine):
            origin = base[origins[index]] if index in origins else None
            is_released = origin is not None and origin.digest == digest_of(cell)
            is_own = not is_released or _is_nbgraders(cell) or bool(cell.get("attachments"))
            self.held.append(
                _Held(cell, names_in(cell), origin, successors.get(origins.get(index, -1)), is_own)
            )
        self.by_successor = {each.successor: each for each in self.held if each.successor is not None}

    def cells(self) -> list[Cell]:
        places = self._places()
        placed = [((j, _AT, 0), cell) for j in range(len(self.new)) for cell in self._in_place_of(j)]
        for index, each in enumerate(self.held):
            if each.is_own and each.successor is None:
                placed.append(((*places[index], index), each.cell))
        for index, cell in self._still_needed().items():
            j, side = places[index]
            # An old cell goes above its successor, so that the new cells below get the new values.
            side = side or (_AFTER if cell["source"].startswith(IMPORTS_NOTE) else _BEFORE)
            placed.append(((j, side, index), cell))
        return _with_unique_ids([cell for _, cell in sorted(placed, key=lambda entry: entry[0])])

    def _in_place_of(self, j: int) -> list[Cell]:
        new, held = copy.deepcopy(self.new[j]), self.by_successor.get(j)
        if held is None:
            return [] if j in self.deleted else [new]
        if not held.is_own:
            return [_renewed(held, new)]
        own = {**held.cell, "id": new["id"]}  # so that the next upgrade knows it too
        return [new, own] if self._is_needed_too(j, held) else [own]

    def _is_needed_too(self, j: int, held: _Held) -> bool:
        """Whether the new form of an edited cell defines something more, which the cells below it use."""
        assert held.origin
        if held.origin.digest == digest_of(self.new[j]) or "# Exercise: " in self.new[j]["source"]:
            return False
        more = self.new_names[j].binds - held.names.binds
        return any(more & below.needs for below in self.new_names[j + 1 :])

    def _provider(self, index: int, name: str) -> int | None:
        return next((i for i in reversed(range(index)) if name in self.held[i].names.binds), None)

    def _places(self) -> list[tuple[int, int]]:
        """A cell without a successor follows the one above it. It stays below what it uses and above its users."""
        places: list[tuple[int, int]] = []
        for index, each in enumerate(self.held):
            if each.successor is not None:
                places.append((each.successor, _AT))
                continue
            providers = (self._provider(index, name) for name in each.names.needs)
            above = [*places[-1:], *(places[i] for i in providers if i is not None)]
            places.append((max((j for j, _ in above), default=-1), _AFTER))
        for index, each in reversed(list(enumerate(self.held))):
            for name in each.names.needs if each.is_own else ():
                i = self._provider(index, name)
                if i is not None and self.held[i].successor is None and places[i] > places[index]:
                    places[i] = (places[index][0], places[index][1] or _BEFORE)
        return places

    def _still_needed(self) -> dict[int, Cell]:
        """What the user's cells took from released cells, and the new release no longer defines there."""
        imports: dict[int, set[str]] = {}
        whole: set[int] = set()
        pending = [index for index, each in enumerate(self.held) if each.is_own]
        while pending:
            index = pending.pop()
            for name in self.held[index].names.needs:
                i = self._provider(index, name)
                if i is None or i in whole or self.held[i].is_own or self._is_still_defined(name, i, index):
                    continue
                if statement := self.held[i].names.imports.get(name):
                    imports.setdefault(i, set()).add(statement)
                elif "# Exercise: " not in self.held[i].cell["source"]:
                    whole.add(i)
                    pending.append(i)
        texts = {i: [IMPORTS_NOTE, *sorted(lines)] for i, lines in imports.items()}
        texts |= {i: [OLD_CELL_NOTE, self.held[i].cell["source"]] for i in whole}
        return {i: _part_of(self.held[i].cell, "\n".join(lines)) for i, lines in texts.items()}

    def _is_still_defined(self, name: str, provider: int, user: int) -> bool:
        successor = self.held[provider].successor
        if successor is not None:
            return name in self.new_names[successor].binds
        # The cell was dropped or split, so one of the new cells around it may have taken over.
        start = next((each.successor for each in self.held[provider::-1] if each.successor is not None), 0)
        end = next((each.successor for each in self.held[user::-1] if each.successor is not None), 0)
        return any(name in self.new_names[j].binds for j in range(start, end) if j not in self.by_successor)


def _renewed(held: _Held, new: Cell) -> Cell:
    """The new cell, with what the user or their tools had attached to the old one."""
    assert held.origin
    old, theirs = held.cell, dict(held.cell["metadata"])
    if slide_of(old) in ("", held.origin.slide):
        theirs.pop("slideshow", None)
    if "softmax_lab" in theirs and "nbgrader" not in theirs:  # nbgrader's source has its points elsewhere
        new["metadata"].pop("nbgrader", None)
    if "tags" in theirs:
        theirs["tags"] = list(dict.fromkeys([*theirs["tags"], *new["metadata"].get("tags", [])]))
    for ours in ("softmax_lab", GOOD_BREAK):
        theirs.pop(ours, None)
    new["metadata"].update(theirs)
    if new["cell_type"] == "code" and not new["outputs"]:
        new["execution_count"] = old.get("execution_count")  # the grader reads from these what a check saw
        if digest_of(old) == digest_of(new) or new["id"].startswith("check-"):
            new["outputs"] = old.get("outputs", [])
    return new


def _part_of(old: Cell, source: str) -> Cell:
    metadata, count = {"slideshow": {"slide_type": "skip"}}, old.get("execution_count")
    return dict(cell_type="code", metadata=metadata, source=source, outputs=[], execution_count=count)


def _with_unique_ids(cells: list[Cell]) -> list[Cell]:
    seen = {None}
    for cell in cells:
        if cell.get("id") in seen:
            cell["id"] = uuid.uuid4().hex[:8]
        seen.add(cell["id"])
    return cells
