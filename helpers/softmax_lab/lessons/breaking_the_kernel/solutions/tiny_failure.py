# Generated from notebooks/source/07_breaking_the_kernel.py
import torch


def tiny_failure():
    """An fp32 tensor of shape (1, 8) on which tl_taught(x, 1, 4) gives all zeros."""
    x = torch.zeros(1, 8)
    x[0, 0] = 100
    return x
