"""Presents lessons in Chromium at 1280×720, cells run and widgets live, and names each slide that does not fit."""

import argparse
import sys
import tempfile
from pathlib import Path

from softmax_lab.classroom.shipped import NoSuchLesson, find_lesson
from softmax_lab.commands.slides import answered_lessons

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from lab_browser import browser_page, serving  # noqa: E402
from slide_walk import MEASURE, faults, open_deck, slides  # noqa: E402


def check(lesson: str, pictures: Path | None) -> bool:
    found, notes, sizes = [], [], []
    with (
        tempfile.TemporaryDirectory() as home,
        serving(Path(home), "slides", lesson, "--folder", home) as server,
        browser_page() as page,
    ):
        open_deck(page, server)
        for number in slides(page):
            found += [f"  slide {number}, {fault}" for fault in faults(page)]
            seen = page.evaluate(MEASURE)
            notes += [
                f"  slide {number}, note: {text!r} scrolls in its box" for text in seen["long_listings"]
            ]
            sizes.append(seen["code_pixels"])
            if pictures:
                page.screenshot(path=pictures / f"{lesson[:2]}-{number:02}.png", animations="disabled")
    summary = f"{lesson}: {len(sizes)} slides, {len(found)} faults, smallest code {min(sizes):.1f} px"
    print(summary, *found, *notes, sep="\n", flush=True)
    return not found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", metavar="LESSON", help="default: all")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="keep a screenshot of each slide")
    arguments = parser.parse_args()
    try:
        lessons = [find_lesson(name, answered_lessons()) for name in arguments.lessons] or answered_lessons()
    except NoSuchLesson as error:
        parser.error(str(error))
    return 0 if all([check(lesson.stem, arguments.pictures) for lesson in lessons]) else 1


if __name__ == "__main__":
    raise SystemExit(main())
