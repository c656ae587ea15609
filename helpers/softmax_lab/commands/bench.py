"""Check a softmax, then time it beside its rivals.

Without FILE: softmax_lab's operators, forward and backward, beside torch, torch.compile, Liger and QuACK; then a
training step. With --shape, only the softmax of those shapes.
With FILE: your kernel beside PyTorch. Without a GPU the simulator checks, and the times shown are a recording.
Exit status: 0 correct at every shape, 1 not, 2 could not run.
"""

import argparse
import contextlib
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..benchmark.bench import Bench
    from ..benchmark.shipped import ShippedBench


def _pair(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d*)[x×]([1-9]\d*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not two positive whole numbers, as in 64x4096")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="a .py file that defines tl_softmax(A, BLOCK_N, BLOCK_M) (default: softmax_lab.softmax)",
    )
    parser.add_argument("--tile", type=_pair, metavar="NxM", help="for FILE; default: 16x256")
    parser.add_argument(
        "--shape", type=_pair, action="append", metavar="NxM", help="fp32; may be given repeatedly"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def _bench_file(arguments: argparse.Namespace) -> "Bench":
    from ..benchmark.bench import bench
    from ..execution.answer_file import answer_from_file
    from ..timing.sweep import SHAPES

    if not arguments.file.is_file():
        raise FileNotFoundError(f"There is no file {arguments.file}.")
    block_n, block_m = arguments.tile or (16, 256)
    return bench(answer_from_file(arguments.file, "tl_softmax"), block_n, block_m, arguments.shape or SHAPES)


def _bench_shipped(arguments: argparse.Namespace) -> "ShippedBench":
    from ..benchmark.results import Problem
    from ..benchmark.shipped import bench_shipped

    if arguments.tile:
        raise ValueError("--tile needs a FILE: softmax_lab.softmax chooses its own tiles.")
    problems = [Problem(rows, columns, "fp32") for rows, columns in dict.fromkeys(arguments.shape or ())]
    with contextlib.redirect_stdout(sys.stderr):  # progress, and whatever the compilers print
        return bench_shipped(problems)


def main(arguments: argparse.Namespace) -> int:
    from ..errors import RunFailed

    try:
        table = _bench_file(arguments) if arguments.file else _bench_shipped(arguments)
    except (RunFailed, OSError, RuntimeError, TypeError, ValueError) as error:
        if arguments.json:
            print(json.dumps({"correct": None, "error": str(error)}))
        else:
            print(f"Could not run the benchmark. {error}", file=sys.stderr)
        return 2
    print(json.dumps(table.to_json(), indent=2) if arguments.json else table)
    return 0 if table.correct else 1
