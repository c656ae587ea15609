# Generated from notebooks/source/03_online_merge.py
import math

import torch

LOG2_E = math.log2(math.e)


def weights_from_lse2(x, lse2):
    """Softmax weights from raw scores and the base-2 logarithm of each row's total."""
    return torch.exp2(x * LOG2_E - lse2)
