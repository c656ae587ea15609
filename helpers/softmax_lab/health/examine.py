"""Runs the probes in a child process, so that a crash or a hang in one is a finding like any other."""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from .probes import PROBES, NotApplicable, Probe, Unhealthy

PROBE_SECONDS = 300.0
SHOWN_CHARACTERS = 600


@dataclass(frozen=True)
class ProbeResult:
    name: str
    status: Literal["ok", "skipped", "limited", "broken"]
    detail: str
    fix: str | None = None


def examine(seconds: float = PROBE_SECONDS) -> Iterator[ProbeResult]:
    working: set[str] = set()
    child = None
    try:
        for probe in PROBES:
            if lacking := [name for name in probe.needs if name not in working]:
                yield ProbeResult(probe.name, "skipped", f"not tried: needs {' and '.join(lacking)}")
                continue
            child = child or _Child()
            finding = child.attempt(probe, seconds)
            if finding.status == "ok":
                working.add(probe.name)
            elif finding.status != "skipped":  # a failed import can leave the process in any state
                child.stop()
                child = None
            yield finding
    finally:
        if child:
            child.stop()


def _failure(probe: Probe, detail: str, fix: str | None = None) -> ProbeResult:
    status: Literal["broken", "limited"] = "broken" if probe.essential else "limited"
    return ProbeResult(probe.name, status, detail.strip()[:SHOWN_CHARACTERS], fix or probe.fix)


class _Child:
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log
        )

    def attempt(self, probe: Probe, seconds: float) -> ProbeResult:
        requests, replies = self.process.stdin, self.process.stdout
        assert requests and replies
        with contextlib.suppress(OSError):  # it has died already: the empty reply below tells
            requests.write(f"{probe.name}\n".encode())
            requests.flush()
        lines: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=lambda: lines.put(replies.readline()), daemon=True).start()
        try:
            line = lines.get(timeout=seconds)
        except queue.Empty:
            self.process.kill()
            return _failure(probe, f"no answer after {seconds:g} s")
        return ProbeResult(**json.loads(line)) if line else _failure(probe, self._cause_of_death())

    def _cause_of_death(self) -> str:
        code = self.process.wait()
        self.log.seek(0)
        last_words = self.log.read().decode(errors="replace").strip().splitlines()[-3:]
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return "\n".join([f"crashed Python ({cause})", *last_words])

    def stop(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            assert self.process.stdin
            self.process.stdin.close()
            self.process.wait(timeout=10)
        self.process.kill()
        self.process.wait()
        self.log.close()


def _attempt(probe: Probe) -> ProbeResult:
    try:
        return ProbeResult(probe.name, "ok", probe.attempt())
    except NotApplicable as reason:
        return ProbeResult(probe.name, "skipped", str(reason))
    except Unhealthy as fault:
        return _failure(probe, *fault.args)
    except Exception as error:
        return _failure(probe, f"{type(error).__name__}: {error}")


def _serve() -> None:
    # Libraries print as they load. Keep the real stdout for the replies, and send theirs to the log.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)
        probes = {probe.name: probe for probe in PROBES}
        for line in sys.stdin:
            print(json.dumps(asdict(_attempt(probes[line.strip()]))), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
