# Generated from notebooks/source/14_flash_attention.py
import math

import numpy as np


def flash_attention(q, k, v, BLOCK_N=128, BLOCK_M=128):
    """Attention with one tile of scores at a time. q is (B, H, N, D); k and v are (B, H, M, D)."""
    B, H, N, D = q.shape
    M = k.shape[2]
    out = np.empty_like(q)
    for b, h in np.ndindex(B, H):  # every head of every passage
        for first in range(0, N, BLOCK_N):
            rows = slice(first, first + BLOCK_N)
            queries = q[b, h, rows]
            m = np.full((len(queries), 1), -np.inf, np.float32)
            s, o = np.zeros_like(m), np.zeros_like(queries)
            for start in range(0, M, BLOCK_M):
                keys, values = k[b, h, start : start + BLOCK_M], v[b, h, start : start + BLOCK_M]
                scores = queries @ keys.T / math.sqrt(D)
                new_m = np.maximum(m, scores.max(axis=1, keepdims=True))
                factor, terms = np.exp(m - new_m), np.exp(scores - new_m)
                s = s * factor + terms.sum(axis=1, keepdims=True)
                o = o * factor + terms @ values
                m = new_m
            out[b, h, rows] = o / s
    return out
