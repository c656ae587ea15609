# ruff: noqa: F821, F842

# %% exercise="tiny_failure"
def tiny_failure():
    return torch.linspace(999, -999, 16)[None, ::2]


scores = tiny_failure()
print(run(tl_taught, scores.contiguous(), 1, 4))


# %% exercise="merge_masked"
def merge_masked(m1, s1, m2, s2):
    m, s = torch.empty_like(m1), torch.zeros_like(s1)
    for row in range(len(m1)):
        m[row] = top = max(m1[row].item(), m2[row].item())
        if top > -math.inf:
            s[row] = s1[row] * math.exp(m1[row].item() - top) + s2[row] * math.exp(m2[row].item() - top)
    return m, s


# %% exercise="robust_kernel"
@tilelang.jit
def tl_softmax(scores, rows: int, columns: int):
    N, M = T.const("N, M")
    scores: T.Tensor((N, M), T.float32)
    weights = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, rows), threads=256) as bx:
        T.annotate_safe_value({scores: -T.infinity(T.float32)})
        piece = T.alloc_fragment((rows, columns), T.float32)
        top = T.alloc_fragment((rows,), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        T.clear(total)
        for k in T.Serial(T.ceildiv(M, columns)):
            T.copy(scores[bx * rows, k * columns], piece)
            T.reduce_max(piece, top, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, columns)):
            T.copy(scores[bx * rows, k * columns], piece)
            for i, j in T.Parallel(rows, columns):
                piece[i, j] = T.exp(piece[i, j] - top[i])
            T.reduce_sum(piece, total, dim=1, clear=False)
        for k in T.Serial(T.ceildiv(M, columns)):
            T.copy(scores[bx * rows, k * columns], piece)
            for i, j in T.Parallel(rows, columns):
                piece[i, j] = T.exp(piece[i, j] - top[i]) / total[i]
            T.copy(piece, weights[bx * rows, k * columns])
    return weights


# %% exercise="exposing_inputs"
def exposing_inputs():
    torch.manual_seed(1)
    inputs = {}
    masks = torch.zeros(4, 768)
    masks[0, :256] = -math.inf
    masks[1, 256:] = -math.inf
    masks[2, 256:] = -1e9
    masks[3, 0] = 100
    inputs["masks"] = masks
    no_softmax = torch.randn(5, 600)
    no_softmax[0] = -math.inf
    no_softmax[1, 7] = math.inf
    no_softmax[2, 300] = math.nan
    inputs["no softmax"] = no_softmax
    for offset in (1e6, -1e9, torch.finfo(torch.float32).min):
        inputs[f"offset {offset:g}"] = torch.randn(2, 512) + offset
    inputs["ragged"] = torch.randn(17, 513) - 5
    inputs["one"] = torch.ones(1, 1)
    inputs["wide"] = torch.randn(32, 16384)
    inputs["wide and flat"] = torch.zeros(1, 16384)
    inputs["rising"] = torch.arange(4096.0).reshape(1, -1) / 10
    inputs["spread"] = torch.randn(3, 1000) * 30
    return inputs
