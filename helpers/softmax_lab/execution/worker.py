"""A warm worker process, replaced when an answer hangs, bloats or ends it."""

import atexit
import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import psutil

from .. import steps
from ..errors import CompilerTimedOut, DoesNotCompile, RunFailed, TimedOut, WorkerDied
from . import shipping

GIB = 2**30
ANSWER_MEMORY = 4 * GIB  # on top of what the idle worker holds
_POLL_SECONDS = 0.05

Progress = Callable[[Any], None]


def _read_replies(stream: IO[bytes], replies: "queue.Queue[bytes | None]") -> None:
    with stream:
        while (frame := shipping.read_frame(stream)) is not None:
            replies.put(frame)
    replies.put(None)


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()
        atexit.register(self.stop)

    def _start(self) -> "subprocess.Popen[bytes]":
        # Started afresh, not forked: forking after CUDA has started is unsafe.
        package_parent = str(Path(__file__).parents[2])
        code = f"import sys; sys.path.append({package_parent!r}); from softmax_lab.execution.serve import main; main()"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by stop()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # an interrupt goes to the caller, which decides
        )
        self._replies: queue.Queue[bytes | None] = queue.Queue()
        threading.Thread(
            target=_read_replies, args=(self._process.stdout, self._replies), daemon=True
        ).start()
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
        process.kill()
        process.wait()
        with contextlib.suppress(OSError):
            assert process.stdin
            process.stdin.close()
        self._log.close()

    def call(
        self,
        function: Callable[..., Any],
        *args: Any,
        on_progress: Progress | None = None,
        memory: int | None = None,
    ) -> Any:
        """`function(*args)` in the worker. It may grow by `memory` bytes, and never by over half the machine's."""
        sources, data = shipping.pack(function, *args)
        settings = {name: value for name, value in os.environ.items() if name.startswith("SOFTMAX_LAB_")}
        request = pickle.dumps(
            (os.getcwd(), sys.path, settings, b"tilelang_bridge.pickling" in data, sources, data)
        )
        half = psutil.virtual_memory().total // 2
        with self._lock:
            if self._process and self._process.poll() is not None:
                self.stop()
            try:
                process = self._process or self._start()
                assert process.stdin
                self._log_start = self._log.seek(0, os.SEEK_END)
                with contextlib.suppress(OSError):  # a worker that is dead is reported while waiting
                    shipping.write_frame(process.stdin, request)
                kind, payload, printed, still_usable = self._wait(
                    process, on_progress, min(memory or half, half)
                )
            except BaseException:
                self.stop()
                raise
            if not still_usable:
                self.stop()
        print(printed, end="")
        if kind == "error":
            raise pickle.loads(payload) from None
        return pickle.loads(payload)

    def _wait(self, process: "subprocess.Popen[bytes]", on_progress: Progress | None, memory: int) -> Any:
        doing, started, resting = steps.WorkerStep("starting"), time.monotonic(), 0
        while True:
            try:
                frame = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                frame = b"" if process.poll() is None else None
            if frame is None:
                raise self._death(process, doing)
            if frame:
                kind, *content = pickle.loads(frame)
                if kind not in ("step", "partial"):
                    return kind, *content
                if kind == "step":
                    doing, started = content[0], time.monotonic()
                if on_progress:
                    on_progress(content[0])
            if time.monotonic() - started > doing.seconds:
                stopped = f"It was stopped after {doing.seconds:g} s, while {doing}."
                if doing.compiling:
                    raise CompilerTimedOut(f"{stopped} Does one thread have a very long unrolled loop?")
                raise TimedOut(f"{stopped} Is there a loop that never ends?")
            with contextlib.suppress(psutil.Error):
                resident = psutil.Process(process.pid).memory_info().rss
                if doing.preparing or not resting:
                    resting = resident
                if resident - resting > memory:
                    raise WorkerDied(
                        f"It was stopped while {doing}, because it took more than {memory / GIB:.0f} GiB of memory. "
                        "Check the sizes of the tensors and lists that it makes."
                    )

    def _death(self, process: "subprocess.Popen[bytes]", doing: steps.WorkerStep) -> RunFailed:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=5)
        status = process.returncode or 0
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(max(self._log_start, self._log.seek(0, os.SEEK_END) - 2000))
        log = self._log.read().decode(errors="replace").strip()
        if doing.compiling:
            return DoesNotCompile(f"TileLang's compiler crashed ({how}) while {doing}.", original=log)
        return WorkerDied(
            f"The process that runs answers ended ({how}) while {doing}. Your notebook is unharmed.",
            original=log,
        )


_shared = Worker()


def call(
    function: Callable[..., Any], *args: Any, on_progress: Progress | None = None, memory: int | None = None
) -> Any:
    """Run in the worker that checks, `run` and sweeps share; directly, if this is that worker."""
    if steps.in_worker():
        return function(*args)
    return _shared.call(function, *args, on_progress=on_progress, memory=memory)
