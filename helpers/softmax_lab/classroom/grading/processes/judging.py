"""The judge's process: it makes the inputs and reaches the verdict. It runs none of the student's Python."""

import json
import os
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cloudpickle

from .... import catalog
from ....checking.examination import examine, report_of_error
from ....checking.report import Report
from ....execution import plain_data, shipping
from ....execution.candidate import Request
from ....execution.explaining import explain
from ....files import write_atomically
from ..marking import mark_for
from ..reading.loading import remember_sources
from .job import EARLY_MARK_NAME, MARK_NAME, READY_NAME, begin


def run(folder: Path) -> None:
    job, incoming, outgoing = begin(folder)
    assert job.seed is not None
    exercise = catalog.find(job.answer.exercise)
    remember_sources(job.answer, job.answer_folder)

    def receive() -> bytes:
        reply = shipping.read_frame(incoming, 2 * plain_data.LARGEST)
        if reply is None:
            os._exit(0)  # the answer's process has gone, and the supervisor will say how
        return reply

    def send(request: Request) -> bytes:
        data = cloudpickle.dumps(request)
        with suppress(OSError):
            shipping.write_frame(outgoing, data)
        return receive()

    def write_mark(name: str, report: Report) -> None:
        write_atomically(folder / name, json.dumps(asdict(mark_for(report, job.answer, job.answer_folder))))

    receive()
    (folder / READY_NAME).touch()
    try:
        report = examine(exercise, send, job.seed, keep=partial(write_mark, EARLY_MARK_NAME))
    except BaseException as error:
        report = report_of_error(exercise, explain(error))
    write_mark(MARK_NAME, report)
