"""Record the times of lesson 12's cross-entropy kernel on this machine's GPU, for learners who have none.

    python scripts/record_cross_entropy.py [--compile-only] [--out DIR]

Run it whenever that kernel changes, on an otherwise idle card. Each setting's losses are checked against
float64 before it is timed.
"""

from softmax_lab.lessons.cross_entropy.solutions.cross_entropy_kernel import tl_cross_entropy
from softmax_lab.lessons.cross_entropy.timing import (
    CROSS_ENTROPY_RECORDING,
    RECORDED_SETTINGS,
    LossTimes,
    compile_settings,
    measure,
)
from softmax_lab.timing.recorder import command_line
from softmax_lab.timing.rig import Rig


def main() -> None:
    arguments, card = command_line(__doc__)
    if arguments.compile_only:
        compile_settings(tl_cross_entropy, RECORDED_SETTINGS, Rig(card))
        return
    recording = measure(tl_cross_entropy, RECORDED_SETTINGS, Rig(card))
    recording.save(arguments.out / CROSS_ENTROPY_RECORDING.name)
    result = LossTimes(recording, replayed=False)
    print(result.times, result.summary(), sep="\n")


if __name__ == "__main__":
    main()
