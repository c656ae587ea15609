"""Record the times of lesson 10's kernels on this machine's GPU, for learners who have none.

    python scripts/record_wide_rows.py [--compile-only] [--out DIR]

Run it whenever a kernel of lesson 10, or lesson 07's robust kernel, changes. It needs a card with clusters.
"""

from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax
from softmax_lab.lessons.wide_rows.solutions.cluster_kernel import tl_cluster_softmax
from softmax_lab.lessons.wide_rows.solutions.finish_kernel import tl_finish
from softmax_lab.lessons.wide_rows.solutions.slice_stats_kernel import tl_slice_stats
from softmax_lab.lessons.wide_rows.timing import (
    RECORDED_ROWS,
    WIDE_ROWS_RECORDING,
    Entrants,
    WideRowTimes,
    compile_entrants,
    measure_wide_rows,
)
from softmax_lab.timing.recorder import command_line
from softmax_lab.timing.rig import Rig


def main() -> None:
    arguments, card = command_line(__doc__)
    if card.capability < (9, 0):
        raise SystemExit("Recording needs an NVIDIA GPU with clusters: sm_90 or later.")
    entrants = Entrants(tl_softmax, tl_slice_stats, tl_finish, tl_cluster_softmax)
    if arguments.compile_only:
        compile_entrants(entrants, RECORDED_ROWS, Rig(card))
        return
    recording = measure_wide_rows(entrants, RECORDED_ROWS, Rig(card))
    recording.save(arguments.out / WIDE_ROWS_RECORDING.name)
    for rows, times in WideRowTimes(recording, replayed=False).times.items():
        print(f"{rows} rows, µs: {times}")


if __name__ == "__main__":
    main()
