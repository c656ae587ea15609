"""softmax_lab.softmax between the benchmark's shapes: matrices of one size, from narrow to wide."""

from collections.abc import Iterator, Sequence

from ..timing.recordings import RECORDED
from ..timing.rig import Rig
from .race import race
from .standings import COPY, DTYPES, OURS, TORCH, Problem, Standings

WIDTHS_RECORDING = RECORDED / "widths.json"
MATRIX_BYTES = 256 * 2**20

_POWERS_OF_TWO = (
    16,
    64,
    128,
    256,
    1024,
    2048,
    4096,
    8192,
    16384,
    32768,
    65536,
    131072,
    262144,
    524288,
    2**20,
)
_ONE_PAST = (17, 129, 1025, 4097, 16385, 32769, 65537, 262145)  # where padding to a power of two costs most
_JUST_OUTGROWN = (8201, 16401, 33001, 66001, 132001, 263001, 530001, 650001)  # where a plan is emptiest
_ODD = (23, 33, 63, 77, 197, 577, 2999, 9999, 50257, 100003, 999999)
_IN_BETWEEN = (48, 384, 768, 1536, 6000, 12288, 24000, 200064, 400000)
WIDTHS = tuple(sorted(_POWERS_OF_TWO + _ONE_PAST + _JUST_OUTGROWN + _ODD + _IN_BETWEEN))
SWEEP = tuple(
    Problem(round(MATRIX_BYTES / (width * DTYPES[precision].itemsize)), width, precision)
    for precision in ("fp32", "bf16")
    for width in WIDTHS
)


def recorded_widths() -> Standings:
    """The sweep as scripts/record_widths.py ran it on a real card."""
    return Standings.replay(WIDTHS_RECORDING)


def race_widths(rig: Rig, problems: Sequence[Problem] = SWEEP) -> Iterator[Standings]:
    return race(problems, [OURS, COPY, TORCH], rig)
