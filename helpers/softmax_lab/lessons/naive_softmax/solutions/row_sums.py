# Generated from notebooks/source/01_naive_softmax.py


def row_sums(x):
    """The total of each row of an (N, M) tensor, as an (N, 1) column."""
    return x.sum(dim=1, keepdim=True)
