"""Imports torch and TileLang once, and forks each answer's process and each judge's.

It starts with a clean environment and never reads a submission. The checks are imported only in its second half,
which forks the judges, so an answer's memory holds no reference and no other student's work.
"""

import gc
import json
import os
import signal
import socket
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

MESSAGE_BYTES = 2**16


def main(answers: str, judges: str) -> None:
    role = import_module(f"{__package__}.answering")
    for name in (
        "tilelang.language",
        "softmax_lab.execution.tasks.general",
        "softmax_lab.execution.sandbox.linux",
    ):
        with suppress(Exception):  # whatever needs one of these will report it
            import_module(name)
    gc.freeze()  # or each child's first collection would copy every page
    if os.fork() == 0:
        answers, judges = judges, answers
        role = import_module(f"{__package__}.judging")
        import_module("softmax_lab.catalog").all_exercises()
        gc.freeze()
    os.close(int(judges))
    _serve(socket.socket(fileno=int(answers)), role)
    with suppress(ChildProcessError):
        while True:  # so that the grader can account for their time
            os.wait()
    os._exit(0)


def _serve(control: socket.socket, role: ModuleType) -> None:
    """A message is a folder, with two pipes, to start a process in; or the number of a killed one, to collect."""
    running = set()
    with suppress(OSError):
        while (received := socket.recv_fds(control, MESSAGE_BYTES, 2))[0]:
            message, pipes = json.loads(received[0]), received[1]
            if pipes:
                running.add(reply := _fork(control, role, Path(message), pipes))
            else:
                reply = os.waitstatus_to_exitcode(os.waitpid(message, 0)[1])
                running.discard(message)
            control.sendall(json.dumps(reply).encode())
    for process in running:  # the grader has gone
        with suppress(OSError):
            os.killpg(process, signal.SIGKILL)


def _fork(control: socket.socket, role: ModuleType, folder: Path, pipes: list[int]) -> int:
    if (process := os.fork()) == 0:
        try:
            os.setsid()
            control.close()
            for descriptor, pipe in enumerate(pipes):
                os.dup2(pipe, descriptor)
                os.close(pipe)
            role.run(folder)
        finally:
            os._exit(0)
    for pipe in pipes:
        os.close(pipe)
    return process
