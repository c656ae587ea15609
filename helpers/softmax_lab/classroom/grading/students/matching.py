"""Gives each submission to its student on the roster, or to nobody: a mark in the wrong row is worse."""

from collections import defaultdict
from dataclasses import dataclass

from ..marks import Mark, StudentResult
from .owners import Owner, squashed, words
from .roster import Roster, Student
from .submissions import Submission

# A shorter number in a file's name may well be the course's, the lesson's or the year.
SHORTEST_LONE_ID = 5


@dataclass(frozen=True)
class Matching:
    roster: Roster
    matched: list[Submission]  # under the roster's names
    unmatched: list[Submission]
    remarks: list[str]

    def results(
        self, found: list[StudentResult], graded: list[str]
    ) -> tuple[list[StudentResult], list[StudentResult]]:
        """One for each student, in the roster's order; and those of the files that match nobody."""
        by_name = {result.student: result for result in found}
        nothing = Mark("missing", "Nothing was found under your name or ID.")
        enrolled = [
            by_name.get(student.label) or StudentResult(student.label, dict.fromkeys(graded, nothing))
            for student in self.roster.students
        ]
        return enrolled, [by_name[submission.student] for submission in self.unmatched]


def match_roster(submissions: list[Submission], roster: Roster) -> Matching:
    by_id: dict[str, list[Submission]] = defaultdict(list)
    by_name: dict[str, list[Submission]] = defaultdict(list)
    doubts: list[tuple[Submission, str]] = []
    for submission in submissions:
        owner = submission.owner or Owner(submission.student)
        students, has_id = _candidates(owner, roster)
        is_team = has_id and owner.platform == "gradescope"  # its members' rows share the submission's number
        if len(students) == 1 or (students and is_team):
            for student in students:
                (by_id if has_id else by_name)[student.label].append(submission)
        elif students:
            doubts.append((submission, f"could be {' or '.join(each.label for each in students)}"))
        else:
            doubts.append((submission, "matches nobody on the roster"))
    for label, namesakes in by_name.items():
        if label in by_id or len(namesakes) > 1:
            doubts += [
                (each, f"has only the name of {label}, whom other files fit too") for each in namesakes
            ]
        else:
            by_id[label] = namesakes

    labels = [student.label for student in roster.students]
    matched = [
        Submission(label, [file for each in by_id[label] for file in each.files])
        for label in labels
        if label in by_id
    ]
    unmatched, remarks = [], []
    for submission, cause in doubts:
        name = submission.student + (" (unmatched)" if submission.student in labels else "")
        unmatched.append(Submission(name, submission.files))
        entries = ", ".join(dict.fromkeys(file.parts[0] for file in submission.files))
        remarks.append(f"{name} ({entries}) {cause}, so its marks are not in the sheet.")
    if absent := [label for label in labels if label not in by_id]:
        remarks.append(f"No files were matched to these students, who get 0: {'; '.join(absent)}.")
    return Matching(roster, matched, unmatched, remarks)


def _candidates(owner: Owner, roster: Roster) -> tuple[list[Student], bool]:
    """Whom the files could belong to, and whether an ID says so and not just a name."""
    students = roster.students
    if owner.platform == "blackboard":
        return [each for each in students if owner.id.casefold() in each.logins], True
    if owner.platform and owner.platform == roster.platform:
        return [each for each in students if each.platform_id == owner.id], True
    if owner.platform:  # its number means nothing on this roster, even if it equals someone's
        return [each for each in students if squashed(owner.name) in each.spellings], False
    identified = [each for each in students if owner.label.casefold() in each.ids]
    named = [each for each in students if squashed(owner.label) in each.spellings and each not in identified]
    if identified or named:
        return identified + named, bool(identified)
    return _with_id_inside(owner.label, students), True


def _with_id_inside(label: str, students: list[Student]) -> list[Student]:
    """As in CS_149_20417_mei. A name beside the ID must not be somebody else's."""
    found = words(label)
    runs = {found[start:end] for end in range(len(found) + 1) for start in range(end)}
    spelled = {"".join(run) for run in runs}

    def is_named(student: Student) -> bool:
        return bool(spelled & {*student.spellings, *filter(str.isalpha, words(student.name))})

    holders = [
        student
        for student in students
        for numbers in [[each for each in student.ids if words(each) in runs and any(map(str.isdigit, each))]]
        if numbers and (is_named(student) or max(map(len, numbers)) >= SHORTEST_LONE_ID)
    ]
    if len(holders) == 1 and not spelled & holders[0].spellings:
        others = [each for each in students if each is not holders[0]]
        if is_named(holders[0]):
            return holders + [each for each in others if spelled & each.spellings]
        return holders + list(filter(is_named, others))
    return holders
