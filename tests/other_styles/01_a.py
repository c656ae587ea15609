# ruff: noqa: F821

# %% exercise="softmax_one_row"
def softmax_one_row(scores):
    assert scores.dim() == 1
    weights = scores.clone().exp_()
    weights /= weights.sum().item()
    return weights


scores = torch.tensor([2.0, 1.0, -1.0])
print(softmax_one_row(scores))


# %% exercise="row_sums"
def row_sums(x):
    totals = torch.zeros(len(x), 1)
    for i in range(len(x)):
        totals[i, 0] = sum(x[i].tolist())
    return totals


# %% exercise="naive_softmax"
def naive_softmax(matrix):
    N, M = matrix.shape
    print(f"{N} rows of {M}")
    rows = torch.exp(matrix).tolist()
    return torch.tensor([[value / sum(row) for value in row] for row in rows])


# %% exercise="softmax_with_temperature"
def softmax_with_temperature(scores, T):
    assert isinstance(T, int | float) and T > 0
    rows = []
    for row in scores:
        e = torch.exp(row / T)
        rows.append(e / e.sum().item())
    return torch.stack(rows)
