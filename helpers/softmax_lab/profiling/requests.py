"""What the memory system makes of one warp's addresses. Each row of `addresses` is a warp; IDLE marks a lane."""

import numpy as np

from ..simulator.warps import WARP

SECTOR, CACHE_LINE = 32, 128
BANKS, BANK_BYTES = 32, 4
IDLE = -1


def _first_of_each(values: np.ndarray) -> np.ndarray:
    """In sorted rows, where a new value begins."""
    return (np.diff(values, axis=1, prepend=IDLE) != 0) & (values != IDLE)


def distinct(addresses: np.ndarray, *units: int) -> list[np.ndarray]:
    """For each unit of bytes, how many of them each warp touches."""
    ordered = np.sort(addresses, axis=1)
    return [_first_of_each(ordered // unit).sum(axis=1) for unit in units]


def bank_passes(addresses: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """How many passes over shared memory each warp's request takes, and how many it would without conflicts.

    A pass serves one word of each bank. Requests of 8 or 16 bytes a thread go a half or a quarter of a warp at a time.
    """
    unit = max(width, BANK_BYTES)
    lanes = WARP * BANK_BYTES // unit
    pieces = np.sort(addresses.reshape(-1, lanes) // unit, axis=1)
    slots = np.arange(len(pieces))[:, None] * lanes + pieces % lanes
    asked = np.bincount(slots[_first_of_each(pieces)], minlength=pieces.size).reshape(pieces.shape)
    passes = asked.max(axis=1).reshape(len(addresses), -1)
    return passes.sum(axis=1), (passes > 0).sum(axis=1)
