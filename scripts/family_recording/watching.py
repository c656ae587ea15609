"""`time`: starts a new child whenever a point has ended the last one."""

import json
import subprocess

from .run import Run

_SECONDS_TO_START = 8


def _rows(run: Run) -> list[dict]:
    return json.loads(run.timings.read_text())["tables"]["points"] if run.timings.exists() else []


def time_points(run: Run) -> None:
    while run.seconds_left > _SECONDS_TO_START:
        before = len(_rows(run))
        try:
            ended = subprocess.run(run.child("time-here", seconds_to_spare=1), timeout=run.seconds_left)
        except subprocess.TimeoutExpired:
            break
        if ended.returncode == 0 or len(_rows(run)) == before:
            break
    rows = _rows(run)
    for row in rows:
        if "failure" in row:
            print(f"{row['point']}: {row['failure']}")
    print(
        f"{sum('failure' not in row for row in rows)} of {len(rows)} points that were tried are right and timed."
    )
