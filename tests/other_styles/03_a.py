# ruff: noqa: F821

# %% exercise="three_pass_softmax"
def three_pass_softmax(x, width):
    N, M = x.shape
    out = torch.zeros(N, M)
    for i in range(len(x)):
        m, s = -math.inf, 0.0
        for start in range(0, M, width):
            m = max(m, x[i, start : start + width].max().item())
        for start in range(0, M, width):
            s += torch.exp(x[i, start : start + width] - m).sum().item()
        for start in range(0, M, width):
            out[i, start : start + width] = torch.exp(x[i, start : start + width] - m) / s
    return out


x, BLOCK_M = torch.arange(40.0).reshape(2, 20), 8
print(three_pass_softmax(x, BLOCK_M))


# %% exercise="merge_stats"
def merge_stats(m1, s1, m2, s2):
    m, s = m1.clone(), s1.clone()
    second = m2 > m1
    m[second] = m2[second]
    s[second] = s2[second] + s1[second] * torch.exp(m1[second] - m2[second])
    s[~second] += s2[~second] * torch.exp(m2[~second] - m1[~second])
    return m, s


# %% exercise="online_softmax"
def merge(m, s, piece):
    new_m = torch.cat([m, piece], dim=1).amax(1, keepdim=True)
    return new_m, s.mul_((m - new_m).exp()).add_((piece - new_m).exp().sum(1, keepdim=True))


def online_softmax(x, BLOCK_M):
    pieces = x.split(BLOCK_M, dim=1)
    m = torch.full((len(x), 1), -math.inf)
    s = torch.zeros(len(x), 1)
    for piece in pieces:
        m, s = merge(m, s, piece)
    return torch.cat([(piece - m).exp() / s for piece in pieces], dim=1)


# %% exercise="merge_lse"
def merge_lse(a, b):
    merged = torch.empty_like(a)
    for row in range(len(a)):
        high, low = max(a[row].item(), b[row].item()), min(a[row].item(), b[row].item())
        merged[row] = high + math.log1p(math.exp(low - high))
    return merged


# %% exercise="weights_from_lse2"
def weights_from_lse2(scores, totals):
    return torch.stack([torch.exp2(scores[i] * LOG2_E - totals[i, 0].item()) for i in range(len(scores))])
