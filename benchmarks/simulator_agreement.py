"""Does the simulator give what a GPU gives, on random kernels?

`compile` needs nvcc and no GPU. `run` needs an H100 or H200, and records its outputs.
"""

import argparse
import os
import pickle
import time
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    compiling, running = commands.add_parser("compile"), commands.add_parser("run")
    compiling.set_defaults(action=compile_kernels)
    compiling.add_argument("--seeds", type=int, default=4000)
    compiling.add_argument("--processes", type=int, default=os.cpu_count())
    running.set_defaults(action=run_kernels)
    running.add_argument("--out", type=Path, required=True, help=f"the folder for {RECORDING}")
    for command, seconds in ((compiling, 600), (running, 60)):
        command.add_argument("--built", type=Path, required=True, help="the file of compiled kernels")
        command.add_argument(
            "--seconds", type=float, default=seconds, help="then stop, and keep what is done"
        )
    options = parser.parse_args()
    options.action(options)


if __name__ == "__main__":
    main()
