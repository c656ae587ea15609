# ruff: noqa: E731, F821, F842

# %% exercise="tiny_failure"
import numpy as np

ROW = torch.zeros(1, 8)
ROW[0, 3] = 200
tiny_failure = lambda: ROW


# %% exercise="merge_masked"
def merge_masked(max_a, sum_a, max_b, sum_b):
    maxima, sums = torch.stack([max_a, max_b]), torch.stack([sum_a, sum_b])
    m = maxima.amax(0)
    scale = torch.exp(maxima - m)
    scale[maxima.isinf()] = 0
    return m, (sums * scale).sum(0)


# %% exercise="robust_kernel"
def safe(m):
    return T.if_then_else(m == -T.infinity(T.float32), 0.0, m)


@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.dynamic("N"), T.dynamic("M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        x = T.alloc_shared((BLOCK_N, BLOCK_M), T.float32)
        e = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        old = T.alloc_fragment((BLOCK_N,), T.float32)
        top = T.alloc_fragment((BLOCK_N,), T.float32)
        part = T.alloc_fragment((BLOCK_N,), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        T.fill(total, 0)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M)):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], x)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                e[i, j] = T.if_then_else(k * BLOCK_M + j < M, x[i, j], -T.infinity(T.float32))
            T.copy(top, old)
            T.reduce_max(e, top, dim=1, clear=False)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                e[i, j] = T.exp2((e[i, j] - safe(top[i])) * LOG2_E)
            T.reduce_sum(e, part, dim=1)
            for i in T.Parallel(BLOCK_N):
                total[i] = total[i] * T.exp2((old[i] - safe(top[i])) * LOG2_E) + part[i]
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = T.exp2((A[row, column] - top[i]) * LOG2_E) / total[i]
    return B


# %% exercise="exposing_inputs"
def matrix(*rows):
    return torch.from_numpy(np.array(rows, dtype=np.float32))


def exposing_inputs():
    noise = np.random.default_rng(0).normal
    zeros, masked = [0.0] * 256, [-np.inf] * 256
    return {
        1: matrix(zeros + masked, masked + zeros, masked + masked, [np.inf] * 512, [np.nan] + [0.0] * 511),
        2: matrix(noise(size=300) + 1e6, noise(size=300) - 1e6, [-3e38] * 300, [3e38] * 300),
        3: matrix(*noise(size=(31, 777))),
        4: matrix(*noise(size=(3, 20))).T,
        5: matrix(
            np.linspace(-50, 50, 16384), np.linspace(50, -50, 16384), np.zeros(16384), noise(size=16384)
        ),
        6: matrix([-1, -2, -3], [0, -30, -60], [1000, 1000.1, 1000.2]),
        7: matrix([100.0] + [0.0] * 1023, [0.0] * 1023 + [100.0]),
    }
