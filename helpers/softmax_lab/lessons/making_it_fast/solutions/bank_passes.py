# Generated from notebooks/source/15_making_it_fast.py


def bank_passes(row_length):
    """The passes over shared memory that a warp needs to read one column."""
    banks = [lane * row_length % 32 for lane in range(32)]
    return max(banks.count(bank) for bank in banks)
