# Generated from notebooks/source/08_low_precision.py
import math

import torch


def safe_exp(x, m):
    """exp(x - m) in fp32, and 0 where x is -inf."""
    shift = torch.where(m == -math.inf, 0.0, m.float())
    return torch.exp(x.float() - shift)
