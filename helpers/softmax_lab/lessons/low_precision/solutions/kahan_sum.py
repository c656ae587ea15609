# Generated from notebooks/source/08_low_precision.py
import torch


def kahan_sum(x):
    """The sum of each row of an N×M matrix, one column at a time, making up for each rounding."""
    total = owed = torch.zeros_like(x[:, 0])
    for term in x.T:
        wanted = term + owed
        new_total = total + wanted
        owed = wanted - (new_total - total)
        total = new_total
    return total
