# Generated from notebooks/source/00_start_here.py


def shares(x):
    """Each element's share of the total."""
    return x / x.sum()
