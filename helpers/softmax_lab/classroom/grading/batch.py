"""From submissions to results, taking what it can from the journal."""

from collections.abc import Iterator
from contextlib import closing

from tqdm import tqdm

from .journal import Journal, mark_key
from .marks import Mark, Settings, StudentResult
from .processes.retrying import run_readings
from .reading.answers import Work
from .reading.loading import Answer
from .students.submissions import Submission


def grade_class(
    submissions: list[Submission], graded: list[str], settings: Settings, journal: Journal, jobs: int
) -> tuple[list[StudentResult], int]:
    """The results, and how many marks came from the journal."""
    results = [StudentResult(submission.student) for submission in submissions]
    resumed = 0
    bar = tqdm(total=len(submissions) * len(graded), desc="Grading", unit=" answers", mininterval=1)

    def record(result: StudentResult, exercise: str, mark: Mark) -> None:
        result.marks[exercise] = mark
        bar.update()

    def still_to_run() -> Iterator[tuple[tuple[StudentResult, str, str], Answer]]:
        nonlocal resumed
        for submission, result in zip(submissions, results, strict=True):
            work = Work(submission)  # one at a time, so that memory does not grow with the class
            result.notes = work.notes
            for exercise in graded:
                answer = work.answer(exercise, graded)
                key = mark_key(result.student, work.digest, exercise, settings)
                if isinstance(answer, Mark):
                    record(result, exercise, answer)
                elif key in journal.marks:
                    resumed += 1
                    record(result, exercise, journal.marks[key])
                else:
                    yield (result, exercise, key), answer

    journal.begin(settings.seed)
    with bar, closing(run_readings(still_to_run(), settings, jobs)) as marks:
        for (result, exercise, key), mark in marks:
            journal.add_mark(key, mark)
            record(result, exercise, mark)
    for result in results:
        result.marks = {exercise: result.marks[exercise] for exercise in graded}
    return results, resumed
