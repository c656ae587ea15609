"""From a check's report to the mark that is kept."""

import os
import re

from ...checking.report import Report
from .job import Job
from .marks import Mark

LONGEST_TEXT = 20_000


def mark_for(report: Report, job: Job) -> Mark:
    text = report.text().replace(f"{job.answer_folder}{os.sep}", "")
    return Mark(_outcome(report), text[:LONGEST_TEXT].encode(errors="replace").decode())


def _outcome(report: Report) -> str:
    """An error's name comes from the answer's process, which could call it anything."""
    if report.status != "wrong":
        return report.status
    name = report.mistake or ""
    return name if re.fullmatch(r"[a-z0-9_]{1,40}", name) and name != "passed" else "unknown"
