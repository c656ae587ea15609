"""Times the plans that a shape could have beside today's, to improve the rule in `kernels/plans.py`. Needs a GPU.

Without shapes it takes the recorded ones that miss a target, or are within 1% of missing one. It prints the fastest
plans of each, and writes them all to tuning.jsonl.
"""

import argparse
import json
import re
from dataclasses import asdict
from pathlib import Path

from softmax_lab import device
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.benchmark.results import DTYPES, OURS, Problem
from softmax_lab.benchmark.rivals import recorded_rivals
from softmax_lab.benchmark.tuning import alternatives, time_plans
from softmax_lab.benchmark.widths import recorded_widths
from softmax_lab.kernels import dispatch
from softmax_lab.kernels.plans import Plan
from softmax_lab.timing.compiling import compile_all, usable_cores
from softmax_lab.timing.gpu_timer import GpuTimer


def weakest() -> list[Problem]:
    return [
        entry.problem
        for entry in (*recorded_rivals().per_shape, *recorded_widths().per_shape)
        if (entry.ratio(OURS) or 0) > 1.09 or (entry.ratio(OURS, entry.fastest_rival) or 0) > 1.02
    ]


def shape(text: str) -> Problem:
    found = re.fullmatch(rf"([1-9]\d*)x([1-9]\d*):({'|'.join(DTYPES)})", text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 4096x50257:bf16")
    return Problem(int(found[1]), int(found[2]), found[3])


def compile_one(plan: Plan) -> None:
    """Only fills the disk cache. The timed run meets any failure again, and reports it."""
    bridge.compile_for_gpu(dispatch.traced(plan))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", type=shape, metavar="ROWSxCOLUMNS:DTYPE")
    parser.add_argument("--compile-only", action="store_true", help="fill the disk cache, and time nothing")
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR")
    arguments = parser.parse_args()
    card = device.gpu()
    if card is None:
        raise SystemExit("Tuning needs an NVIDIA GPU.")
    plans = {problem: alternatives(problem, card) for problem in arguments.shapes or weakest()}
    distinct = {plan: plan for each in plans.values() for plan in each}
    compile_all(compile_one, distinct, max(usable_cores() * 3 // 4, 1), in_processes=True)
    if arguments.compile_only:
        return
    arguments.out.mkdir(parents=True, exist_ok=True)
    with (arguments.out / "tuning.jsonl").open("w", encoding="utf-8") as log:
        for problem, candidates in plans.items():
            copy, results = time_plans(problem, candidates, GpuTimer(card))
            if copy is None:
                raise SystemExit(f"{problem} could not be timed: {results[candidates[0]].detail}")
            for plan, result in results.items():
                row = {"problem": problem, "copy_us": copy, "plan": asdict(plan), **asdict(result)}
                print(json.dumps(row), file=log, flush=True)
            ratios = {plan: each.device_us / copy for plan, each in results.items() if each.device_us}
            print(f"{problem}: copy {copy:.1f} µs; {len(ratios)} of {len(results)} plans are correct")
            for place, plan in enumerate(sorted(ratios, key=ratios.__getitem__)):
                if place < 4 or plan == candidates[0]:
                    today = "today" if plan == candidates[0] else ""
                    print(f"  {ratios[plan]:.3f} {today:5} {plan}, resident {plan.resident}")


if __name__ == "__main__":
    main()
