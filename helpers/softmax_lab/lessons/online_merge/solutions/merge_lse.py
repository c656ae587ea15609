# Generated from notebooks/source/03_online_merge.py
import torch


def merge_lse(lse_a, lse_b):
    """log(exp(lse_a) + exp(lse_b)), computed safely."""
    larger = torch.maximum(lse_a, lse_b)
    return larger + torch.log(torch.exp(lse_a - larger) + torch.exp(lse_b - larger))
