# Generated from notebooks/source/06_block_sizes.py
import math


def blocks_and_steps(N, M, BLOCK_N, BLOCK_M):
    """(blocks started, tiles that one block visits in both passes)"""
    blocks = math.ceil(N / BLOCK_N)
    tiles_per_pass = math.ceil(M / BLOCK_M)
    return blocks, 2 * tiles_per_pass
