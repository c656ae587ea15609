# Generated from notebooks/source/15_making_it_fast.py


def sectors_touched(stride, itemsize):
    """The number of 32-byte sectors in one warp's request."""
    return len({lane * stride * itemsize // 32 for lane in range(32)})
