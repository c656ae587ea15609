"""Where this installation keeps the learner's notebooks."""

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
CHECKOUT_LESSONS = PACKAGE.parents[1] / "notebooks"
DEFAULT_FOLDER = "softmax-course"  # where a learner works; in a clone, git ignores it


class NoSuchLesson(ValueError):
    """The message lists the lessons that there are."""


def shipped_lessons() -> list[Path]:
    """A wheel carries them inside the package; an editable install leaves them in the checkout."""
    packaged = PACKAGE / "notebooks"
    notebooks = (packaged if packaged.is_dir() else CHECKOUT_LESSONS).glob("*.ipynb")
    # In a checkout, the learner's own copies lie among them.
    return sorted(path for path in notebooks if re.fullmatch(r"\d\d_[a-z_]+", path.stem))


def find_lesson(name: str, lessons: list[Path]) -> Path:
    """Takes 5, 05, two_pass_kernel, 05_two_pass_kernel, 05_two, or the name of any of the lesson's files."""
    first, joint, rest = Path(name).name.partition(".")[0].partition("_")
    for lesson in lessons:
        number, _, words = lesson.stem.partition("_")
        if first and (first + joint + rest == words or (first.zfill(2) == number and words.startswith(rest))):
            return lesson
    known = ", ".join(lesson.stem for lesson in lessons) or "none, so reinstall the course"
    raise NoSuchLesson(f"There is no lesson {name}. There are: {known}.")
