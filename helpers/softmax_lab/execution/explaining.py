"""Turns an exception from an answer, TileLang or CUDA into a sentence with the learner's line."""

import linecache
import os
import re
import sys
import sysconfig
import traceback
from pathlib import Path

from ..errors import AnswerRaised, CannotRun, DoesNotCompile, InvalidLaunch, RunFailed, TimedOut, Unfinished
from ..simulator.launch_sizes import LaunchRefused
from ..simulator.program import Line, SimulationError, TooLarge, TooSlow
from ..tilelang_bridge import ArgumentError, CompileError, EmptyKernel, Misdeclared
from .advice import advice_for

_ORIGINAL_LIMIT = 3000


def is_learners(filename: str) -> bool:
    packages = [sys.modules.get(name) for name in ("torch", "tilelang", "tvm_ffi", "numpy", "cloudpickle")]
    libraries = [sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parents[1])]
    libraries += [os.path.dirname(package.__file__) for package in packages if package and package.__file__]
    return bool(linecache.getlines(filename)) and not filename.startswith(tuple(libraries))


def _last_learners_line(places: list[tuple[str, int]]) -> Line | None:
    for filename, number in reversed(places):
        if is_learners(filename):
            return Line(number, linecache.getline(filename, number).strip())
    return None


def _learners_line(error: BaseException) -> Line | None:
    frames = traceback.extract_tb(error.__traceback__)
    return _last_learners_line([(frame.filename, frame.lineno or 0) for frame in frames])


def current_line() -> Line | None:
    """The learner's line that is running now."""
    return _last_learners_line([(frame.filename, frame.lineno or 0) for frame in traceback.extract_stack()])


def _line_named_in(message: str) -> Line | None:
    """TileLang's compiler points at source as `--> file.py:12`."""
    return _last_learners_line(
        [(name, int(number)) for name, number in re.findall(r"--> (.+?\.py):(\d+)", message)]
    )


def _original(error: BaseException) -> str:
    cause = error.__cause__ if isinstance(error, CompileError | ArgumentError) and error.__cause__ else error
    text = re.sub(r"\x1b\[[0-9;]*m", "", f"{type(cause).__name__}: {cause}").strip()
    return (
        text
        if len(text) <= _ORIGINAL_LIMIT
        else f"{text[: _ORIGINAL_LIMIT // 2]}\n…\n{text[-_ORIGINAL_LIMIT // 2 :]}"
    )


def explain(error: BaseException) -> RunFailed:
    if isinstance(error, RunFailed):
        return error
    line, original = _learners_line(error), _original(error)
    if isinstance(error, LaunchRefused):
        return InvalidLaunch(str(error), error.line)
    if isinstance(error, TooLarge):
        return AnswerRaised(f"{error} Check the sizes, or try a smaller input.", error.line)
    if isinstance(error, SimulationError):
        return (TimedOut if isinstance(error, TooSlow) else CannotRun)(str(error), error.line)
    if isinstance(error, EmptyKernel):
        return Unfinished(str(error))
    if isinstance(error, Misdeclared):
        refusal = AnswerRaised(str(error), _last_learners_line(error.place))
        refusal.mistake = error.mistake
        return refusal
    if isinstance(error, ArgumentError):
        return AnswerRaised(str(error), original=original if error.__cause__ else "")
    if isinstance(error, NotImplementedError) and line and line.text.startswith("raise"):
        return Unfinished("The placeholder `raise NotImplementedError` is still there.", line)
    if isinstance(error, SyntaxError) and error.lineno and not line:
        where = Line(error.lineno, (error.text or "").strip())
        return CannotRun(f"Python cannot read this file: {error.msg}.", where)
    if isinstance(error, SystemExit):
        return AnswerRaised("Your answer tried to exit Python. Use `return` to hand back a result.", line)
    if isinstance(error, MemoryError) or re.search(
        "can't allocate memory|out of memory|size calculation overflow", original
    ):
        return AnswerRaised(
            "It asked for more memory than there is. Check the sizes of what it makes.", line, original
        )
    if "tensor allocated from `T.empty` are returned" in original:
        return Unfinished(
            "The kernel makes a tensor with `T.empty` and never returns it. Is a `return` missing?"
        )
    frames = traceback.extract_tb(error.__traceback__)
    while_tracing = any(frame.name == "get_tir" for frame in frames)
    advice = advice_for(
        original, while_tracing or isinstance(error, CompileError) or "cuda" in original.lower()
    )
    sentence = advice.sentence if advice else ""
    if isinstance(error, CompileError) or (
        while_tracing and (advice or not is_learners(frames[-1].filename))
    ):
        if advice and advice.blames_machine:
            return CannotRun(sentence, original=original)
        message = sentence or "TileLang cannot turn this kernel into CUDA. Its own message is below."
        return DoesNotCompile(message, line or _line_named_in(original), original)
    misuses_tilelang = while_tracing and isinstance(
        error, TypeError | ValueError | LookupError | ArithmeticError
    )
    message = sentence or f"It raised {original.splitlines()[0][:300]}"
    return (DoesNotCompile if misuses_tilelang else AnswerRaised)(message, line, original)
