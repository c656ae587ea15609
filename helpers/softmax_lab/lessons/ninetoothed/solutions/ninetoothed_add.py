# Generated from notebooks/source/11_ninetoothed.py
import functools
import os

import torch
import ninetoothed
from ninetoothed import Tensor

AUTOTUNE = os.environ.get("NINETOOTHED_AUTOTUNE") == "1"
BLOCK_SIZE = ninetoothed.block_size(lower_bound=256, upper_bound=1024) if AUTOTUNE else 1024


@functools.cache
def make_add():
    """The kernel that stores lhs + rhs in output."""

    def arrangement(lhs, rhs, output):
        return tuple(vector.tile((BLOCK_SIZE,)) for vector in (lhs, rhs, output))

    def application(lhs, rhs, output):
        output = lhs + rhs

    return ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)))


def nt_add_1d(lhs, rhs):
    """lhs + rhs, for fp16 vectors of any one length."""
    output = torch.empty_like(lhs)
    make_add()(lhs, rhs, output)
    return output
