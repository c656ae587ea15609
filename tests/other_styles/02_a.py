# ruff: noqa: F821

# %% exercise="overflow_score"
def overflow_score(kind):
    largest = torch.tensor(torch.finfo(kind).max, dtype=torch.float64)
    return largest.log().item()


# %% exercise="shift_rows"
def shift_rows(x):
    shifted = x.clone()
    for i in range(len(x)):
        shifted[i] -= max(x[i].tolist())
    return shifted


logits = torch.tensor([[1.0, 2.0], [5.0, 3.0]])
rows, columns = shift_rows(logits).shape


# %% exercise="stable_softmax"
def stable_softmax(scores):
    N, M = scores.shape
    out = torch.zeros(N, M)
    for i in range(N):
        row = scores[i].tolist()
        m = max(row)
        s = sum(math.exp(value - m) for value in row)
        out[i] = torch.tensor([math.exp(value - m) / s for value in row])
    return out


# %% exercise="log_sum_exp"
def log_sum_exp(x):
    column = []
    for row in x:
        m = row.max().item()
        column.append([m + math.log(torch.exp(row - m).sum().item())])
    return torch.tensor(column)
