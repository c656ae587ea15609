"""Times the plans that a problem could have beside today's, to improve the rule in `kernels/choosing.py`.

It needs a GPU. It prints the fastest plans of each problem, and writes them all to tuning.jsonl.
"""

import argparse
import json
import multiprocessing
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from softmax_lab import device
from softmax_lab.benchmark.problems import TORCHS, planned_launch
from softmax_lab.benchmark.results import DTYPES, FLOOR, Problem
from softmax_lab.benchmark.tuning import alternatives, time_plans
from softmax_lab.kernels.plans import Plan
from softmax_lab.kernels.running import traced
from softmax_lab.tilelang_bridge.batch_compiling import compile_together, renamed
from softmax_lab.timing.compiling import usable_cores
from softmax_lab.timing.gpu_timer import GpuTimer

PLANS_AT_ONCE = 4  # in one run of nvcc
FORM = rf"(?:((?:{'|'.join(TORCHS)})(?:_backward)?):)?(\d+)x(\d+)(?:x(\d+)|/(\d+))?:({'|'.join(DTYPES)})"


def problem(text: str) -> Problem:
    if not (found := re.fullmatch(FORM, text)):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not like 4096x50257:bf16 or softmax_backward:8x9x10:fp32"
        )
    operation, rows, columns, inner, pitch, precision = found.groups()
    operation = (operation or "softmax").replace("_backward", " backward")
    return Problem(int(rows), int(columns), precision, operation, int(inner or 1), int(pitch or 0))


def try_plans(gpu_lock: Any, task: tuple[Problem, Sequence[Plan]]) -> list[dict[str, Any]]:
    """Processes compile side by side, and take turns on the card."""
    (problem, plans), card = task, device.card()
    kernels = [
        renamed(traced(planned_launch(problem, card, plan)), f"plan{n}") for n, plan in enumerate(plans)
    ]
    jobs, _ = compile_together(kernels)
    with gpu_lock:
        calls = {
            plan: lambda *args, job=job: job.result()(*args) for plan, job in zip(plans, jobs, strict=True)
        }
        results = time_plans(problem, calls, GpuTimer(card))
        torch.cuda.empty_cache()
    floor_us = results.pop(FLOOR).device_us
    return [
        {
            "problem": str(problem),
            "ratio": found.device_us and round(found.device_us / floor_us, 3),
            "floor_us": floor_us,
            "description": f"{plan}, resident {plan.resident}",
            "plan": asdict(plan),
            "detail": found.detail,
        }
        for plan, found in results.items()
    ]


def tune(plans: Mapping[Problem, Sequence[Plan]], out: Path) -> None:
    tasks = [
        (problem, each[start : start + PLANS_AT_ONCE])
        for problem, each in plans.items()
        for start in range(0, len(each), PLANS_AT_ONCE)
    ]
    out.mkdir(parents=True, exist_ok=True)
    spawn, rows = multiprocessing.get_context("spawn"), []
    with spawn.Manager() as manager, ProcessPoolExecutor(usable_cores(), spawn) as pool:
        for timed in pool.map(partial(try_plans, manager.Lock()), tasks):
            rows += timed
            (out / "tuning.jsonl").write_text(
                "".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8"
            )
    for problem in plans:
        today, *_ = own = [row for row in rows if row["problem"] == str(problem)]
        right = sorted((row for row in own if row["ratio"]), key=lambda row: row["ratio"])
        print(
            f"{problem}: {len(right)} of {len(own)} plans are right; today's takes {today['ratio']} × the floor"
        )
        for row in right[:2]:
            print(f"  {row['ratio']:.3f} {row['description']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "problems", nargs="+", type=problem, metavar="[OPERATION:]ROWSxCOLUMNS[xINNER|/PITCH]:DTYPE"
    )
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR")
    arguments = parser.parse_args()
    card = device.gpu()
    if card is None:
        raise SystemExit("Tuning needs an NVIDIA GPU.")
    tune({each: alternatives(each, card) for each in arguments.problems}, arguments.out)


if __name__ == "__main__":
    main()
