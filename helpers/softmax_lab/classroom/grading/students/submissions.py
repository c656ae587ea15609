"""Finds out whose files are whose, in a folder or a zip."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from ..marks import GradingError
from .blackboard_names import ATTEMPT, blackboard_owners, is_receipt
from .canvas_names import canvas_owners
from .course_files import clones_among, course_files
from .listing import File, Listing, Parts, Unreadable, printable
from .owners import Owner, is_lesson, stem_of
from .roster import Roster

_WRAPPER_NAME = re.compile(r"submi|export|assignment|notebooks|homework|^(class|hw\d*)$", re.IGNORECASE)
_CLONE_NAME = re.compile(r"softmax|tile.by.tile|-(main|master)$|^(repo|course|clone)$", re.IGNORECASE)
_MOODLE = re.compile(r"(.+?)_(\d+)_assignsubmission_.*")
_GRADESCOPE = re.compile(r"submission_(\d+)")


@dataclass
class Submission:
    student: str
    files: list[File] = field(default_factory=list)
    owner: Owner | None = None  # None where the name is all that is known


def find_submissions(
    source: Path,
    lessons: Collection[str],
    one_student: bool = False,
    roster: Roster | None = None,
    encoding: str | None = None,
) -> tuple[list[Submission], list[str]]:
    """The submissions in order of name, and remarks for the instructor. `lessons` are as in 02_max_shift."""
    listing = Listing(source, encoding)
    files, remarks = listing.files, listing.remarks
    if not one_student and not any(map(_is_work, files)):
        raise GradingError(f"There is no .ipynb or .py file in {source}.")
    clones = clones_among(files)
    theirs = course_files(files, clones)
    top = None if one_student else _folder_of_students(files, theirs, clones, lessons)
    if top is None:
        whole = Submission(printable(source.resolve().stem), _own_work(files, theirs, 0))
        if not one_student:
            remarks.append(f"{source} is a clone of the course, so all of it counts as one student's.")
        return [whole], remarks

    depth = len(top)
    entries: dict[str, list[File]] = {}
    ignored, of_nobody, receipts = [], [], []
    for file in files:
        if file.parts[:depth] == top and len(file.parts) == depth + 1 and is_receipt(file.parts[-1]):
            receipts.append(file)
        elif file.parts[:depth] != top or not (len(file.parts) > depth + 1 or _is_work(file)):
            ignored.append(file.name)
        elif file in theirs and len(theirs[file]) <= depth:
            of_nobody.append(file.parts[depth])
        else:
            entries.setdefault(file.parts[depth], []).append(file)
    if not entries:
        raise GradingError(f"{source} holds only the course's own files, such as its solutions or slides.")
    if ignored:
        remarks.append(f"Not graded, being neither .ipynb nor .py: {', '.join(ignored)}")
    if of_nobody:
        remarks.append(
            f"Not graded, being the course's own or a backup: {', '.join(dict.fromkeys(of_nobody))}"
        )

    owners, doubts = _owners(entries, receipts, lessons, roster)
    found: dict[str, Submission] = {}
    for entry, held in entries.items():
        owner = owners[entry]
        submission = found.setdefault(owner.label, Submission(owner.label, owner=owner))
        submission.files += _own_work(held, theirs, depth)
    remarks += doubts
    for student in found:
        if (original := re.sub(r" ?\(\d+\)$", "", student)) != student and original in found:
            remarks.append(f"{original} and {student} may be one student. Each has a row.")
    if assumed := [entry for entry in entries if entry in listing.assumed]:
        remarks.append(
            f"Names such as {owners[assumed[0]].label} do not say which encoding they are in, and were read as "
            f"{listing.assumed[assumed[0]]}. If they look wrong, give --zip-encoding, such as gbk or utf-8."
        )
    return [found[name] for name in sorted(found, key=lambda name: (name.casefold(), name))], remarks


def _is_work(file: File) -> bool:
    return file.is_code or file.is_archive


def _own_work(files: list[File], theirs: Collection[File], depth: int) -> list[File]:
    """Named from the student's entry down. One who handed in only the course's files is told so."""
    own = [File(file.parts[depth:], file.open) for file in files if file not in theirs]
    if not any(map(_is_work, own)):
        own += [File(file.parts[depth:], _refuse) for file in files if file in theirs and file.is_code][:1]
    return own


def _refuse() -> NoReturn:
    raise Unreadable("is one of the course's own files, and no other code was handed in")


def _folder_of_students(
    files: list[File], theirs: dict[File, Parts], clones: set[Parts], lessons: Collection[str]
) -> Parts | None:
    """Below the folders, each alone in its parent, that are wrapped around them. None for a bare clone."""
    paths = [(*theirs[file], "") if file in theirs else file.parts for file in files if _is_work(file)]
    wrappers = tuple(os.path.commonprefix([path[:-1] for path in paths]))
    for depth, name in enumerate(wrappers):
        if _MOODLE.fullmatch(name) or ATTEMPT.fullmatch(name) or _GRADESCOPE.fullmatch(name):
            return wrappers[:depth]
    inside = {path[len(wrappers)] for path in paths} - {""}
    clone = min((each for each in clones if wrappers[: len(each)] == each), key=len, default=None)
    if clone is None and sum(not is_lesson(name, lessons) for name in inside) > 1:
        return wrappers
    # One student's work: theirs is the innermost folder that could be a person's name.
    personal = [
        depth
        for depth, name in enumerate(wrappers if clone is None else clone)
        if not (_WRAPPER_NAME.search(name) or is_lesson(name, lessons))
        and not (wrappers[: depth + 1] == clone and _CLONE_NAME.search(name))
    ]
    if personal:
        return wrappers[: personal[-1]]
    return wrappers if clone is None else None


def _owners(
    entries: Collection[str], receipts: list[File], lessons: Collection[str], roster: Roster | None
) -> tuple[dict[str, Owner], list[str]]:
    owners, remarks = blackboard_owners(entries, receipts, roster.logins if roster else ())
    for entry in entries:
        if match := _MOODLE.fullmatch(entry):
            owners[entry] = Owner(f"{match[1]}_{match[2]}", "moodle", match[2], match[1])
        elif match := _GRADESCOPE.fullmatch(entry):
            owners[entry] = Owner(entry, "gradescope", match[1])
    rest = [entry for entry in entries if entry not in owners]
    of_canvas, doubts = canvas_owners(rest, lessons, roster.canvas_users if roster else ())
    return {entry: Owner(stem_of(entry)) for entry in rest} | of_canvas | owners, remarks + doubts
