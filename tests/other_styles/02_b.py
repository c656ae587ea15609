# ruff: noqa: E731, F821

# %% exercise="overflow_score"
import numpy as np

overflow_score = lambda dtype: np.log(torch.finfo(dtype).max)


# %% exercise="shift_rows"
def shift_rows(x):
    return (x.T - x.amax(1)).T


# %% exercise="stable_softmax"
def stable_softmax(x):
    a = x.numpy()
    m = a.max(axis=1, keepdims=True)
    e = np.exp(a - m)
    s = e.sum(axis=1, keepdims=True)
    return torch.from_numpy(e / s)


# %% exercise="log_sum_exp"
def top(x):
    return x.max(dim=1).values.reshape(len(x), 1)


def log_sum_exp(x):
    wide = x.double()
    s = (wide - top(wide)).exp().sum(1).unsqueeze(1)
    return (top(wide) + torch.log(s)).to(x.dtype)
