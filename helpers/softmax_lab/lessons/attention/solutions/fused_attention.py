# Generated from notebooks/source/13_attention.py
import math

import numpy as np
from numba import prange


def fused_attention(q, k, v):
    """Attention, one query at a time, with the queries shared among threads."""
    B, H, N, D = q.shape
    M = k.shape[2]
    scale = np.float32(1 / math.sqrt(D))
    out = np.zeros((B, H, N, D), np.float32)
    for row in prange(B * H * N):
        b, h, i = row // (H * N), row // N % H, row % N
        scores = np.empty(M, np.float32)  # made inside the prange, so no other thread has it
        for j in range(M):
            dot = np.float32(0)
            for d in range(D):
                dot += q[b, h, i, d] * k[b, h, j, d]
            scores[j] = dot * scale
        m = scores.max()
        s = np.float32(0)
        for j in range(M):
            term = np.exp(scores[j] - m)
            s += term
            for d in range(D):
                out[b, h, i, d] += term * v[b, h, j, d]
        for d in range(D):
            out[b, h, i, d] /= s
    return out
