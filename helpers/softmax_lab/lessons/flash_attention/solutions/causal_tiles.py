# Generated from notebooks/source/14_flash_attention.py
import math


def causal_tiles(first, BLOCK_N, BLOCK_M, M):
    """(whole, visited): how many tiles of keys need no mask, and how many are needed at all."""
    seen_by_all = min(first + 1, M)
    seen_by_any = min(first + BLOCK_N, M)
    return seen_by_all // BLOCK_M, math.ceil(seen_by_any / BLOCK_M)
