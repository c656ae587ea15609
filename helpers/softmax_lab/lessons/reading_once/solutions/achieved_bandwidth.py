# Generated from notebooks/source/09_reading_once.py


def achieved_bandwidth(N, M, itemsize, microseconds):
    """The bytes that no softmax can avoid moving, per unit of time, in TB/s."""
    needed = 2 * N * M * itemsize
    return needed / (microseconds * 1e-6) / 1e12
