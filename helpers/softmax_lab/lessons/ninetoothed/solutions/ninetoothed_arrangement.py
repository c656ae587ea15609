# Generated from notebooks/source/11_ninetoothed.py
import os

import ninetoothed

AUTOTUNE = os.environ.get("NINETOOTHED_AUTOTUNE") == "1"
BLOCK_SIZE = ninetoothed.block_size(lower_bound=256, upper_bound=1024) if AUTOTUNE else 1024


def arrangement(lhs, rhs, output):
    """The three symbolic vectors, each cut into tiles of BLOCK_SIZE."""
    return lhs.tile((BLOCK_SIZE,)), rhs.tile((BLOCK_SIZE,)), output.tile((BLOCK_SIZE,))
