# Generated from notebooks/source/03_online_merge.py
import math

import torch


def three_pass_softmax(x, BLOCK_M):
    """Row-wise softmax, one tile at a time: a pass for m, a pass for s, and a pass to write."""
    N, M = x.shape
    tiles = [slice(start, start + BLOCK_M) for start in range(0, M, BLOCK_M)]  # read one as x[:, columns]
    m = torch.full((N, 1), -math.inf)
    for columns in tiles:
        m = torch.maximum(m, x[:, columns].amax(dim=1, keepdim=True))

    s = torch.zeros(N, 1)
    for columns in tiles:
        s = s + torch.exp(x[:, columns] - m).sum(dim=1, keepdim=True)

    weights = torch.empty_like(x)
    for columns in tiles:
        weights[:, columns] = torch.exp(x[:, columns] - m) / s
    return weights
