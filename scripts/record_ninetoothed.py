"""Record the times of lesson 11's kernels on this machine's GPU, for learners who have none.

    python scripts/record_ninetoothed.py [--compile-only] [--out DIR]

Run it whenever a kernel of lesson 11, or one of the TileLang kernels beside which it is timed, changes.
"""

from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax
from softmax_lab.lessons.first_kernel.solutions.vector_add_kernel import tl_add_1d
from softmax_lab.lessons.ninetoothed.solutions.ninetoothed_add import nt_add_1d
from softmax_lab.lessons.ninetoothed.solutions.ninetoothed_online import nt_online_softmax
from softmax_lab.lessons.ninetoothed.solutions.ninetoothed_softmax import nt_softmax
from softmax_lab.lessons.ninetoothed.timing import LENGTHS, RECORDING, WIDTHS, Entrants, Times, measure
from softmax_lab.lessons.reading_once.solutions.row_in_registers import tl_row_softmax
from softmax_lab.timing.recorder import command_line
from softmax_lab.timing.rig import Rig

ENTRANTS = Entrants(nt_add_1d, nt_softmax, nt_online_softmax, tl_add_1d, tl_row_softmax, tl_softmax)


class UntimedRig(Rig):
    """Triton compiles on a kernel's first call, so its cache is filled by a run that times nothing."""

    def device_time(self, call, samples):
        return 0.0


def main() -> None:
    arguments, card = command_line(__doc__)
    rig = UntimedRig(card) if arguments.compile_only else Rig(card)
    times = Times(measure(ENTRANTS, LENGTHS, WIDTHS, rig), replayed=False)
    if not arguments.compile_only:
        times.recording.save(arguments.out / RECORDING.name)
        for table in times.recording.tables:
            for method, by_size in times.of(table).items():
                print(f"{table}, {method}, µs: {by_size}")
        print(f"autotuned block sizes: {times.chosen}")
    print(*times.failures, sep="\n")


if __name__ == "__main__":
    main()
