"""Record times on this machine's GPU, for readers who have none.

Run it on an otherwise idle card whenever a timed kernel changes, then scripts/update_docs.py.
Every result is checked before it is timed. A long recording is saved as it goes.
"""

import argparse
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from tabulate import tabulate

from softmax_lab import lessons
from softmax_lab.device import gpu
from softmax_lab.timing.gpu_timer import GpuTimer
from softmax_lab.timing.recording import Recorder, Recording


def recorders() -> dict[str, Recorder]:
    """By the name of the file that each writes. A lesson lists its own in its timing.py."""
    folders = sorted(path.parent.name for path in Path(lessons.__file__).parent.glob("*/timing.py"))
    homes = ["benchmark.recorders", *(f"lessons.{name}.timing" for name in folders)]
    return {each.path.stem: each for home in homes for each in import_module(f"softmax_lab.{home}").RECORDERS}


def every_row(path: Path) -> str:
    tables = Recording.load(path).tables
    return "\n\n".join(f"{name}\n{tabulate(rows, headers='keys')}" for name, rows in tables.items() if rows)


def main(words: Sequence[str] | None = None) -> None:
    known = recorders()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=known, metavar="NAME", help=", ".join(known))
    parser.add_argument("--compile-only", action="store_true", help="fill the disk caches, and time nothing")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: over the shipped recording")
    arguments = parser.parse_args(words)
    recorder, card = known[arguments.name], gpu()
    if card is None:
        raise SystemExit("Recording needs an NVIDIA GPU.")
    if missing := card.lacks(recorder.features):
        raise SystemExit(f"This recording needs {' and '.join(missing)}, which {card.name} cannot run.")
    path = arguments.out / recorder.path.name if arguments.out else recorder.path
    started = time.perf_counter()
    for recording in recorder.run(GpuTimer(card, dry_run=arguments.compile_only)):
        if not arguments.compile_only:
            recording.save(path)
            rows = sum(map(len, recording.tables.values()))
            print(f"{time.perf_counter() - started:.0f} s: {rows} rows in {path}", flush=True)
    if not arguments.compile_only:
        print((recorder.report or every_row)(path))


if __name__ == "__main__":
    main()
