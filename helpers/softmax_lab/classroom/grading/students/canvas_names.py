"""Canvas calls a file NAME[_LATE]_USER_FILE_ORIGINAL. So does a class told to use cs_149_20417_mei.ipynb.

One name cannot tell the two apart, so files are joined only on what the rest of the export, or a roster, shows.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from .owners import Owner, is_lesson, original_stem, squashed, stem_of

_NAME = re.compile(r"(.+?)(_LATE|_late)?_([1-9]\d*)_([1-9]\d{2,})_(.+)")
_COURSE_OR_DATE = re.compile(r"[a-z]{1,4}_\d{1,5}|.*\d.*_\d+|.*_20\d\d(\d{4})?")
_DIGITS_OF_A_COURSE = (3, 4)


@dataclass(frozen=True)
class _Upload:
    entry: str
    late: bool
    file_id: str
    original: str


def canvas_owners(
    entries: Collection[str], lessons: Collection[str], enrolled: Collection[tuple[str, str]]
) -> tuple[dict[str, Owner], list[str]]:
    """The owner of each entry that is Canvas's, and remarks. `enrolled` holds a roster's (squashed name, ID)."""
    groups: dict[Owner, list[_Upload]] = defaultdict(list)
    for entry in entries:
        if match := _NAME.fullmatch(entry):
            name, late, user, file_id, original = match.groups()
            owner = Owner(f"{name}_{user}", "canvas", user, name)
            groups[owner].append(_Upload(entry, bool(late), file_id, original))
    proven = _proven(_possible(groups), lessons)
    proven |= {owner for owner in groups if (squashed(owner.name), owner.id) in enrolled}
    remarks = [
        f"{', '.join(stem_of(each.entry) for each in uploads)} begin alike, but nothing shows that Canvas named "
        "them for one student. Each has a row. If they are one student's, put them in one folder."
        for owner, uploads in groups.items()
        if owner not in proven and len(uploads) > 1
    ]
    return {each.entry: owner for owner in proven for each in groups[owner]}, remarks


def _possible(groups: dict[Owner, list[_Upload]]) -> dict[Owner, list[_Upload]]:
    """Canvas writes names in lower case, and gives each user one name and each file its own number."""
    names_of = Counter(owner.id for owner in groups)
    return {
        owner: uploads
        for owner, uploads in groups.items()
        if owner.name == owner.name.lower()
        and names_of[owner.id] == 1
        and _differ([each.file_id for each in uploads])
        and _differ(
            [each.original if _is_personal(owner) else original_stem(each.original) for each in uploads]
        )
    }


def _proven(groups: dict[Owner, list[_Upload]], lessons: Collection[str]) -> set[Owner]:
    uses = Counter(each.original for uploads in groups.values() for each in uploads)

    def are_one_hand_in(uploads: list[_Upload]) -> bool:
        """They end in the names of the work, where a class's own scheme ends in the names of people."""
        of_work = [uses[each.original] > 1 or is_lesson(each.original, lessons) for each in uploads]
        return len(uploads) == 1 or all(of_work) or (any(of_work) and _differ_in_kind(uploads))

    late = {owner for owner, uploads in groups.items() if any(each.late for each in uploads)}
    plausible = {owner for owner, uploads in groups.items() if are_one_hand_in(uploads)}
    people = set(filter(_is_personal, plausible))
    shared = any(uses[each.original] > 1 for owner in plausible for each in groups[owner])
    # A long word and three or four digits may still be a course, as in physics_101.
    unlike_courses = [owner for owner in people if len(owner.id) not in _DIGITS_OF_A_COURSE]
    with_lessons = [owner for owner in people if any(is_lesson(e.original, lessons) for e in groups[owner])]
    if late or (len(people) > 1 and (shared or unlike_courses or with_lessons)):
        return late | plausible | set(filter(_is_personal, groups))
    alone = any(_differ_in_kind(groups[owner]) for owner in with_lessons)
    return plausible if shared or alone else set()


def _is_personal(owner: Owner) -> bool:
    return not _COURSE_OR_DATE.fullmatch(owner.label)


def _differ(values: list[str]) -> bool:
    return len(set(values)) == len(values)


def _differ_in_kind(uploads: list[_Upload]) -> bool:
    return _differ([each.original.rpartition(".")[2].lower() for each in uploads])
