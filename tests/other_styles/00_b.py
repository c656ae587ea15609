# ruff: noqa: E731, F821

# %% exercise="shares"
import numpy as np

total = lambda values: np.sum(values)


def shares(x):
    values = x.numpy().astype(np.float64)
    return torch.from_numpy(values / total(values)).float()
