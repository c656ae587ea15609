"""An answer's or a judge's process where there is no fork server."""

import os
import sys
import threading
import time
from importlib import import_module
from pathlib import Path


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main(role: str) -> None:
    if sys.platform != "linux":  # there a thread would stay outside the sandbox
        threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()
    # A library that prints as it loads must not write into the pipe.
    pipe = os.dup(1)
    os.dup2(2, 1)
    module = import_module(f"{__package__}.{role}")
    sys.stdout.flush()
    os.dup2(pipe, 1)
    os.close(pipe)
    module.run(Path.cwd())
    os._exit(0)
