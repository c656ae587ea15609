"""Shows the source of the finished kernels' steps."""

import inspect

from ...kernels import reducing
from ...tilelang_bridge import plain_function


def print_pieces(*names: str) -> None:
    for name in names:
        print(inspect.getsource(plain_function(getattr(reducing, name))))
