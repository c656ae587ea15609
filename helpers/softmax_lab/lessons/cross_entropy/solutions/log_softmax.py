# Generated from notebooks/source/12_cross_entropy.py
import torch


def log_softmax(x):
    """The logarithm of each row's softmax, even where the softmax itself would underflow."""
    shifted = x - x.amax(dim=1, keepdim=True)
    return shifted - torch.log(torch.exp(shifted).sum(dim=1, keepdim=True))
