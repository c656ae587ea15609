"""The files of a Gradescope autograder."""

import sys
from pathlib import Path

from . import course_copy

SEED_NAME = "seed"
PROGRAMS = ("setup.sh", "run_autograder")
# Grading their solutions was measured at more than the default container's 768 MB: see docs/grading.md.
LARGE_LESSONS = ("11", "14")


def autograder_files(lessons: list[Path], seed: int) -> dict[str, bytes]:
    requirements = course_copy.requirements()
    versions = course_copy.installed_versions(requirements)
    versions["torch"] += "+cpu"
    blanks = {
        "@PYTHON@": "{}.{}".format(*sys.version_info),  # the pinned versions may exist for no other
        "@TORCH@": versions["torch"],
        "@LESSONS@": " ".join(f"--lesson {path.name[:2]}" for path in lessons),
    }
    texts = {name: _filled(name, blanks) for name in PROGRAMS}
    texts[SEED_NAME] = f"{seed}\n"
    texts["requirements.txt"] = "".join(f"{each}\n" for each in requirements)
    texts["constraints.txt"] = "".join(f"{name}=={version}\n" for name, version in versions.items())
    files = {name: text.encode() for name, text in texts.items()}
    return {**files, "course.zip": course_copy.package_zip(lessons)}


def _filled(name: str, blanks: dict[str, str]) -> str:
    text = Path(__file__).with_name(f"{name}.in").read_text(encoding="utf-8")
    for blank, value in blanks.items():
        text = text.replace(blank, value)
    return text
