"""How long each core widget takes to redraw, from a control's change to the finished PNG. Target: 150 ms.

The trip to the browser is not included. Run it on an otherwise idle machine, or else with --cpu-time.
The explorer with estimates is moved while its worker is busy, as a learner would move it.
"""

import argparse
import random
import statistics
import time

from softmax_lab.lessons.block_sizes.widgets import latency_explorer, tiling_explorer
from softmax_lab.lessons.max_shift.solutions.stable_softmax import stable_softmax
from softmax_lab.lessons.max_shift.widgets import shift_slider
from softmax_lab.lessons.naive_softmax.solutions.naive_softmax import naive_softmax
from softmax_lab.lessons.online_merge.solutions.merge_stats import merge_stats
from softmax_lab.lessons.online_merge.widgets import merge_stepper
from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import tl_softmax
from softmax_lab.timing.sweep import recorded_sweep

WIDGETS = {
    "shift slider": lambda: shift_slider(naive_softmax, stable_softmax),
    "merge stepper": lambda: merge_stepper(merge_stats),
    "tiling explorer": tiling_explorer,
    "latency explorer": lambda: latency_explorer(recorded_sweep()),
    "with estimates": lambda: latency_explorer(recorded_sweep(), tl_softmax),
}


def other_values(control):
    if hasattr(control, "options"):
        values = [option[1] if isinstance(option, tuple) else option for option in control.options]
    else:
        values = range(control.min, control.max + 1, control.step)
    return [value for value in values if value != control.value]


def redraw_milliseconds(panel, moves, clock):
    chance = random.Random(0)
    for _ in range(moves):
        control = chance.choice(list(panel.controls.values()))
        value = chance.choice(other_values(control))
        started = clock()
        control.value = value
        yield (clock() - started) * 1e3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moves", type=int, default=60, help="random moves for each widget")
    parser.add_argument(
        "--cpu-time", action="store_true", help="count only the time that the callback computes"
    )
    arguments = parser.parse_args()
    clock = time.thread_time if arguments.cpu_time else time.perf_counter
    print(f"{'widget':<18}{'median ms':>10}{'slowest ms':>12}")
    for name, make in WIDGETS.items():
        times = list(redraw_milliseconds(make(), arguments.moves, clock))
        print(f"{name:<18}{statistics.median(times):10.0f}{max(times):12.0f}")
