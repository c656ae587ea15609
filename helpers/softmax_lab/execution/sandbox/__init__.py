"""Confines a process with what the system offers, without root. It imports neither torch nor TileLang."""

import subprocess
import sys
import tempfile
from pathlib import Path

from .policy import Policy, clean_environment, python_command

_TRIAL_SECONDS = 120


class NoSandbox(Exception):
    """The message says why."""


def wrap(command: list[str], policy: Policy) -> list[str]:
    """For a new process. On macOS it starts confined; on Linux it calls `enter`."""
    if sys.platform == "darwin":
        from .macos import sandbox_exec

        return [*sandbox_exec(policy), *command]
    return command


def enter(policy: Policy) -> None:
    """For good, and for all that this process starts. It must have one thread: others would stay free."""
    if sys.platform == "linux":
        from .linux import confine

        confine(policy)


def require() -> None:
    """Raises NoSandbox unless a confined process really fails to get out."""
    if sys.platform not in ("linux", "darwin"):
        raise NoSandbox("this system has neither Linux's Landlock nor macOS's sandbox-exec")
    with tempfile.TemporaryDirectory() as name:
        outside, inside = Path(name).resolve() / "outside", Path(name).resolve() / "inside"
        outside.write_text("private")
        inside.mkdir()
        command = wrap(python_command(f"{__name__}.trial", str(outside)), Policy(inside))
        try:
            done = subprocess.run(
                command,
                cwd=inside,
                env=clean_environment(inside),
                capture_output=True,
                text=True,
                timeout=_TRIAL_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NoSandbox(str(error)) from None
    if done.returncode:
        raise NoSandbox(
            (done.stderr.strip() or f"exit status {done.returncode}").splitlines()[-1].rstrip(".")
        )
