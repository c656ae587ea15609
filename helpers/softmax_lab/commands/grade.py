"""Grade a folder or a zip of .ipynb and .py submissions: a file or a folder for each student.

Writes the sheet, and beside it a folder NAME-report with feedback and the commonest mistakes. Run it again to
resume. Each answer runs in a sandbox, without your files, your environment variables or the network.
Exit status: 0 graded, 2 could not grade.
"""

import argparse
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path

from .. import host
from ..classroom.grading.marks import GradingError, Settings
from ..classroom.shipped import find_lesson, shipped_lessons


def _whole_number(least: int, most: int = 10**6) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def _encoding(name: str) -> str:
    try:
        if b"a/b.py".decode(name) == "a/b.py":
            return name
    except (LookupError, ValueError):
        pass
    raise argparse.ArgumentTypeError(f"{name!r} is not an encoding of file names, such as gbk, big5 or utf-8")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, default, positive = parser.add_argument, Settings, _whole_number(1)
    add("source", type=Path, metavar="DIR_OR_ZIP")
    add("--out", type=Path, required=True, metavar="GRADES.csv")
    add("--roster", type=Path, metavar="FILE", help="a gradebook's CSV export; the sheet gets its rows")
    add("--lesson", action="append", default=[], metavar="NN", help="grade this lesson; may be repeated")
    add("--exercise", action="append", default=[], metavar="ID", help="likewise (default: those handed in)")
    add(
        "--seed",
        type=_whole_number(0, 2**63 - 1),
        default=os.environ.get("SOFTMAX_LAB_SEED") or None,
        help="of the random inputs (default: SOFTMAX_LAB_SEED, else the last run's, else a random one)",
    )
    add(
        "--timeout", type=positive, default=default.seconds, metavar="S", help="for each answer (%(default)g)"
    )
    add("--memory", type=positive, default=default.memory_mib, metavar="MIB", help="likewise (%(default)s)")
    add("--jobs", type=positive, metavar="N", help="answers at once (default: as cores and memory allow)")
    add("--one-student", action="store_true", help="everything in DIR_OR_ZIP is one student's")
    add("--zip-encoding", type=_encoding, metavar="NAME", help="of file names that declare none, as in gbk")
    add("--gradescope", action="store_true", help="also write a results.json for each student")
    add("--no-sandbox", action="store_true", help="run answers with your rights: only on a throwaway machine")
    add("--force", action="store_true", help="replace GRADES.csv even if it is edited or unrelated")


def _chosen_exercises(arguments: argparse.Namespace) -> list[str]:
    from .. import catalog

    exercises, notebooks = catalog.by_lesson(), {path.name[:2]: path for path in shipped_lessons()}
    # An instructor's own lesson may have exercises and no notebook.
    lessons = [notebooks.get(number, Path(number)) for number in exercises]
    try:
        chosen = {catalog.find(name).id for name in arguments.exercise}
        for name in arguments.lesson:
            chosen.update(exercise.id for exercise in exercises[find_lesson(name, lessons).name[:2]])
    except ValueError as error:
        raise GradingError(str(error)) from None
    return [name for name in catalog.all_exercises() if name in chosen]


def _default_jobs(settings: Settings) -> int:
    import psutil

    return max(1, min(host.cores(), psutil.virtual_memory().available // (settings.memory_mib * 2**20)))


def _settings(arguments: argparse.Namespace, last_seed: int | None) -> Settings:
    from ..execution import sandbox

    if not arguments.no_sandbox:
        try:
            sandbox.require()
        except sandbox.NoSandbox as cause:
            raise GradingError(
                f"Submissions are code, and there is no sandbox to run them in: {cause}. Nothing was run. Use Linux "
                "5.13 or later (WSL 2 on Windows) or macOS. On a throwaway machine, --no-sandbox does without."
            ) from None
    seed = next(
        each for each in (arguments.seed, last_seed, 1 + secrets.randbelow(2**32 - 1)) if each is not None
    )
    return Settings(seed, float(arguments.timeout), arguments.memory, not arguments.no_sandbox)


def _grade(arguments: argparse.Namespace) -> None:
    from ..classroom.grading.journal import Journal
    from ..classroom.grading.reports import sheet as sheets
    from ..classroom.grading.students.matching import match_roster
    from ..classroom.grading.students.roster import read_roster
    from ..classroom.grading.students.submissions import find_submissions

    sheet = arguments.out
    journal = Journal(sheet.parent / f"{sheet.stem}-report")
    settings = _settings(arguments, journal.seed)
    roster = read_roster(arguments.roster) if arguments.roster else None
    if roster and sheet.exists() and sheet.samefile(arguments.roster):
        raise GradingError(f"The sheet would replace the roster, {sheet}. Choose another --out.")
    sheets.require_replaceable(sheet, journal, arguments.force)
    lessons = [path.stem for path in shipped_lessons()]
    submissions, remarks = find_submissions(
        arguments.source, lessons, arguments.one_student, roster, arguments.zip_encoding
    )
    students = len(roster.students if roster else submissions)
    if matching := match_roster(submissions, roster) if roster else None:
        submissions = matching.matched + matching.unmatched
        remarks += matching.roster.remarks + matching.remarks
        if matching.unmatched:
            remarks.append(
                f"The marks of the unmatched files are in {journal.folder / sheets.UNMATCHED}. Enter them by hand, "
                "or name each file by its student's ID and run this again."
            )

    from ..classroom.grading.batch import grade_class
    from ..classroom.grading.reading.answers import Work, infer_exercises  # these bring torch
    from ..classroom.grading.reports.feedback import to_look_at, write_report

    if not (graded := _chosen_exercises(arguments)):
        graded, more = infer_exercises(map(Work, submissions))
        remarks += more
    if roster:
        remarks += sheets.scale_remarks(roster, graded)
    opening = f"Students: {students}. Seed: {settings.seed}. Exercises: {', '.join(graded)}."
    print(opening, *remarks, sep="\n", flush=True)
    jobs = arguments.jobs or _default_jobs(settings)
    results, resumed = grade_class(submissions, graded, settings, journal, jobs)
    if matching:
        enrolled, unmatched = matching.results(results, graded)
        results, content = enrolled + unmatched, sheets.roster_sheet_bytes(matching.roster, enrolled, graded)
    else:
        unmatched, content = [], sheets.sheet_bytes(results, graded)
    write_report(journal.folder, results, settings, arguments.gradescope, remarks)
    sheets.write_unmatched(journal.folder, unmatched, graded)
    sheets.require_replaceable(sheet, journal, arguments.force)  # it may have been edited meanwhile
    sheets.write_sheet(sheet, content, journal)

    if resumed:
        print(f"Marks taken from an earlier run: {resumed}.")
    for name in graded:
        print(f"{name}: {sum(result.marks[name].points for result in results)} of {len(results)} pass")
    if doubts := to_look_at(results):
        printable = ("".join(filter(str.isprintable, doubt))[:300] for doubt in doubts)
        print("Look at these zeros:", *printable, sep="\n  ")
    print(f"Grades: {sheet}\nFeedback and mistakes: {journal.folder / 'index.html'}")


def main(arguments: argparse.Namespace) -> int:
    try:
        _grade(arguments)
    except (GradingError, OSError) as error:
        print(f"Cannot grade. {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes.", file=sys.stderr)
        raise
    return 0
