"""Does `verify` pass the right kernels of tests/corpus/any_kernel and fail the wrong ones, and how soon?

The first kernel's time includes the start of the worker. CPU time is that of this process and the worker together.
"""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
from tabulate import tabulate

from softmax_lab import CheckFailed, verify


def cpu_seconds() -> float:
    process = psutil.Process()
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def verdict(call: Callable[[Any], Any]) -> tuple[str, str | None, float, float]:
    started, used = time.perf_counter(), cpu_seconds()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            call(verify)
        status, mistake = "passed", None
    except CheckFailed as failure:
        status, mistake = failure.report.status, failure.mistake
    return status, mistake, time.perf_counter() - started, cpu_seconds() - used


def main() -> int:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from corpus.any_kernel import right, second_right, second_wrong, wrong

    labelled = {"passed": right.CASES + second_right.CASES, "wrong": wrong.CASES + second_wrong.CASES}
    rows = [(name, label, *verdict(call)) for label, cases in labelled.items() for name, call in cases]
    print(tabulate(rows, ("kernel", "label", "verdict", "mistake", "wall s", "CPU s"), floatfmt=".1f"))
    agreeing = sum(label == status for _, label, status, *_ in rows)
    print(f"\n{agreeing} of {len(rows)} verdicts agree with their labels.")
    return int(agreeing < len(rows))


if __name__ == "__main__":
    raise SystemExit(main())
