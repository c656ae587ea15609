"""The nbgrader_config.py that `release` writes, and what one that is already there says."""

import re
from pathlib import Path

NAME = "nbgrader_config.py"


def config_text(seed: int) -> str:
    return Path(__file__).with_name(f"{NAME}.in").read_text(encoding="utf-8").replace("@SEED@", str(seed))


def seed_in(config: str) -> int | None:
    found = re.search(r"^c\.SandboxedGrading\.seed *= *(\d+)", config, re.MULTILINE)
    return int(found[1]) if found else None


def runs_notebooks(config: str) -> bool:
    """Whether it leaves nbgrader's Execute in place."""
    return not re.search(r"^[^#\n]*nbgrader_step\b.*SandboxedGrading", config, re.MULTILINE)
