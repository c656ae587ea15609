"""Does the simulator give what a GPU gives, on random kernels?

`compile` needs nvcc and no GPU. `run` needs an H100 or H200, and records its outputs. `compare` needs neither: it
simulates each recorded kernel, and counts those that agree, are refused and differ. `show` prints one kernel, and
`sample` cuts a recording down for the tests.
"""

import argparse
import os
import pickle
import re
import sys
import time
from collections import Counter
from pathlib import Path

RECORDING = "agreement.json.xz"


def compile_kernels(options: argparse.Namespace) -> None:
    deadline = time.monotonic() + options.seconds
    os.environ.update(CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1")
    from random_kernels.building import build

    built = build(range(options.seeds), options.processes, deadline)
    options.built.parent.mkdir(parents=True, exist_ok=True)
    options.built.write_bytes(pickle.dumps(built))


def run_kernels(options: argparse.Namespace) -> None:
    from random_kernels.running import run

    options.out.mkdir(parents=True, exist_ok=True)
    built = pickle.loads(options.built.read_bytes())
    run(built, time.monotonic() + options.seconds).save(options.out / RECORDING)


def compare_kernels(options: argparse.Namespace) -> None:
    from random_kernels.comparing import compare
    from random_kernels.generating import generate
    from random_kernels.recording import Recording

    recording, counts, refusals = Recording.load(options.recording), Counter(), Counter()
    for seed, (recorded_hash, outputs) in recording.outputs.items():
        if options.half and seed % 2 != options.half - 1:
            continue
        if (draft := generate(seed)).hash != recorded_hash:
            sys.exit(f"Seed {seed} no longer gives the kernel that was recorded.")
        verdict = compare(draft, outputs)
        counts[verdict.kind] += 1
        if verdict.kind == "differed":
            print(f"seed {seed} ({draft.family}): {verdict.why}", flush=True)
        elif verdict.kind == "refused":
            refusals[re.sub(r"^Line \d+ |(?<=int)\d+|(?<=than )[1-9]\d*", "", verdict.why)] += 1
    for why, count in refusals.most_common():
        print(f"{count:5} refused: {why}")
    summary = ", ".join(f"{counts[kind]} {kind}" for kind in ("agreed", "refused", "differed"))
    print(f"{counts.total()} kernels, recorded on {recording.about['card']}: {summary}.")


def sample_kernels(options: argparse.Namespace) -> None:
    from random_kernels.recording import Recording

    recording = Recording.load(options.recording)
    kept = {
        seed: each for seed, each in recording.outputs.items() if seed < options.below or seed in options.also
    }
    Recording(recording.about, kept).save(options.out)


def show_kernel(options: argparse.Namespace) -> None:
    from random_kernels.generating import generate

    print(generate(options.seed).source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    compiling, running = commands.add_parser("compile"), commands.add_parser("run")
    compiling.set_defaults(action=compile_kernels)
    compiling.add_argument("--seeds", type=int, default=3200)
    compiling.add_argument("--processes", type=int, default=os.cpu_count())
    running.set_defaults(action=run_kernels)
    running.add_argument("--out", type=Path, required=True, help=f"the folder for {RECORDING}")
    for command, seconds in ((compiling, 600), (running, 60)):
        command.add_argument("--built", type=Path, required=True, help="the file of compiled kernels")
        command.add_argument(
            "--seconds", type=float, default=seconds, help="then stop, and keep what is done"
        )
    comparing, showing = commands.add_parser("compare"), commands.add_parser("show")
    comparing.set_defaults(action=compare_kernels)
    comparing.add_argument("recording", type=Path)
    comparing.add_argument("--half", type=int, choices=(1, 2), help="the even seeds, or the odd")
    showing.set_defaults(action=show_kernel)
    showing.add_argument("seed", type=int)
    sampling = commands.add_parser("sample")
    sampling.set_defaults(action=sample_kernels)
    sampling.add_argument("recording", type=Path)
    sampling.add_argument("out", type=Path)
    sampling.add_argument("--below", type=int, default=100, help="keep every seed below this")
    sampling.add_argument("--also", type=int, nargs="*", default=[], help="and these")
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
