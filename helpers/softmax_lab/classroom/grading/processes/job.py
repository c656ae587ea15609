"""What the two processes of one answer are told, and how each of them begins."""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .... import steps
from ....execution import launching, sandbox
from ....execution.sandbox.policy import Policy, clean_environment, forget_loader_variables
from ..marks import Settings
from ..reading.loading import Answer

JOB_NAME, READY_NAME, MARK_NAME = "job.pickle", "ready", "mark.json"
EARLY_MARK_NAME = "early mark.json"  # a wrong answer's, from before the search for its slip
_LARGEST_WRITE = 256 * 2**20
_PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Job:
    answer: Answer
    answer_folder: Path
    seconds: float
    policy: Policy | None
    seed: int | None = None  # the judge's alone


def begin(folder: Path) -> tuple[Job, IO[bytes], IO[bytes]]:
    """Limits and confines this process. Gives its job, and the pipes from and to the other process."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as nowhere:
        for descriptor in (0, 1, 2):
            os.dup2(nowhere.fileno(), descriptor)
    job: Job = pickle.loads((folder / JOB_NAME).read_bytes())
    (folder / JOB_NAME).unlink()
    os.chdir(folder)
    tempfile.tempdir = str(folder)
    os.environ.update(clean_environment(folder))
    forget_loader_variables()
    _limit_resources(job.seconds)
    _limit_each_step(max(1, job.seconds / Settings.seconds))
    if job.policy:
        sandbox.enter(job.policy)
    return job, incoming, outgoing


def _limit_resources(seconds: float) -> None:
    if sys.platform == "win32":
        return
    import resource

    # The supervisor keeps the time. This limit is for a process that has outlived it.
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: _LARGEST_WRITE,
        resource.RLIMIT_CPU: int(2 * seconds) + 30,
    }
    for kind, limit in limits.items():
        with contextlib.suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(kind, (limit, limit))
    if sys.platform == "linux":  # orphans stay in this process's tree, where their memory is counted
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _limit_each_step(scale: float) -> None:
    """As in the student's own check, so that an endless loop ends early. SIGPROF stops C++ code, too."""

    def on_message(message: tuple[Any, ...]) -> None:
        if message[0] == "step" and sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, message[1].seconds * scale)

    steps.channel = on_message  # this also tells `run` that it needs no other worker
    launching.SIMULATOR_SECONDS *= scale
