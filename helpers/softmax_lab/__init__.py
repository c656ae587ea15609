"""Checks, runs, times and draws the exercises of *Softmax, Tile by Tile*. `__init__.pyi` lists the names."""

import contextlib

import lazy_loader

from .after_import import after_import

# Loaded on first use, so that `softmax-lab doctor` starts even where torch does not.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _prepare_tilelang() -> None:
    # Another version of TileLang must still import, so that `softmax-lab doctor` can name it.
    with contextlib.suppress(ImportError, AttributeError):
        from .tilelang_bridge.without_gpu import prepare_tilelang

        prepare_tilelang()


after_import("tilelang", _prepare_tilelang)
