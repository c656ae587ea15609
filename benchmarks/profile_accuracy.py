"""`profile` against a real card, on the families of kernels that its model was not fitted to. Needs no GPU.

python benchmarks/profile_accuracy.py [--card H200] [--half report] [--list]
python benchmarks/profile_accuracy.py --wait
"""

import argparse
import itertools
import time

import numpy as np
import torch
from kernel_families.recorded import FOLDER, median_error, recorded_points
from tabulate import tabulate
from tqdm import tqdm

from softmax_lab import catalog, profile
from softmax_lab.profiling.analysis import analyse
from softmax_lab.profiling.cards import model_for


def share(outcomes) -> str:
    outcomes = list(outcomes)
    return f"{np.mean(outcomes):.1%} of {len(outcomes):,}" if outcomes else "not recorded"


def sectors_agree(found, counted: dict) -> bool:
    for kind in ("load", "store"):
        ours = getattr(found, f"{kind}_sectors") / max(getattr(found, f"{kind}_requests"), 1)
        nsights = counted[f"{kind}_sectors"] / max(counted[f"{kind}_requests"], 1)
        if abs(ours - nsights) > 0.1 * nsights:
            return False
    return True


def accuracy(card_name: str, half: str, listed: bool) -> None:
    card, folder = model_for(card_name), FOLDER / model_for(card_name).name
    recorded = [
        (point, row) for point, row in recorded_points(folder / "timings.json") if point.family.half == half
    ]
    counters = folder / "counters.json"
    counted = {point.name: row for point, row in recorded_points(counters)} if counters.exists() else {}
    results = [
        (point, row, analyse(point.trace(), point.arguments(), card))
        for point, row in tqdm(recorded, disable=None)
    ]
    timed = [(point, row["time_us"], found) for point, row, found in results if found.time_us is not None]
    estimated, measured = np.array([(found.time_us, time_us) for _, time_us, found in timed]).T
    pairs = [(a, b) for a, b in itertools.permutations(timed, 2) if a[1] >= 1.5 * b[1]]
    rivals = [(a, b) for a, b in pairs if (a[0].family, a[0].case.size) == (b[0].family, b[0].case.size)]
    table = {
        "Families, and points with an estimate": f"{len({each[0].family for each in results})}; "
        f"{len(timed)} of {len(results)}",
        "Sectors per request within 10% of Nsight's": share(
            sectors_agree(found, counted[point.name]) for point, _, found in results if point.name in counted
        ),
        "Load requests within 10% of Nsight's": share(
            abs(found.load_requests - counted[point.name]["load_requests"])
            <= 0.1 * counted[point.name]["load_requests"]
            for point, _, found in results
            if point.name in counted
        ),
        "Registers within 20%": share(
            abs((found.registers or 0) / row["registers"] - 1) <= 0.2 for _, row, found in results
        ),
        "Median error of the time": f"{median_error(estimated, measured):.1%}",
        "The same, guessing a copy's time": f"{median_error([found.copy_us for *_, found in timed], measured):.1%}",
        "Times within a factor of two": share(np.abs(np.log2(estimated / measured)) <= 1),
        "Pairs 1.5× apart, in the right order": share(a[2].time_us > b[2].time_us for a, b in pairs),
        "The same, for one job at one size": share(a[2].time_us > b[2].time_us for a, b in rivals),
        "A planted bottleneck is the one named": share(
            found.bottleneck == point.planted for point, _, found in results if point.planted
        ),
    }
    if listed:
        rows = [
            (
                point.name,
                row["time_us"],
                found.time_us,
                point.planted,
                found.bottleneck,
                row["registers"],
                found.registers,
            )
            for point, row, found in sorted(results, key=lambda each: each[0].name)
        ]
        print(
            tabulate(
                rows, ["point", "measured", "estimated", "planted", "named", "nvcc", "NVRTC"], floatfmt=".1f"
            )
        )
    print(f"{card.name}, half {half!r}\n{tabulate(table.items())}")


def wait() -> None:
    kernel = catalog.course_answer("two_pass_kernel")
    profile(kernel, torch.empty(8, 128, device="meta"), 1, 128)._repr_html_()  # for the imports
    for shape in ((8192, 4096), (81920, 4096), (8192, 40960)):
        started = time.perf_counter()
        profile(kernel, torch.empty(shape, device="meta"), 16, 256)._repr_html_()
        print(f"{shape}: {time.perf_counter() - started:.2f} s, with its picture")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--card", default="H200")
    parser.add_argument("--half", choices=("report", "fit"), default="report")
    parser.add_argument("--list", action="store_true", help="every point too")
    parser.add_argument("--wait", action="store_true", help="how long one profile takes, instead")
    given = parser.parse_args()
    wait() if given.wait else accuracy(given.card, given.half, given.list)
