# Generated from notebooks/source/02_max_shift.py


def shift_rows(x):
    """x with each row's maximum subtracted from that row."""
    return x - x.amax(dim=1, keepdim=True)
