"""Earlier releases had learners work in a clone's notebooks/, which git tracks. This carries that work over."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from ...files import backup_names, write_atomically
from ..open_notebooks import is_open
from ..shipped import shipped_lessons
from .folder import STATE
from .history import is_untouched

SET_ASIDE = "notebooks-old"  # what a learner renames notebooks/ to, when git refuses to pull
_DONE = "carried-over-from-{}"
_NOT_WORK = ("source", "solutions", ".ipynb_checkpoints", "__pycache__")


def carry_over(clone: Path, folder: Path) -> None:
    """Once for each of the two places. It replaces no work in `folder`."""
    tracked = clone / "notebooks"
    if _git(clone, "status", "--porcelain", "--untracked-files=no", "--", "notebooks/source", "helpers"):
        return  # an author's checkout: its notebooks differ because they were rebuilt
    for source in (clone / SET_ASIDE, tracked):
        done = folder / STATE / _DONE.format(source.name)
        if done.exists() or not source.is_dir():
            continue
        work = _work_in(source)
        # Jupyter rewrites the metadata of a notebook that was only opened, and git then refuses to pull too.
        changed = _git(clone, "diff", "--name-only", "--relative", "HEAD", "--", source.name).splitlines()
        lessons = [path for path in shipped_lessons() if path.parent == source]
        lessons = [path for path in lessons if path in work or f"notebooks/{path.name}" in changed]
        if not work and not lessons:
            continue
        if opened := [path.name for path in work if path.suffix == ".ipynb" and is_open(path)]:
            print(f"Your work is still in {source}: save and close {', '.join(opened)}, then start again.")
            for path in lessons:  # or `start` would copy work that is not saved yet
                if not (folder / path.name).exists():
                    _write_fresh(path, folder / path.name)
            continue
        for path in work:
            _copy(path, folder / path.relative_to(source))
        for path in lessons:
            _restore(clone, path, f"notebooks/{path.name}" in changed)
        write_atomically(done, "")
        if work:
            print(f"Your work from {source} is now in {folder}. Go on there: `git pull` leaves it alone.")


def is_superseded(folder: str, name: str, read: Callable[[], bytes]) -> bool:
    """Whether a file in this folder of a clone gives way to its namesake in the learner's folder."""
    return folder == SET_ASIDE or (folder == "notebooks" and is_untouched(name, read()))


def _git(clone: Path, *arguments: str) -> str:
    """Nothing where there is no git, as in a downloaded zip."""
    if not (clone / ".git").exists() or not shutil.which("git"):
        return ""
    return subprocess.run(["git", *arguments], cwd=clone, capture_output=True, encoding="utf-8").stdout


def _work_in(source: Path) -> list[Path]:
    entries = [entry for entry in sorted(source.iterdir()) if entry.name not in _NOT_WORK]
    files = [path for entry in entries for path in (entry, *entry.rglob("*")) if path.is_file()]
    return [path for path in files if not _is_untouched_lesson(path)]


def _is_untouched_lesson(path: Path) -> bool:
    return path.suffix == ".ipynb" and is_untouched(path.name, path.read_bytes())


def _copy(path: Path, target: Path) -> None:
    if target.exists() and not _is_untouched_lesson(target):
        if target.read_bytes() == path.read_bytes():
            return
        if target.name == "progress.jsonl":
            with target.open("ab") as log:
                log.write(b"\n" + path.read_bytes().lstrip())
            return
        taken, target = target, next(name for name in backup_names(target) if not name.exists())
        print(f"{taken} holds other work, so {path} is kept beside it as {target.name}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.draft")
    shutil.copyfile(path, draft)
    draft.replace(target)


def _restore(clone: Path, lesson: Path, git_has_it: bool) -> None:
    """Work that the learner has committed stays as it is."""
    if git_has_it:
        _git(clone, "checkout", "HEAD", "--", f"notebooks/{lesson.name}")
    elif not _git(clone, "ls-files", "--", f"notebooks/{lesson.name}"):
        _write_fresh(lesson, lesson)


def _write_fresh(lesson: Path, target: Path) -> None:
    from ..notebooks import as_text  # slow to import, and seldom needed
    from .editions import fresh_notebook

    write_atomically(target, as_text(fresh_notebook(lesson)))
