"""Tells the course's own files, which hold its answers, from the work of a student who zipped them too.

A folder's name alone decides nothing: students call their own folders "solutions" and "tests".
"""

import re
from contextlib import suppress
from functools import partial

from ...regions import BEGIN
from ...shipped import DEFAULT_FOLDER
from ...upgrading.carrying_over import is_superseded
from .listing import File, Parts, Unreadable

_LESSON = r"\d\d_[a-z_]+"
_BESIDE_THE_NOTEBOOKS = {"course.py", "tests", "benchmarks", "scripts", "docs", "build", "dist"}
_ANSWERED_EDITION = rb'"edition":\s*"(solution|slides)"'
_BACKUP = re.compile(r"\.old\d+(?=\.ipynb$)")


def clones_among(files: list[File]) -> set[Parts]:
    """The folders that are a clone of the course."""
    found = set()
    for file in files:
        if match := re.match(rf"(|.*?/)(helpers/softmax_lab/|notebooks/source/{_LESSON}\.py$)", file.name):
            found.add(file.parts[: match[1].count("/")])
    names = {file.parts for file in files}
    return found | {
        folder[:-1]
        for folder in _lesson_folders(files)
        if folder[-1:] == ("notebooks",) and (*folder[:-1], "course.py") in names
    }


def course_files(files: list[File], clones: set[Parts]) -> dict[File, Parts]:
    """Each with the folder that it came along in, which is its owner's or lies inside that."""
    names, with_lessons = {file.parts for file in files}, _lesson_folders(files)

    def came_in(file: File) -> Parts | None:
        parts, folder, name = file.parts, file.parts[:-1], file.parts[-1]
        for depth, part in enumerate(parts):
            above = parts[:depth]
            if above in clones and part in _BESIDE_THE_NOTEBOOKS:
                return above
            if parts[depth : depth + 2] == ("helpers", "softmax_lab") or part == "softmax-lectures":
                return above
            if part == "softmax_lab" and (*above, part, "__init__.py") in names:
                return above
        for depth in range(len(parts) - 1):
            has_twin = (*parts[:depth], DEFAULT_FOLDER, *parts[depth + 1 :]) in names
            if has_twin and is_superseded(parts[depth], name, partial(_content, file)):
                return parts[:depth]
        in_place = folder[-2:-1] == ("notebooks",) and (folder[:-1] in with_lessons or folder[:-2] in clones)
        if folder[-1:] == ("solutions",) and name.endswith(".ipynb"):
            if (in_place and re.fullmatch(rf"{_LESSON}\.ipynb", name)) or _holds(file, _ANSWERED_EDITION):
                return folder[:-1]
        elif folder[-1:] == ("source",) and re.fullmatch(rf"{_LESSON}\.py", name):  # noqa: SIM102
            if in_place or _holds(file, re.escape(BEGIN.encode())):
                return folder[:-1]
        is_backup = _BACKUP.search(name) and (*folder, _BACKUP.sub("", name)) in names
        return folder if is_backup or name.endswith(".slides.ipynb") else None

    return {file: folder for file in files if (folder := came_in(file)) is not None}


def _lesson_folders(files: list[File]) -> set[Parts]:
    return {file.parts[:-1] for file in files if re.fullmatch(rf"{_LESSON}\.ipynb", file.parts[-1])}


def _holds(file: File, pattern: bytes) -> bool:
    return bool(re.search(pattern, _content(file)))


def _content(file: File) -> bytes:
    with suppress(Unreadable):
        return file.read()
    return b""
