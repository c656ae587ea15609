# Generated from notebooks/source/01_naive_softmax.py
import torch


def softmax_one_row(x):
    """Weights for one row of scores: exp(x[j]) / sum over k of exp(x[k])."""
    exponentials = torch.exp(x)
    return exponentials / exponentials.sum()
