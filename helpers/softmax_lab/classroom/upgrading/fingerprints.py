"""Knows a cell again without its text: exactly by a hash, and roughly by its words."""

import hashlib
import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Cell = dict[str, Any]  # as in a notebook's JSON
Notebook = dict[str, Any]

_WORD_BITS = 256
_SURELY_ALIKE, _ALIKE = 0.6, 0.35  # shares of their words that two cells have in common
_EXERCISE = re.compile(r"^# Exercise: (\w+)\s*$", re.MULTILINE)
_CHECK = re.compile(r'^(?:# *)?hint\("(\w+)"\).*^check\(\s*"\1"', re.MULTILINE | re.DOTALL)


class Fingerprint(NamedTuple):
    digest: str
    kind: str
    id: str
    slide: str
    words: str  # in hexadecimal; each word sets one bit


def text_of(cell: Cell) -> str:
    return "".join(cell["source"])


def digest_of(cell: Cell) -> str:
    """Editors change line ends, and add or drop the last one."""
    text = text_of(cell).replace("\r\n", "\n").strip("\n")
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def slide_of(cell: Cell) -> str:
    return cell.get("metadata", {}).get("slideshow", {}).get("slide_type", "")


def fingerprint(cell: Cell) -> Fingerprint:
    text, kind, name = text_of(cell), cell["cell_type"], cell.get("id", "")
    if kind == "code":  # Colab drops IDs
        if found := _EXERCISE.search(text):
            name = found[1]
        elif found := _CHECK.search(text):
            name = f"check-{found[1]}"
    words = re.findall(r"\w+" if kind == "code" else r"\w{4,}", text.lower())
    bits = sum({1 << zlib.crc32(word.encode()) % _WORD_BITS for word in words})
    return Fingerprint(digest_of(cell), kind, name, slide_of(cell), f"{bits:x}")


def _likeness(one: Fingerprint, other: Fingerprint) -> float:
    a, b = int(one.words, 16), int(other.words, 16)
    return (a & b).bit_count() / max((a | b).bit_count(), 1)


def pair(old: Sequence[Fingerprint], new: Sequence[Fingerprint], guess: bool = True) -> dict[int, int]:
    """Which cell of `new` each cell of `old` has become, by index. The surest evidence goes first."""
    pairs: dict[int, int] = {}

    def match(fits: Callable[[int, int], bool]) -> None:
        taken = set(pairs.values())
        left = [(i, j) for i in range(len(old)) if i not in pairs for j in range(len(new)) if j not in taken]
        fitting = [(i, j) for i, j in left if old[i].kind == new[j].kind and fits(i, j)]
        for i, j in sorted(fitting, key=lambda ij: -_likeness(old[ij[0]], new[ij[1]])):
            if i not in pairs and j not in taken and fits(i, j):
                pairs[i] = j
                taken.add(j)

    def in_the_same_gap(i: int, j: int) -> bool:
        above = max((k for k in pairs if k < i), default=None)
        below = min((k for k in pairs if k > i), default=None)
        return (above is None or pairs[above] < j) and (below is None or j < pairs[below])

    def in_the_same_place(i: int, j: int) -> bool:
        return (pairs.get(i - 1) == j - 1 or i == j == 0 or pairs.get(i + 1) == j + 1) and in_the_same_gap(
            i, j
        )

    match(lambda i, j: old[i].digest == new[j].digest and old[i].id == new[j].id)
    match(lambda i, j: old[i].digest == new[j].digest and in_the_same_gap(i, j))
    match(lambda i, j: old[i].digest == new[j].digest)
    match(lambda i, j: old[i].id == new[j].id)
    if guess:
        match(lambda i, j: _likeness(old[i], new[j]) >= _SURELY_ALIKE)
        match(lambda i, j: _likeness(old[i], new[j]) >= _ALIKE and in_the_same_gap(i, j))
        count = -1
        while count < len(pairs):
            count = len(pairs)
            match(in_the_same_place)
    return pairs
