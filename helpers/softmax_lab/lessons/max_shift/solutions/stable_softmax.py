# Generated from notebooks/source/02_max_shift.py
import torch


def stable_softmax(x):
    """Row-wise softmax: exp(x - m) / s, where m is the row's maximum and s its sum of exp(x - m)."""
    m = x.amax(dim=1, keepdim=True)
    exponentials = torch.exp(x - m)
    s = exponentials.sum(dim=1, keepdim=True)
    return exponentials / s
