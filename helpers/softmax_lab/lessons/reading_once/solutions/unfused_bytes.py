# Generated from notebooks/source/09_reading_once.py


def unfused_bytes(N, M, itemsize):
    """Bytes read plus bytes written by unfused_softmax."""
    reads = 5 * N * M + 2 * N  # x twice, shifted, terms twice; m and s
    writes = 3 * N * M + 2 * N  # shifted, terms, the result; m and s
    return (reads + writes) * itemsize
