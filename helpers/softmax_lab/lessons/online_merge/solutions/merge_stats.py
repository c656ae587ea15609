# Generated from notebooks/source/03_online_merge.py
import torch


def merge_stats(max_a, sum_a, max_b, sum_b):
    """The (max, sum) of two parts together, given the (max, sum) of each."""
    m = torch.maximum(max_a, max_b)
    s = sum_a * torch.exp(max_a - m) + sum_b * torch.exp(max_b - m)
    return m, s
