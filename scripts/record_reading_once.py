"""Record lesson 09's times on this machine's GPU, for learners who have none.

    python scripts/record_reading_once.py [--compile-only] [--out DIR]

Run it whenever one of the three kernels changes, on an otherwise idle card. Each result is checked against
the float64 softmax before it is timed.
"""

import torch

from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax
from softmax_lab.lessons.reading_once.solutions.row_in_registers import tl_row_softmax
from softmax_lab.lessons.reading_once.three_pass import tl_three_pass
from softmax_lab.lessons.reading_once.timing import ALL_HEATS, RECORDING, Race, compile_all, measure
from softmax_lab.timing.recorder import command_line
from softmax_lab.timing.rig import Rig

KERNELS = tl_three_pass, tl_softmax, tl_row_softmax


def main() -> None:
    arguments, card = command_line(__doc__)
    if arguments.compile_only:
        compile_all(Rig(card), ALL_HEATS, *KERNELS)
        return
    torch.manual_seed(0)
    recording = measure(Rig(card), ALL_HEATS, *KERNELS)
    recording.save(arguments.out / RECORDING.name)
    for heat, times in Race.of(recording, card.name).times.items():
        print(*heat, times)


if __name__ == "__main__":
    main()
