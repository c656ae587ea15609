# Generated from notebooks/source/07_breaking_the_kernel.py
import math

import torch


def merge_masked(max_a, sum_a, max_b, sum_b):
    """The (max, sum) of two parts of a row, in base e. An empty part has (-inf, 0)."""
    m = torch.maximum(max_a, max_b)
    shift = torch.where(m == -math.inf, 0.0, m)
    return m, sum_a * torch.exp(max_a - shift) + sum_b * torch.exp(max_b - shift)
