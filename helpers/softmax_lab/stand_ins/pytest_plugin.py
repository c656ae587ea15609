"""Gives pytest's own processes, such as xdist's workers, the stand-ins. Without them they would skip the tests."""

from .installing import install

install()
