"""Runs a file or a module in this process, as `python` would in a new one."""

import builtins
import os
import runpy
import sys
import zipfile
from collections.abc import Callable, Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType

from .stopping import SimulationStopped

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def run_file(path: str, args: Sequence[str]) -> int:
    if os.path.isdir(path) or zipfile.is_zipfile(path):
        return _as_main(lambda _: _run_module("__main__", False), [path, *args], os.path.abspath(path))

    def execute(main: ModuleType) -> None:
        main.__file__ = os.path.abspath(path)
        loader = main.__loader__ = SourceFileLoader("__main__", main.__file__)
        exec(compile(loader.get_data(main.__file__), main.__file__, "exec", dont_inherit=True), vars(main))

    return _as_main(execute, [path, *args], os.path.dirname(os.path.realpath(path)))


def run_module(name: str, args: Sequence[str]) -> int:
    return _as_main(lambda _: _run_module(name, True), ["-m", *args], os.getcwd())


def _run_module(name: str, names_itself_in_argv: bool) -> None:
    """Python's own `-m`. Unlike `runpy.run_module`, it leaves `__main__` in place for threads and exit handlers."""
    runpy._run_module_as_main(name, names_itself_in_argv)  # type: ignore[attr-defined]


def _as_main(execute: Callable[[ModuleType], None], argv: list[str], folder: str) -> int:
    """`SystemExit` is left to Python."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = folder
    try:
        execute(main)
    except (Exception, SimulationStopped) as error:
        error = error.with_traceback(_without_our_frames(error.__traceback__))
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


def _without_our_frames(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace:
        if not trace.tb_frame.f_code.co_filename.startswith(_PACKAGE):
            kept.append(trace)
        trace = trace.tb_next
    for each in reversed(kept):
        trace = TracebackType(trace, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return trace
