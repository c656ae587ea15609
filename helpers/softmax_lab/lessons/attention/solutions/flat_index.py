# Generated from notebooks/source/13_attention.py


def flat_index(b, h, i, d, shape):
    """The position of element [b, h, i, d] in the memory of an array of this shape."""
    B, H, N, D = shape
    return ((b * H + h) * N + i) * D + d
