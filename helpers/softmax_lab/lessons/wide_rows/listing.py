"""Shows the source of the finished kernels' steps."""

import inspect

from ...kernels import pieces
from ...tilelang_bridge import plain_function


def print_pieces(*names: str) -> None:
    for name in names:
        print(inspect.getsource(plain_function(getattr(pieces, name))))
