"""Checks, runs, times and draws the exercises of *Softmax, Tile by Tile*. `__init__.pyi` lists the names."""

import lazy_loader

# Loaded on first use, so that `softmax-lab doctor` starts even where torch does not.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
