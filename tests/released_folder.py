"""A folder as release c7a8951 left it: a half-answered lesson, one with an added cell, a handout and a deck."""

import shutil

from places import TESTS

FROZEN = TESTS / "released" / "half_answered"
ANSWERED, UNANSWERED = "01_naive_softmax.ipynb", "07_breaking_the_kernel.ipynb"
HANDOUT, DECK = "02_max_shift.ipynb", "00_start_here.slides.ipynb"


def thaw(folder):
    shutil.copytree(FROZEN, folder, dirs_exist_ok=True)
    (folder / "state").rename(folder / ".softmax_lab")  # git ignores it under its real name
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
