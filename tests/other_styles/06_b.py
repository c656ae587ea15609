# ruff: noqa: E402, E731, F821

# %% exercise="blocks_and_steps"
import numpy as np

tiles = lambda length, size: np.ceil(length / size)


def blocks_and_steps(N, M, BLOCK_N, BLOCK_M):
    return tiles(N, BLOCK_N), 2 * tiles(M, BLOCK_M)


# %% exercise="padding_share"
from fractions import Fraction


def padding_share(N, M, BLOCK_N, BLOCK_M):
    return float(1 - Fraction(N * M, (N + -N % BLOCK_N) * (M + -M % BLOCK_M)))


# %% exercise="least_time"
BYTES = {"read": 4, "written": 4}
least_time = lambda N, M, terabytes_per_second: N * M * sum(BYTES.values()) / terabytes_per_second / 10**6
