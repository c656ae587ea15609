# Generated from notebooks/source/02_max_shift.py
import math

import torch


def overflow_score(dtype):
    """The x for which exp(x) is the largest finite number of this dtype."""
    return math.log(torch.finfo(dtype).max)
