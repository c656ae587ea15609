# ruff: noqa: E731, F821

# %% exercise="three_pass_softmax"
import numpy as np


def three_pass_softmax(x, BLOCK_M):
    N, M = x.shape
    tiles = [slice(start, start + BLOCK_M) for start in range(0, M, BLOCK_M)]
    m = torch.stack([x[:, columns].amax(1) for columns in tiles]).amax(0)[:, None]
    s = sum((x[:, columns] - m).exp().sum(1, keepdim=True) for columns in tiles)
    weights = x.clone()
    for columns in reversed(tiles):
        weights[:, columns] = (x[:, columns] - m).exp() / s
    return weights


# %% exercise="merge_stats"
def merge_stats(max_a, sum_a, max_b, sum_b):
    maxima, sums = [], []
    for row in range(len(max_a)):
        m = max(max_a[row], max_b[row])
        maxima.append(m)
        sums.append(sum_a[row] * torch.exp(max_a[row] - m) + sum_b[row] * torch.exp(max_b[row] - m))
    return torch.stack(maxima), torch.stack(sums)


# %% exercise="online_softmax"
class Running:
    def __init__(self, rows):
        self.m = np.full((rows, 1), -np.inf, dtype=np.float32)
        self.s = np.zeros((rows, 1), dtype=np.float32)

    def add(self, tile):
        m = np.maximum(self.m, tile.max(axis=1, keepdims=True))
        self.s = self.s * np.exp(self.m - m) + np.exp(tile - m).sum(axis=1, keepdims=True)
        self.m = m


def online_softmax(x, BLOCK_M):
    N, M = x.shape
    tiles = [slice(start, start + BLOCK_M) for start in range(0, M, BLOCK_M)]
    state = Running(N)
    for columns in tiles:
        state.add(x[:, columns].numpy())
    return torch.from_numpy(
        np.hstack([np.exp(x[:, columns].numpy() - state.m) / state.s for columns in tiles])
    )


# %% exercise="merge_lse"
merge_lse = lambda a, b: torch.maximum(a, b) + torch.log1p(torch.exp(-(a - b).abs()))

# %% exercise="weights_from_lse2"
TO_BASE_2 = torch.tensor(LOG2_E)


def weights_from_lse2(x, lse2):
    z = x.clone()
    z *= TO_BASE_2
    z -= lse2
    return z.exp2_()
