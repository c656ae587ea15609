# Generated from notebooks/source/08_low_precision.py
import torch


def kahan_sum(x):
    """The sum of each row of an N×M matrix, one column at a time, correcting each rounding."""
    total = compensation = torch.zeros_like(x[:, 0])
    for term in x.T:
        wanted = term + compensation
        new_total = total + wanted
        compensation = wanted - (new_total - total)
        total = new_total
    return total
