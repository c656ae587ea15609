"""The command line that the recording scripts share, and the recording of a race."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..benchmark.race import compile_ours
from ..benchmark.standings import OURS, Problem, Standings
from ..device import Card, gpu
from .recordings import RECORDED
from .rig import Rig


def command_line(description: str | None) -> tuple[argparse.Namespace, Card]:
    """The options, and this machine's card. Without one, it exits."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--compile-only", action="store_true", help="fill the disk caches, and time nothing")
    parser.add_argument("--out", type=Path, default=RECORDED, metavar="DIR", help="where the recording goes")
    arguments = parser.parse_args()
    card = gpu()
    if card is None:
        raise SystemExit("Recording needs an NVIDIA GPU.")
    return arguments, card


def record(
    description: str | None,
    path: Path,
    problems: Sequence[Problem],
    compile_all: Callable[[Sequence[Problem], Card], None],
    race: Callable[[Rig, Sequence[Problem]], Iterator[Standings]],
    report: Callable[[Standings], object],
) -> None:
    arguments, card = command_line(description)
    started = time.perf_counter()
    # A timed run starts no processes for the rivals: it reads their caches, or compiles as it goes.
    (compile_all if arguments.compile_only else compile_ours)(problems, card)
    print(f"Compiled in {time.perf_counter() - started:.0f} s.", flush=True)
    if arguments.compile_only:
        return
    for standings in race(Rig(card), problems):
        standings.to_recording().save(arguments.out / path.name)
        heat = standings.heats[-1]
        print(
            f"{time.perf_counter() - started:.0f} s, {heat.problem}: {heat.results[OURS].outcome}", flush=True
        )
    print(report(standings))
    if not standings.correct:
        raise SystemExit("softmax_lab.softmax failed on some shapes, and the recording says so.")
