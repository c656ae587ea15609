"""Runs a session's cells as a kernel would, and saves the notebook that it leaves."""

import contextlib
import io
import json
import traceback

import torch

from generated_class import code_cell

SCORES = torch.tensor([[1.0, 2.0, 4.0], [300.0, -5.0, 299.0]])


class CheckFailed(AssertionError):
    pass


def is_softmax(function):
    try:
        return torch.allclose(function(SCORES.clone()), SCORES.softmax(dim=1))
    except Exception:
        return False


def _error_output(error, source, count):
    """In IPython's form, colours included."""
    lines = [f"\x1b[31m{type(error).__name__}\x1b[39m: {error}"]
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<cell>"]
    if frames and not isinstance(error, CheckFailed):
        number = frames[0].lineno
        text = source.split("\n")[number - 1]
        lines.insert(
            0, f"\x1b[36mCell\x1b[39m In[{count}], line {number}\n\x1b[32m----> {number}\x1b[39m {text}\n"
        )
    return {"output_type": "error", "ename": type(error).__name__, "evalue": str(error), "traceback": lines}


def replay(session):
    """The saved cells, and whether a check of stable_softmax passed."""
    cells, passed = [code_cell(source) for source in session.cells], {}

    def check(exercise, answer):
        if exercise == "stable_softmax" and not is_softmax(answer):
            raise CheckFailed
        passed[exercise] = answer

    namespace = {"__name__": "__main__", "check": check, "load_answer": passed.get}
    for count, index in enumerate(session.order or range(len(cells)), 1):
        source = session.cells[index]
        cells[index].update(execution_count=count, outputs=[])
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                exec(compile(source.replace("from softmax_lab", "#"), "<cell>", "exec"), namespace)
        except Exception as error:
            cells[index]["outputs"] = [_error_output(error, source, count)]
    return cells, "stable_softmax" in passed


def saved(session):
    return json.dumps({"cells": replay(session)[0]})


def cleared(session):
    return json.dumps({"cells": list(map(code_cell, session.cells))})
