# Generated from notebooks/source/09_reading_once.py


def widest_load(M, itemsize):
    """16, 8, 4 or 2."""
    for size in (16, 8, 4, 2):
        if M * itemsize % size == 0:
            return size
