# Generated from notebooks/source/02_max_shift.py
import torch


def log_sum_exp(x):
    """log(sum over k of exp(x[i, k])) for each row i, as an (N, 1) column."""
    m = x.amax(dim=1, keepdim=True)
    s = torch.exp(x - m).sum(dim=1, keepdim=True)
    return m + torch.log(s)
