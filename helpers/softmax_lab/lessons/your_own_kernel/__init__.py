"""17 · Your own kernel: the names that its notebook imports."""

from .. import exports

__getattr__, __all__ = exports(__name__, {".figures": ["draw_errors", "draw_method"]})
