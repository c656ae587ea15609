"""Confines itself, and tries to get out. It exits with the reason if it can, or if it cannot be confined."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from . import Policy, enter


def _open_a_port() -> None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 0))


def main(outside: str) -> None:
    try:
        enter(Policy(Path.cwd()))
    except Exception as error:
        raise SystemExit(f"Landlock and seccomp cannot be used here ({error})") from None
    Path("own").write_text("allowed")
    escapes: dict[str, Callable[[], object]] = {
        "read a file outside its folder": Path(outside).read_text,
        "write a file outside its folder": lambda: Path(outside).write_text("changed"),
        "use the network": _open_a_port,
        "signal its parent": lambda: os.kill(os.getppid(), 0),
    }
    for name, attempt in escapes.items():
        with suppress(OSError):
            attempt()
            raise SystemExit(f"a confined process could still {name}")
