"""Python loops over NumPy arrays: compiled by Numba for speed, or watched access by access."""
