# Generated from notebooks/source/06_block_sizes.py


def least_time(N, M, terabytes_per_second):
    """Microseconds to move the bytes that no fp32 softmax can avoid moving."""
    bytes_moved = 2 * 4 * N * M  # each value is read once and written once
    return bytes_moved / (terabytes_per_second * 1e6)
