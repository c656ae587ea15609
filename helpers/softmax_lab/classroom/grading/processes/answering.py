"""The answer's process: it gets inputs, and hands back values or IR. It holds nothing to compare them with."""

import pickle
from functools import cache
from pathlib import Path
from typing import Any

from .... import steps
from ....execution import shipping
from ....execution.candidate import perform
from ....execution.closed_course import closed_course
from ..reading.loading import load, remember_sources
from .job import begin


def run(folder: Path) -> None:
    job, incoming, outgoing = begin(folder)
    remember_sources(job.answer, folder)

    @cache
    def answer() -> Any:
        return load(job.answer, folder)

    @cache
    def own_answer(exercise: str) -> Any:
        return load(job.answer.earlier[exercise], folder) if exercise in job.answer.earlier else None

    shipping.write_frame(outgoing, b"ready")
    with closed_course(own_answer):
        while (frame := shipping.read_frame(incoming)) is not None:
            steps.step("running the answer")
            shipping.write_frame(outgoing, perform(answer, pickle.loads(frame)))
