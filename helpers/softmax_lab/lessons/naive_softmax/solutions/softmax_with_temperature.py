# Generated from notebooks/source/01_naive_softmax.py
import torch


def softmax_with_temperature(x, temperature):
    """Row-wise softmax of x / temperature."""
    exponentials = torch.exp(x / temperature)
    return exponentials / exponentials.sum(dim=1, keepdim=True)
