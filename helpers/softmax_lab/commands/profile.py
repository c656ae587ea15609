"""Profile the kernel in a .py file: its counts, time and bottleneck. Exit status: 0 done, 2 could not.

Give the kernel's arguments in order: a tensor as its shape, such as 8192x4096 or 8192x4096:bfloat16 (a vector as
4096:float32), and anything else as in Python. NAME=VALUE gives one by name. A factory's arguments come first,
and then its kernel's, from the first tensor on. An exercise's kernel needs none.
"""

import argparse
import ast
import contextlib
import json
import re
import sys
from itertools import takewhile
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..tilelang_bridge import KernelCall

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
    parser.add_argument("args", nargs="*", metavar="ARG", help="such as 8192x4096 16 BLOCK_M=256")
    parser.add_argument("--kernel", metavar="NAME", help="which one, if the file has several")
    parser.add_argument("--card", help="H100 or H200, for an estimate")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def main(arguments: argparse.Namespace) -> int:
    from ..execution.answer_file import answer_from_file
    from ..kernel_profile import SkippedProfile, profile_of

    try:
        if arguments.file.endswith(".ipynb"):
            raise ValueError(
                f"{arguments.file} is a notebook. Call `profile` in it, or save the kernel as a .py file."
            )
        source = answer_from_file(arguments.file, "").source
        module = ast.parse(source, arguments.file)
        kernel = answer_from_file(arguments.file, _chosen_kernel(module, arguments.kernel))
        with contextlib.redirect_stdout(sys.stderr):  # what the file prints must not spoil the JSON
            found = profile_of(_call(kernel, arguments.args, module), arguments.card)
        if isinstance(found, SkippedProfile):
            raise ValueError(repr(found))
    except (ValueError, RuntimeError, SyntaxError) as error:
        print("\n".join(filter(None, [str(error), getattr(error, "original", "")])), file=sys.stderr)
        return 2
    figures = {name: getattr(found, name) for name in _FIELDS}
    card = found.measured_on or found.card.name
    print(json.dumps(figures | {"card": card, "report": repr(found)}, indent=2) if arguments.json else found)
    return 0


def _chosen_kernel(module: ast.Module, name: str | None) -> str:
    from ..execution.function_source import global_names

    def is_under(function: ast.FunctionDef, word: str) -> bool:
        return any(word in ast.unparse(each) for each in function.decorator_list)

    kernels = [
        each.name
        for each in ast.walk(module)
        if isinstance(each, ast.FunctionDef)
        and (is_under(each, "jit") or (each in module.body and is_under(each, "prim_func")))
    ]
    if name and name in global_names(ast.unparse(module)).binds:
        return name
    if name is None and len(kernels) == 1:
        return kernels[0]
    if not kernels:
        raise ValueError("The file has no function under `@tilelang.jit`.")
    raise ValueError(f"Choose one of the file's kernels with --kernel: {', '.join(kernels)}.")


def _call(kernel: Any, words: list[str], module: ast.Module) -> "KernelCall":
    import torch

    from ..execution.calling import in_worker, parameters_of_made
    from ..tilelang_bridge import KernelCall

    def call_of(callee: Any, given: list[tuple[str | None, Any]]) -> KernelCall:
        args = tuple(value for name, value in given if name is None)
        return KernelCall(callee, args, {name: value for name, value in given if name})

    if not words:
        return KernelCall(kernel, tuple(_exercises_arguments(module, kernel.function)))
    given = [_named_argument(word) for word in words]
    head = list(takewhile(lambda each: not isinstance(each[1], torch.Tensor), given))
    if in_worker(parameters_of_made, factory := call_of(kernel, head)) is None:
        return call_of(kernel, given)
    return call_of(factory, given[len(head) :])


def _named_argument(word: str) -> tuple[str | None, Any]:
    name, equals, text = word.partition("=")
    return (name, _argument(text)) if equals and name.isidentifier() else (None, _argument(word))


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


def _exercises_arguments(module: ast.Module, name: str) -> list[Any]:
    from .. import catalog

    functions = {each.name: each for each in ast.walk(module) if isinstance(each, ast.FunctionDef)}
    parameters = [each.arg for each in functions[name].args.args] if name in functions else ["..."]
    for exercise in catalog.all_exercises().values():
        if exercise.full_size and (exercise.function, len(exercise.parameters)) == (name, len(parameters)):
            return list(exercise.full_size)
    raise ValueError(
        f"Give the arguments of {name}({', '.join(parameters)}) after the file's name, a tensor as its "
        "shape. For example: 8192x4096 16 256"
    )
