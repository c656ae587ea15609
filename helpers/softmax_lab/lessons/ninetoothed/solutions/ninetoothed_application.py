# Generated from notebooks/source/11_ninetoothed.py


def application(lhs, rhs, output):
    """Store lhs minus rhs in output."""
    output = lhs - rhs
