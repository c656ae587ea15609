"""A policy as a profile for macOS's sandbox-exec."""

import json
from collections.abc import Iterable
from pathlib import Path

from .policy import PACKAGE, Policy

_PROFILE = """\
(version 1)
(deny default)
(import "system.sb")
(deny network*)
(allow process-fork process-exec file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow file-read* file-map-executable {readable} (literal {parent}))
(deny file-read-data {unreadable})
(allow file-read* file-write* file-map-executable {scratch})
"""


def _subpaths(paths: Iterable[Path]) -> str:
    return " ".join(f"(subpath {_quoted(path)})" for path in paths)


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def sandbox_exec(policy: Policy) -> list[str]:
    # Homebrew keeps the libraries that its Python loads in folders of their own.
    readable = [
        *policy.readable(),
        Path("/opt/homebrew/Cellar"),
        Path("/Library/Frameworks/Python.framework"),
    ]
    profile = _PROFILE.format(
        readable=_subpaths(readable),
        parent=_quoted(PACKAGE.parent),
        unreadable=_subpaths([*policy.unreadable(), Path("/private/etc/passwd")]),
        scratch=_subpaths([policy.scratch]),
    )
    return ["/usr/bin/sandbox-exec", "-p", profile]
