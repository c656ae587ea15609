"""Runs answers side by side, each with its judge in fresh processes and folders, and holds them to the limits."""

import contextlib
import json
import os
import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Generator, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import psutil

from ....execution.roles import closed_paths
from ....execution.sandbox.policy import PACKAGE, Policy
from ..marks import GradingError, Mark, Settings
from ..reading.excerpts import excerpts
from ..reading.loading import Answer
from . import launchers
from .job import EARLY_MARK_NAME, JOB_NAME, MARK_NAME, READY_NAME, Job
from .launchers import CANNOT_START, ROLES, Forking, Spawning

Key = TypeVar("Key")

_POLL_SECONDS = 0.04
_FAMILY_SECONDS = 0.5  # listing a process's children reads the whole process table
_STARTUP_SECONDS = 600
_WALL_FACTOR = 20  # where the system cannot tell a sleeping process from one that waits for a core
# The judge is confined as well, because TileLang's compiler reads the IR that a student sends it.
_HIDDEN = {
    "answering": tuple(closed_paths()),
    "judging": (*PACKAGE.glob("lessons/*/solutions"), PACKAGE / "notebooks"),
}


class _Meter:
    """The time and memory of some processes and all that they start."""

    def __init__(self, processes: list[psutil.Process]) -> None:
        self.processes, self.family = processes, set(processes)
        self.cpu = self.asleep = 0.0
        self.peak = 0
        self.started = self.looked = self._listed = time.monotonic()

    def list_family(self) -> None:
        with contextlib.suppress(psutil.Error):
            self.family |= set(self.processes[0].children(recursive=True))
        self._listed = time.monotonic()

    def read(self) -> list[str]:
        """Gives the status of each of the first processes."""
        now, cpu, resident, statuses = time.monotonic(), 0.0, 0, {}
        if now - self._listed > _FAMILY_SECONDS:
            self.list_family()
        for process in self.family:
            with contextlib.suppress(psutil.Error), process.oneshot():
                statuses[process] = process.status()
                cpu += sum(process.cpu_times()[:4])
                resident += process.memory_info().rss
        if not {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP} & {*statuses.values()}:
            self.asleep += min(now - self.looked, 4 * _POLL_SECONDS)
        self.looked, self.cpu, self.peak = now, max(self.cpu, cpu), max(self.peak, resident)
        return [statuses.get(process, psutil.STATUS_ZOMBIE) for process in self.processes]


class _Run:
    def __init__(self, answer: Answer, settings: Settings, launcher: Forking | Spawning, root: Path) -> None:
        self._answer, self._settings, self._launcher = answer, settings, launcher
        self._directory = tempfile.TemporaryDirectory(dir=root, ignore_cleanup_errors=True)
        folders = {role: Path(self._directory.name, role) for role in ROLES}
        self._judges_folder = folders["judging"]
        jobs = {}
        for role, folder in folders.items():
            policy = Policy(folder, _HIDDEN[role]) if settings.sandbox else None
            seed = settings.seed if role == "judging" else None
            jobs[role] = Job(answer, folders["answering"], settings.seconds, policy, seed)
            folder.mkdir()
            (folder / JOB_NAME).write_bytes(pickle.dumps(jobs[role]))
        requests, replies = os.pipe(), os.pipe()
        ends = {"answering": (requests[0], replies[1]), "judging": (replies[0], requests[1])}
        try:
            self._ids = {
                role: launcher.start(role, folders[role], jobs[role].policy, *ends[role]) for role in ROLES
            }
        finally:
            for descriptor in (*requests, *replies):
                os.close(descriptor)
        self._meter = _Meter([psutil.Process(number) for number in self._ids.values()])
        self._resting: tuple[float, int] | None = None  # the time and memory that the imports took
        self._statuses: list[int] = []

    def mark(self) -> Mark | None:
        """None while it is still at work."""
        meter, settings = self._meter, self._settings
        has_ended = psutil.STATUS_ZOMBIE in meter.read()
        if not self._is_ready(has_ended):
            return None
        resting_cpu, resting_bytes = self._resting or (0, 0)
        # Time spent waiting for a core is not charged, so that a busy machine gives the same grades.
        charged = max(meter.cpu - resting_cpu, meter.asleep, (meter.looked - meter.started) / _WALL_FACTOR)
        if meter.peak - resting_bytes > settings.memory_mib * 2**20:
            found = Mark(
                "out_of_memory", f"It was stopped for taking more than {settings.memory_mib} MiB of memory."
            )
        elif (self._judges_folder / MARK_NAME).exists():
            found = Mark(**json.loads((self._judges_folder / MARK_NAME).read_bytes()))
        elif has_ended:
            found = self._cause_of_end()
        elif charged > settings.seconds:
            found = Mark(
                "timeout", f"It was stopped after {settings.seconds:g} s. Is there a loop that never ends?"
            )
        else:
            return None
        early = self._judges_folder / EARLY_MARK_NAME
        if not found.report and early.exists():  # what was stopped was a variant, not the answer
            found = Mark(**json.loads(early.read_bytes()))
        code = found.code or excerpts(self._answer)
        return replace(found, code=code, cpu_seconds=round(meter.cpu, 3), peak_bytes=meter.peak)

    def _is_ready(self, has_ended: bool) -> bool:
        meter = self._meter
        if self._resting is None and (self._judges_folder / READY_NAME).exists():
            self._resting, meter.started, meter.asleep = (meter.cpu, meter.peak), meter.looked, 0.0
        if self._resting is None and (has_ended or meter.looked - meter.started > _STARTUP_SECONDS):
            raise GradingError(CANNOT_START)  # no code of the student's has run yet
        return self._resting is not None

    def _cause_of_end(self) -> Mark:
        self._stop()
        if sys.platform != "win32" and -signal.SIGPROF in self._statuses:
            return Mark(
                "timeout", "It was stopped for taking too long on one input. Is there a loop that never ends?"
            )
        killed = -signal.SIGKILL if sys.platform != "win32" else signal.SIGTERM
        status = next((each for each in self._statuses if each not in (0, killed)), 0)
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Mark("crash", f"The answer ended its process ({how}) before the check was over.")

    def _stop(self) -> None:
        if self._statuses:
            return
        with contextlib.suppress(psutil.Error):
            self._meter.processes[0].suspend()  # or it could start more while they are being listed
        self._meter.list_family()
        for process in self._meter.family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        if sys.platform != "win32":
            for number in self._ids.values():
                with contextlib.suppress(OSError):
                    os.killpg(number, signal.SIGKILL)
        self._statuses = [self._launcher.exit_status(role, number) for role, number in self._ids.items()]

    def close(self) -> None:
        self._stop()
        self._directory.cleanup()


def run_answers(
    answers: Iterable[tuple[Key, Answer]], settings: Settings, jobs: int
) -> Generator[tuple[Key, Mark], None, None]:
    """Marks as they come. `answers` is read no faster than processes come free."""
    waiting = iter(answers)
    running: dict[_Run, Key] = {}
    with contextlib.ExitStack() as stack:
        root = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="grading-", ignore_cleanup_errors=True))
        )
        launcher = None  # a run that takes every mark from the journal needs none
        while True:
            while len(running) < jobs and (job := next(waiting, None)):
                if launcher is None:
                    launcher = stack.enter_context(contextlib.closing(launchers.Launcher(root)))
                    stack.callback(_abandon, running)
                try:
                    running[_Run(job[1], settings, launcher, root.resolve())] = job[0]
                except RecursionError:
                    yield job[0], Mark("syntax_error", "An expression in this answer is nested too deeply.")
            if not running:
                return
            time.sleep(_POLL_SECONDS)
            for run in list(running):
                if mark := run.mark():
                    run.close()
                    yield running.pop(run), mark


def _abandon(runs: Iterable[_Run]) -> None:
    for run in runs:
        with contextlib.suppress(GradingError):  # an interrupt may have cut a talk with the server short
            run.close()
