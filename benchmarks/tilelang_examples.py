"""How many of TileLang's own examples give the right result in the simulator?

    python benchmarks/tilelang_examples.py CHECKOUT [--only TEXT ...] [--results FILE [--retry]]

CHECKOUT is TileLang's source, at the version that is installed. Many examples import einops, and one scipy.
docs/simulating-scripts.md gives the method. The exit status is 1 if any result is wrong.
"""

import argparse
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from example_runs.finding import all_files

from softmax_lab.files import write_atomically
from softmax_lab.stand_ins.installing import install

FORMAT_VERSION = 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="files with one of these in their path"
    )
    parser.add_argument("--results", type=Path, metavar="FILE", help="keep the verdicts here, and reuse them")
    parser.add_argument("--retry", action="store_true", help="reuse only the verdicts that are right")
    parser.add_argument("--show", action="store_true", help="let the examples' output and tracebacks through")
    parser.add_argument("--left-out", action="store_true", help="list the files that do not count, and stop")
    arguments = parser.parse_args()
    if not (arguments.checkout / "examples").is_dir():
        parser.error(f"{arguments.checkout} has no folder named examples.")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    checkout, store = arguments.checkout.resolve(), arguments.results
    files = all_files(checkout / "examples")
    if arguments.left_out:
        print("\n".join(f"{name}: {reason}" for name, reason in files.items() if reason))
        return 0
    install()
    import torch
    from example_runs import judging
    from example_runs.table import RECIPES, script

    torch.set_num_threads(1)  # a pool of threads does not survive a fork
    stored = json.loads(store.read_text())["verdicts"] if store and store.exists() else {}
    names = [
        name for name, reason in files.items() if not reason and any(text in name for text in arguments.only)
    ]
    for name in names:
        if name not in stored or (arguments.retry and stored[name]["outcome"] != judging.RIGHT):
            stored[name] = asdict(judging.judge(checkout, name, RECIPES.get(name, script()), arguments.show))
            if store:
                write_atomically(
                    store, json.dumps({"format_version": FORMAT_VERSION, "verdicts": stored}, indent=1)
                )
        print("{outcome:15} {seconds:5.1f} s  {name}  {detail}".format(name=name, **stored[name]), flush=True)
    counts = Counter(stored[name]["outcome"] for name in names)
    print(f"\nOf {len(names)} files that define a kernel:")
    for outcome in judging.OUTCOMES:
        print(f"{counts[outcome]:5}  {outcome}  ({counts[outcome] / max(len(names), 1):.0%})")
    print("Left out:")
    for reason, count in Counter(filter(None, files.values())).most_common():
        print(f"{count:5}  {reason}")
    return 1 if counts[judging.WRONG] else 0


if __name__ == "__main__":
    raise SystemExit(main())
