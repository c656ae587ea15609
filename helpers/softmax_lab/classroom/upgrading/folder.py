"""Brings the notebooks, decks and stored answers of a folder up to date, each after a backup."""

import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...files import backup_names, write_atomically
from ..open_notebooks import is_open
from .imports import with_current_imports
from .notebook import Foreign, LeftAlone, upgraded_notebook

STATE = ".softmax_lab"
BACKUPS = Path(STATE, "backups")
_ANSWER_HEADER = b"# softmax-lab answer, format 1"
_BACKUP = re.compile(r"\.old\d+$")


@dataclass
class FolderUpgrade:
    changed: dict[Path, str] = field(default_factory=dict)  # each with what was done
    left: dict[Path, str] = field(default_factory=dict)  # each with the reason
    foreign: list[Path] = field(default_factory=list)


def upgrade_folder(folder: Path) -> FolderUpgrade:
    """A file that cannot be upgraded stays as it is, and does not stop the others."""
    outcome = FolderUpgrade()
    notebooks = [path for path in sorted(folder.glob("[!.]*.ipynb")) if not _BACKUP.search(path.stem)]
    for path in (*notebooks, *_stored_answers(folder)):
        upgraded = upgraded_notebook if path.suffix == ".ipynb" else _upgraded_answer
        try:
            if done := _upgrade_file(path, upgraded, folder / BACKUPS):
                outcome.changed[path] = done
        except Foreign:
            outcome.foreign.append(path)
        except LeftAlone as error:
            outcome.left[path] = str(error)
        except Exception as error:  # a user's file can hold anything
            outcome.left[path] = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    return outcome


def upgrade_and_say(folder: Path) -> FolderUpgrade:
    outcome = upgrade_folder(folder)
    lines = [f"  {_short(path, folder)} {done}." for path, done in outcome.changed.items()]
    if lines:
        lines = [f"Upgraded in {folder}:", *lines, f"The files as they were are in {folder / BACKUPS}."]
    lines += [f"Not upgraded: {path}: {reason}." for path, reason in outcome.left.items()]
    if lines:
        print("\n".join(lines), flush=True)
    return outcome


def _short(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def _stored_answers(folder: Path) -> list[Path]:
    """Each deck keeps its own, one folder down."""
    found = [*folder.glob(f"{STATE}/answers/*.py"), *folder.glob(f"{STATE}/*/answers/*.py")]
    if home := os.environ.get("SOFTMAX_LAB_HOME"):
        found += (folder / home).glob("answers/*.py")
    return sorted(set(found))


def _upgraded_answer(_path: Path, content: bytes) -> tuple[str, str] | None:
    if content.splitlines()[:1] != [_ANSWER_HEADER]:
        raise LeftAlone("it is not in a format that this version knows")
    old = content.decode().replace("\r\n", "\n")
    new = with_current_imports(old)
    return (new, "imports from the new places") if new != old else None


def _upgrade_file(
    path: Path, upgraded: Callable[[Path, bytes], tuple[str, str] | None], backups: Path
) -> str:
    content = path.read_bytes()
    result = upgraded(path, content)
    if result is None:
        return ""
    if path.suffix == ".ipynb" and is_open(path):
        raise LeftAlone("it is open in Jupyter. Save it, close its tab, and run `softmax-lab upgrade`")
    backups.mkdir(parents=True, exist_ok=True)
    backup = next(name for name in backup_names(backups / path.name) if not name.exists())
    shutil.copy2(path, backup)
    if backup.read_bytes() != content:
        raise LeftAlone("it was saved again meanwhile")
    text, done = result
    write_atomically(path.resolve(), text)
    shutil.copymode(backup, path)
    return done
