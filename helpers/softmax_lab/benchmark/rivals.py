"""softmax_lab.softmax beside a copy, torch.softmax, torch.compile and Liger, on twelve shapes."""

from collections.abc import Iterator, Sequence

from ..device import Card
from ..timing.recordings import RECORDED
from ..timing.rig import Rig
from .contenders import CONTENDERS, rivals_compiling
from .race import compile_ours, race
from .standings import Problem, Standings

RIVALS_RECORDING = RECORDED / "rivals.json"
SMALL_CALL = Problem(64, 4096, "fp32")  # where the host's cost shows, so wall time is taken too
TWELVE = (
    SMALL_CALL,
    Problem(16384, 128, "fp32"),
    Problem(16384, 1024, "fp32"),
    Problem(4096, 4096, "fp32"),
    Problem(4096, 4096, "bf16"),
    Problem(4096, 16384, "bf16"),
    Problem(4096, 32768, "fp32"),
    Problem(4096, 50257, "bf16"),
    Problem(2048, 128256, "bf16"),
    Problem(1024, 262144, "fp32"),
    Problem(1, 128256, "fp32"),
    Problem(8, 151936, "bf16"),
)


def recorded_rivals() -> Standings:
    """The race as scripts/record_rivals.py ran it on a real card."""
    return Standings.replay(RIVALS_RECORDING)


def compile_everyone(problems: Sequence[Problem], card: Card) -> None:
    with rivals_compiling(problems):
        compile_ours(problems, card)


def race_rivals(rig: Rig, problems: Sequence[Problem] = TWELVE) -> Iterator[Standings]:
    return race(problems, list(CONTENDERS), rig, wall_time_on=[SMALL_CALL])
