# ruff: noqa: E731, F821

# %% exercise="softmax_one_row"
import numpy as np

E = torch.tensor(math.e)


def softmax_one_row(x):
    powers = E**x
    return powers / torch.dot(powers, torch.ones(len(x)))


# %% exercise="row_sums"
row_sums = lambda x: x @ torch.ones(x.shape[1], 1)


# %% exercise="naive_softmax"
def naive_softmax(x):
    e = np.exp(x.numpy())
    return torch.from_numpy(e / e.sum(axis=1)[:, None])


# %% exercise="softmax_with_temperature"
class Softmax:
    def __init__(self, temperature):
        self.temperature = temperature

    def __call__(self, x):
        cooled = x.double() / self.temperature
        e = (cooled - cooled.max(1).values.view(-1, 1)).exp()
        return (e.T / e.sum(1)).T.float()


def softmax_with_temperature(x, temperature=1.0):
    return Softmax(temperature)(x)
