# Generated from notebooks/source/11_ninetoothed.py
import functools

import torch
import ninetoothed
import ninetoothed.language as ntl
from ninetoothed import Tensor


@functools.cache
def make_online_softmax(block_m):
    def arrangement(x, output):
        return x.tile((1, block_m)).tile((1, -1)), output.tile((1, block_m)).tile((1, -1))

    def application(x, output):
        m = float("-inf")
        s = 0.0
        for k in range(x.shape[1]):
            tile = x[0, k]
            new_m = ntl.maximum(m, ntl.max(tile))
            s = s * ntl.exp(m - new_m) + ntl.sum(ntl.exp(tile - new_m))
            m = new_m
        for k in range(x.shape[1]):
            output[0, k] = ntl.exp(x[0, k] - m) / s

    return ninetoothed.make(arrangement, application, (Tensor(2, other=float("-inf")), Tensor(2)))


def nt_online_softmax(x, block_m):
    """The softmax of each row of an fp32 matrix, in two passes of block_m columns at a time."""
    output = torch.empty_like(x)
    make_online_softmax(block_m)(x, output)
    return output
