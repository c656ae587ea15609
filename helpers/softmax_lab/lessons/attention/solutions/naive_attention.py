# Generated from notebooks/source/13_attention.py
import math

import numpy as np


def naive_attention(q, k, v):
    """softmax(q kᵀ / √D) v, for every head of every passage."""
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    terms = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights = terms / terms.sum(axis=-1, keepdims=True)
    return weights @ v
