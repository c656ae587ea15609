# Generated from notebooks/source/01_naive_softmax.py
import torch


def naive_softmax(x):
    """Row-wise softmax: exp(x[i, j]) / sum over k of exp(x[i, k])."""
    exponentials = torch.exp(x)
    return exponentials / exponentials.sum(dim=1, keepdim=True)
