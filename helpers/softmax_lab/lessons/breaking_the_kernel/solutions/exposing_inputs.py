# Generated from notebooks/source/07_breaking_the_kernel.py
import math

import torch


def exposing_inputs():
    """{name: matrix}, with at least one input that each of the seven kernels gets wrong."""
    spike, left_padding, one_nan = torch.zeros(3, 1, 512)
    spike[0, 0] = 100
    left_padding[0, :256] = -math.inf
    one_nan[0, 7] = math.nan
    return {
        "a spike": spike,
        "left padding": left_padding,
        "a ramp near a million": torch.linspace(0, 5, 512)[None, :] + 1e6,
        "very low": torch.full((1, 512), -20000.0),
        "very low and ragged": torch.full((1, 300), -20000.0),
        "one NaN": one_nan,
        "very wide": torch.zeros(1, 8192),
    }
