# Generated from notebooks/source/08_low_precision.py
import torch


def tree_sum(x):
    """The sum of each row of an N×M matrix, as N values of the same dtype."""
    while x.shape[1] > 1:
        if x.shape[1] % 2:
            x = torch.cat([x, torch.zeros_like(x[:, :1])], dim=1)  # a partner for the last column
        x = x[:, 0::2] + x[:, 1::2]
    return x[:, 0]
