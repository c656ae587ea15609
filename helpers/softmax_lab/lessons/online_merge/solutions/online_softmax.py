# Generated from notebooks/source/03_online_merge.py
import math

import torch


def online_softmax(x, BLOCK_M):
    """Row-wise softmax, one tile at a time: a pass for m and s together, and a pass to write."""
    N, M = x.shape
    tiles = [slice(start, start + BLOCK_M) for start in range(0, M, BLOCK_M)]
    m, s = torch.full((N, 1), -math.inf), torch.zeros(N, 1)
    for columns in tiles:
        tile = x[:, columns]
        new_m = torch.maximum(m, tile.amax(dim=1, keepdim=True))
        # The tile is shifted by new_m directly, so only the old sum needs rescaling.
        s = s * torch.exp(m - new_m) + torch.exp(tile - new_m).sum(dim=1, keepdim=True)
        m = new_m

    weights = torch.empty_like(x)
    for columns in tiles:
        weights[:, columns] = torch.exp(x[:, columns] - m) / s
    return weights
