# ruff: noqa: F821


# %% exercise="flat_index"
def flat_index(passage, head, token, feature, sizes):
    return np.ravel_multi_index((passage, head, token, feature), sizes)


# %% exercise="naive_attention"
def naive_attention(queries, keys, values):
    scores = (queries[:, :, :, None] * keys[:, :, None] / np.sqrt(queries.shape[3])).sum(axis=4)
    scores -= scores.max(axis=3)[:, :, :, None]
    np.exp(scores, out=scores)
    return np.einsum("bhnm,bhmd->bhnd", scores, values) / scores.sum(axis=3)[:, :, :, None]


# %% exercise="reordered_matmul"
def reordered_matmul(left, right):
    product = np.zeros((len(left), len(right[0])), np.float32)
    for d in range(len(right)):
        for i in range(len(left)):
            factor = left[i][d]
            for j in range(len(right[d])):
                product[i][j] += factor * right[d][j]
    return product


# %% exercise="blocked_matmul"
@njit
def stretch(number, side, size):
    return span(number * side, min(number * side + side, size))


def blocked_matmul(left, right, side):
    N, D = left.shape
    M = right.shape[1]
    product = np.zeros((N, M), np.float32)
    for across in range(math.ceil(M / side)):
        for deep in range(math.ceil(D / side)):
            for down in range(math.ceil(N / side)):
                for d in stretch(deep, side, D):
                    for i in stretch(down, side, N):
                        for j in stretch(across, side, M):
                            product[i, j] = product[i, j] + left[i, d] * right[d, j]
    return product


a, b = np.ones((2, 3)), [[1], [2], [3]]  # left over from trying it out


# %% exercise="fused_attention"
def fused_attention(queries, keys, values):
    B, H, N, D = queries.shape
    result = np.zeros((B, H, N, D), np.float32)
    for step in prange(B * H * N):
        i, h, b = step % N, step // N % H, step // (N * H)
        scores = np.zeros(keys.shape[2], np.float32)
        for j in range(len(scores)):
            scores[j] = (queries[b, h, i] * keys[b, h, j]).sum() / math.sqrt(D)
        terms = np.exp(scores - scores.max())
        for j, term in enumerate(terms):
            result[b, h, i] += term * values[b, h, j]
        result[b, h, i] /= terms.sum()
    return result
