# Generated from notebooks/source/11_ninetoothed.py
import functools

import torch
import ninetoothed
import ninetoothed.language as ntl
from ninetoothed import Tensor


@functools.cache
def make_softmax():
    def arrangement(x, output):
        return x.tile((1, -1)), output.tile((1, -1))

    def application(x, output):
        exps = ntl.exp(x - ntl.max(x))
        output = exps / ntl.sum(exps)

    fixed = {"constexpr": True}
    x, output = Tensor(2, other=float("-inf"), shape_options=fixed), Tensor(2, shape_options=fixed)
    return ninetoothed.make(arrangement, application, (x, output))


def nt_softmax(x):
    """The softmax of each row of an fp32 matrix, with one block to a row."""
    output = torch.empty_like(x)
    make_softmax()(x, output)
    return output
