# Generated from notebooks/source/13_attention.py
import numpy as np


def reordered_matmul(a, b):
    """a @ b, with an innermost loop that moves only along rows."""
    (N, D), M = a.shape, b.shape[1]
    c = np.zeros((N, M), np.float32)
    for i in range(N):
        for d in range(D):
            for j in range(M):
                c[i, j] += a[i, d] * b[d, j]
    return c
