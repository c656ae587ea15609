"""Run a TileLang script or its tests unchanged, without a GPU. Exit status: theirs.

`simulate FILE [ARG...]` and `simulate -m MODULE [ARG...]` work as `python` does. The script finds an H100, whose
kernels are simulated on the CPU, and every time that it measures is nan.
"""

import argparse
import atexit
import os
import sys

from ..stand_ins import settings

_PYTEST_PLUGIN = "softmax_lab.stand_ins.pytest_plugin"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False  # the script's own options are not ours to complete
    parser.usage = "%(prog)s [-h] [--arch ARCH] [--keep-going] (FILE | -m MODULE) [ARG ...]"
    parser.add_argument(
        "--keep-going",
        action="store_true",
        help="warn of a race, a stray read or an unwritten output, and go on",
    )
    parser.add_argument(
        "--arch",
        choices=settings.CARDS,
        default=settings.USUAL_ARCH,
        help="compile for this card, not an H100",
    )
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, such as pytest")
    parser.add_argument("file", nargs=argparse.REMAINDER, metavar="FILE", help="a script, and its arguments")


def main(arguments: argparse.Namespace) -> int:
    from ..stand_ins import installing, main_program
    from ..stand_ins.activity import activity

    is_module = arguments.module is not None
    words = (arguments.module or []) + arguments.file  # argparse ends -m's words at a `--`
    if complaint := _complaint(words, is_module):
        print(f"softmax-lab simulate: {complaint}", file=sys.stderr)
        return 2
    os.environ[settings.ARCH_VARIABLE] = arguments.arch
    if arguments.keep_going:
        os.environ[settings.KEEP_GOING_VARIABLE] = "1"
    os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), _PYTEST_PLUGIN]))
    installing.install()
    atexit.register(lambda: print(activity.summary(), file=sys.stderr))
    return (main_program.run_module if is_module else main_program.run_file)(words[0], words[1:])


def _complaint(words: list[str], is_module: bool) -> str | None:
    if not words:
        return "Give a script, or -m and a module, such as `softmax-lab simulate -m pytest`."
    if not is_module and not os.path.exists(words[0]):
        return f"There is no file {words[0]}."
    if not is_module and words[0].endswith(".ipynb"):
        return f"{words[0]} is a notebook. Call `run` or `verify` in it, or save its code as a .py file."
    return None
