"""The random numbers of Philox 4x32-10 (Salmon and others, 2011), as cuRAND lays them out."""

from typing import Any

import numpy as np

_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = np.uint64(0x9E3779B9), np.uint64(0xBB67AE85)
_LOW = np.uint64(2**32 - 1)
_ROUNDS = 10


def _halves(number: Any) -> tuple[Any, Any]:
    return number & _LOW, number >> np.uint64(32)


def philox(seed: Any, sequence: Any, offset: Any) -> Any:
    """Each counter gives four numbers of a sequence. The arguments are uint64."""
    key, (a, b), (c, d) = _halves(seed), _halves(offset // np.uint64(4)), _halves(sequence)
    for _ in range(_ROUNDS):
        (low_a, high_a), (low_c, high_c) = _halves(_MULTIPLIERS[0] * a), _halves(_MULTIPLIERS[1] * c)
        a, b, c, d = high_c ^ b ^ key[0], low_c, high_a ^ d ^ key[1], low_a
        key = (key[0] + _KEY_STEPS[0]) & _LOW, (key[1] + _KEY_STEPS[1]) & _LOW
    return np.choose((offset % np.uint64(4)).astype(np.int64), (a, b, c, d))
