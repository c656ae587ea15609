"""The two ways to start an answer's process and its judge's: forked from a server, or afresh."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from ....execution import sandbox
from ....execution.sandbox.policy import Policy, clean_environment, python_command
from ..marks import GradingError
from .fork_server import MESSAGE_BYTES

ROLES = ("answering", "judging")
CANNOT_START = "A grading process could not start. Run `softmax-lab doctor`."


class Forking:
    def __init__(self, home: Path) -> None:
        pairs = [socket.socketpair() for _ in ROLES]
        self._controls = {role: near for role, (near, _) in zip(ROLES, pairs, strict=True)}
        far_ends = [far.fileno() for _, far in pairs]
        self._server = subprocess.Popen(
            python_command(f"{__package__}.fork_server", *map(str, far_ends)),
            cwd=home,
            env=clean_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=far_ends,
            start_new_session=True,  # Ctrl-C goes to the grader, which ends the rest
        )
        for _, far in pairs:
            far.close()

    def _ask(self, role: str, message: str | int, *pipes: int) -> int:
        try:
            socket.send_fds(self._controls[role], [json.dumps(message).encode()], pipes)
            return int(self._controls[role].recv(MESSAGE_BYTES))
        except (OSError, ValueError):
            raise GradingError(CANNOT_START) from None

    def start(self, role: str, folder: Path, _policy: Policy | None, incoming: int, outgoing: int) -> int:
        return self._ask(role, str(folder), incoming, outgoing)

    def exit_status(self, role: str, process: int) -> int:
        """Of a process that has ended or been killed. Until then its number is not given to another."""
        return self._ask(role, process)

    def close(self) -> None:
        for control in self._controls.values():
            control.close()
        self._server.wait()


class Spawning:
    """Each process pays for its imports. macOS needs this, since sandbox-exec confines only a new program."""

    def __init__(self, _home: Path) -> None:
        self._started: dict[int, subprocess.Popen[bytes]] = {}

    def start(self, role: str, folder: Path, policy: Policy | None, incoming: int, outgoing: int) -> int:
        command = python_command(f"{__package__}.fresh_process", role)
        process = subprocess.Popen(
            sandbox.wrap(command, policy) if policy else command,
            cwd=folder,
            env=clean_environment(folder),
            stdin=incoming,
            stdout=outgoing,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._started[process.pid] = process
        return process.pid

    def exit_status(self, _role: str, process: int) -> int:
        return self._started.pop(process).wait()

    def close(self) -> None:
        pass


Launcher = Forking if sys.platform == "linux" else Spawning
