# Generated from notebooks/source/10_wide_rows.py
import torch


def merge_slices(maxes, sums):
    """From the slices' pairs, of shape (N, P), to each row's m and s, of shape (N,)."""
    m = maxes.amax(dim=1)
    return m, (sums * torch.exp(maxes - m[:, None])).sum(dim=1)
