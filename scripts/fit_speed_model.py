"""Fit the speed model to a card's recording, and write the card into helpers/softmax_lab/profiling/cards.json.

    python scripts/fit_speed_model.py benchmarks/kernel_families/recordings/H200

The folder's name is the card's, and it holds the timings.json of scripts/record_kernel_families.py. This needs no GPU.
The rates are fitted to the families of the half "fit", and the typical error is that on the other half.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))

from family_recording.fitting import START, fit  # noqa: E402
from kernel_families import Point  # noqa: E402
from kernel_families.recorded import median_error, recorded_points  # noqa: E402
from tqdm import tqdm  # noqa: E402

from softmax_lab import tilelang_bridge as bridge  # noqa: E402
from softmax_lab.profiling import cards  # noqa: E402
from softmax_lab.profiling.analysis import analyse_launch  # noqa: E402
from softmax_lab.profiling.counts import count  # noqa: E402
from softmax_lab.profiling.demand import Demand  # noqa: E402
from softmax_lab.profiling.model import estimate  # noqa: E402
from softmax_lab.profiling.ptxas import CompilerFigures  # noqa: E402
from softmax_lab.timing.recording import Recording, Row  # noqa: E402


def described(name: str, recording: Recording) -> cards.CardModel:
    (card,) = recording.tables["card"]
    return cards.CardModel(
        name=name,
        arch=f"sm_{card['major']}{card['minor']}{'a' * (card['major'] >= 9)}",
        multiprocessors=card["multi_processor_count"],
        cycles_per_ns=card["clock_rate"] / 1e6,
        l2_bytes=card["L2_cache_size"],
        shared_bytes=card["shared_memory_per_multiprocessor"],
        registers=card["regs_per_multiprocessor"],
        warps=card["max_threads_per_multi_processor"] // 32,
        rates=START,
        typical_error=1.0,
        typical_error_guessing=1.0,
        recorded=recording.provenance.date,
    )


def demands_of(point: Point, row: Row, card: cards.CardModel) -> list[Demand]:
    """With the recorded registers, and with guessed ones."""
    traced = point.trace()
    if traced.fingerprint != row["fingerprint"]:
        raise SystemExit(f"{point.name} has changed since it was recorded. Record the card again.")
    lowered = bridge.lowered(traced, point.arguments(), card.arch)
    compiled = CompilerFigures(
        row["registers"], row["spill_bytes"], row["stack_bytes"], row["static_shared_bytes"]
    )
    counts = count(lowered.launches[0], {})
    return [analyse_launch(counts, lowered, figures, card).demand for figures in (compiled, None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    if not (path := folder / "timings.json").exists():
        parser.error(f"{folder} holds no timings.json")
    card = described(folder.name, Recording.load(path))
    halves: dict[str, list[tuple[Demand, float]]] = {"fit": [], "report": [], "guessing": []}
    for point, row in tqdm(recorded_points(path), "counting", disable=None):
        known, guessed = demands_of(point, row, card)
        halves[point.family.half].append((known, row["time_us"]))
        if point.family.half == "report":
            halves["guessing"].append((guessed, row["time_us"]))
    card = replace(card, rates=fit(card, halves["fit"]))
    errors = {
        half: median_error([estimate(work, card).time_us for work, _ in timed], [time for _, time in timed])
        for half, timed in halves.items()
    }
    card = replace(
        card, typical_error=round(errors["report"], 3), typical_error_guessing=round(errors["guessing"], 3)
    )
    cards.save(card)
    print(
        f"{card.name}: median error {errors['fit']:.1%} where it was fitted, and {errors['report']:.1%} elsewhere."
    )


if __name__ == "__main__":
    main()
