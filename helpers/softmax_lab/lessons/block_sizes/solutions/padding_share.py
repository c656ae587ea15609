# Generated from notebooks/source/06_block_sizes.py
import math


def padding_share(N, M, BLOCK_N, BLOCK_M):
    """The share of the tiles' slots that lie outside the matrix, from 0 to 1."""
    height = math.ceil(N / BLOCK_N) * BLOCK_N
    width = math.ceil(M / BLOCK_M) * BLOCK_M
    return 1 - (N * M) / (height * width)
