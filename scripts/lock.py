"""Bring constraints.txt into step with pyproject.toml. Every pin that still fits is kept.

    .venv/bin/python scripts/lock.py [--upgrade-package NAME | --upgrade]

Options go to `uv pip compile`, which resolves for every platform and Python at once.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "constraints.txt"
OLDEST_PYTHON = "3.11"


def header(pyproject: Path) -> str:
    """Names what was locked, so that a test can tell a stale lock without asking an index."""
    project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
    asked = [project.get(key) for key in ("requires-python", "dependencies", "optional-dependencies")]
    digest = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]
    return (
        "# The versions that course.py and environment.yml install. Written by scripts/lock.py: do not edit.\n"
        f"# Requirements in pyproject.toml: {digest}\n"
    )


def main(options: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / LOCK.name
        if LOCK.exists():  # uv prefers the versions that it finds in its output file
            draft.write_bytes(LOCK.read_bytes())
        command = [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "compile",
            "pyproject.toml",
            "--quiet",
            "-o",
            str(draft),
        ]
        everywhere = [
            "--all-extras",
            "--universal",
            "--python-version",
            OLDEST_PYTHON,
            "--only-binary",
            ":all:",
        ]
        if status := subprocess.call(
            [*command, *everywhere, "--no-header", "--no-annotate", *options], cwd=ROOT
        ):
            return status
        pins = draft.read_text(encoding="utf-8")
    LOCK.write_text(header(ROOT / "pyproject.toml") + pins, encoding="utf-8", newline="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
