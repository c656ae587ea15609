"""Lets a notebook's Run All go on past a check that did not pass.

The check still raises, and its cell still shows an error, which is what nbgrader counts. Only the kernel's reply
changes: Jupyter drops the waiting cells when that reports an error.
"""

import sys
from typing import Any

from ..checking.report import CheckFailed


def go_on_after_checks() -> None:
    events = sys.modules["IPython"].get_ipython().events
    if _forgive not in events.callbacks["post_run_cell"]:
        events.register("post_run_cell", _forgive)


def _forgive(result: Any) -> None:
    error = getattr(result, "error_in_exec", None)
    if isinstance(error, CheckFailed) and (error.report.status != "wrong" or _someone_is_watching()):
        result.error_in_exec = None


def _someone_is_watching() -> bool:
    """A script that executes a notebook cannot answer `input()`, and must still fail on a wrong answer."""
    return bool(sys.modules["IPython"].get_ipython().get_parent()["content"].get("allow_stdin"))
