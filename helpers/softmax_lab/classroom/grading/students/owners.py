"""What a file's name says about whose it is."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from .listing import CODE_SUFFIX

_COPY_SIGNS = re.compile(r"^Copy of | ?\(\d+\)|[- ]+[Cc]opy ?\d*$|-\d$")

Platform = Literal["canvas", "moodle", "blackboard", "gradescope"]


@dataclass(frozen=True)
class Owner:
    label: str  # the name of their row, without a roster
    platform: Platform | None = None
    id: str = ""  # the platform's, which is seldom the school's
    name: str = ""  # as the platform spells it


def stem_of(entry: str) -> str:
    return re.sub(r"(?i)\.zip$", "", CODE_SUFFIX.sub("", entry)) or entry


def original_stem(entry: str) -> str:
    """Without what browsers and platforms add to a second copy."""
    return _COPY_SIGNS.sub("", stem_of(entry))


def is_lesson(entry: str, lessons: Collection[str]) -> bool:
    return original_stem(entry) in lessons


def words(text: str) -> tuple[str, ...]:
    """Chinese needs no separator from the digits or letters beside it."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return tuple(re.findall(r"[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+", plain))


def squashed(name: str) -> str:
    """Without case, spaces and punctuation, which file names lose."""
    return "".join(words(name))
