"""Makes one-token slips in right answers, checks each, and counts what the checks made of them. Linux only.

`run` writes one JSON record a line, and `show` reads them. Develop on one half of the exercises, and report on
the other. To measure another version of the package, put its `helpers` folder in PYTHONPATH.
"""

import argparse
import json
import os
from itertools import islice
from pathlib import Path

from mutation.tables import listing, summary

OUTCOMES = ("named", "unnamed", "wrongly passed", "harmless", "harmless, failed", "right, failed")


def run(options: argparse.Namespace) -> None:
    # A process that has started CUDA, or OpenMP's threads, cannot fork.
    os.environ.update(CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1", NUMBA_THREADING_LAYER="workqueue")
    from mutation import sorting
    from mutation.right_answers import half_of, right_answers
    from mutation.slips import mutants

    from softmax_lab import catalog

    chosen = [
        exercise.id
        for exercise in map(catalog.find, options.exercises or catalog.all_exercises())
        if half_of(exercise.id) == options.half and options.kind in (None, exercise.kind)
    ]
    if left_out := sorted(set(options.exercises or ()) - set(chosen)):
        raise SystemExit(f"Not in that half, or not of that kind: {', '.join(left_out)}.")
    with options.records.open("w", encoding="utf-8", buffering=1) as records:
        for exercise_id in chosen:
            answers = right_answers(exercise_id)
            sorting.warm_up(answers[0])
            for answer in answers if options.right_answers else ():
                print(json.dumps(sorting.sort_right_answer(answer, options.seed)), file=records)
            wanted = (
                each for each in mutants(exercise_id, options.seed) if options.slip in (None, each.slip)
            )
            for mutant in islice(wanted, options.mutants):
                print(json.dumps(sorting.sort_mutant(mutant, options.seed, options.audit)), file=records)
    print(summary(read(options.records)))


def show(options: argparse.Namespace) -> None:
    records = read(*options.records)
    print(listing(records, options.list, options.most, options.seed) if options.list else summary(records))


def read(*paths: Path) -> list[dict]:
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    running = commands.add_parser("run", help="check mutants")
    running.add_argument("records", type=Path, help="the file to write")
    running.add_argument("--half", choices=("develop", "report"), required=True)
    running.add_argument("--kind", choices=("kernel", "function"))
    running.add_argument("--exercises", nargs="+", metavar="ID")
    running.add_argument("--mutants", type=int, default=10, help="for each exercise (default: 10)")
    running.add_argument("--slip", help="only this kind, such as 'hard-wired' or 'wrong index'")
    running.add_argument(
        "--audit", type=float, default=0.1, help="the share of failures to compare (default: 0.1)"
    )
    running.add_argument("--right-answers", action="store_true", help="check the unchanged answers too")
    running.add_argument("--seed", type=int, default=0, help="of the mutants, and of the cases")
    running.set_defaults(command=run)
    showing = commands.add_parser("show", help="count the records of a run, or list some")
    showing.add_argument("records", type=Path, nargs="+")
    showing.add_argument(
        "--list", choices=OUTCOMES, help="a sample of these, each with its change and report"
    )
    showing.add_argument("--most", type=int, default=100)
    showing.add_argument("--seed", type=int, default=0)
    showing.set_defaults(command=show)
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
