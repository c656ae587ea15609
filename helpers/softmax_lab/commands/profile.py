"""Profile the kernel in a .py file: its counts, time and bottleneck. Exit status: 0 done, 2 could not.

Give the kernel's arguments in order: a tensor as its shape, such as 8192x4096 or 8192x4096:bfloat16 (a vector as
4096:float32), and anything else as in Python. An exercise's kernel needs none.
"""

import argparse
import ast
import contextlib
import json
import re
import sys
from typing import Any

_FIELDS = (
    *("time_us", "measured", "copy_us", "blocks", "threads", "registers", "spill_bytes", "shared_bytes"),
    *(
        "occupancy",
        "load_requests",
        "load_sectors",
        "store_requests",
        "store_sectors",
        "bank_conflicts",
        "bottleneck",
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a Python file that defines a @tilelang.jit kernel")
    parser.add_argument("args", nargs="*", metavar="ARG", help="such as 8192x4096 16 256")
    parser.add_argument("--kernel", metavar="NAME", help="which one, if the file has several")
    parser.add_argument("--card", help="H100 or H200, for an estimate")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def main(arguments: argparse.Namespace) -> int:
    from ..execution.answer_file import answer_from_file
    from ..kernel_profile import SkippedProfile, profile

    try:
        if arguments.file.endswith(".ipynb"):
            raise ValueError(
                f"{arguments.file} is a notebook. Call `profile` in it, or save the kernel as a .py file."
            )
        source = answer_from_file(arguments.file, "").source
        kernel = _chosen_kernel(ast.parse(source, arguments.file), arguments.kernel)
        args = [_argument(each) for each in arguments.args] or _exercises_arguments(kernel)
        with contextlib.redirect_stdout(sys.stderr):  # what the file prints must not spoil the JSON
            found = profile(answer_from_file(arguments.file, kernel.name), *args, card=arguments.card)
        if isinstance(found, SkippedProfile):
            raise ValueError(repr(found))
    except (ValueError, RuntimeError, SyntaxError) as error:
        print("\n".join(filter(None, [str(error), getattr(error, "original", "")])), file=sys.stderr)
        return 2
    figures = {name: getattr(found, name) for name in _FIELDS}
    card = found.measured_on or found.card.name
    print(json.dumps(figures | {"card": card, "report": repr(found)}, indent=2) if arguments.json else found)
    return 0


def _chosen_kernel(module: ast.Module, name: str | None) -> ast.FunctionDef:
    functions = {each.name: each for each in ast.walk(module) if isinstance(each, ast.FunctionDef)}
    kernels = [
        each for each in functions.values() if any("jit" in ast.unparse(d) for d in each.decorator_list)
    ]
    if name in functions:
        return functions[name]
    if name is None and len(kernels) == 1:
        return kernels[0]
    if not kernels:
        raise ValueError("The file has no function under `@tilelang.jit`.")
    raise ValueError(
        f"Choose one of the file's kernels with --kernel: {', '.join(each.name for each in kernels)}."
    )


def _argument(text: str) -> Any:
    import torch

    if found := re.fullmatch(r"(\d+(?:[x×X]\d+)+|\d+(?=:))(?::(?:torch\.|T\.)?(\w+))?", text):
        dtype = getattr(torch, (found[2] or "float32").lower(), None)
        if not isinstance(dtype, torch.dtype):
            raise ValueError(f"In {text}, {found[2]} is no type. Try float32, float16, bfloat16 or int32.")
        return torch.empty([int(each) for each in re.findall(r"\d+", found[1])], dtype=dtype, device="meta")
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _exercises_arguments(kernel: ast.FunctionDef) -> list[Any]:
    from .. import catalog

    parameters = [each.arg for each in kernel.args.args]
    for exercise in catalog.all_exercises().values():
        if exercise.full_size and (exercise.function, len(exercise.parameters)) == (
            kernel.name,
            len(parameters),
        ):
            return list(exercise.full_size)
    raise ValueError(
        f"Give the arguments of {kernel.name}({', '.join(parameters)}) after the file's name, a tensor as its "
        "shape. For example: 8192x4096 16 256"
    )
