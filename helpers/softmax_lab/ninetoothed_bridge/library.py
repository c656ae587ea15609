"""Hooks on NineToothed: `make` works without a card, and a kernel runs wherever this machine can run it."""

import ast
import contextlib
import functools
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from .. import device
from ..errors import CannotRun, RunFailed
from .slips import find_slip, line_of, slip

# Takes the place of every launch while a check watches: (kernel, arguments, keyword arguments).
Launcher = Callable[[Any, tuple[Any, ...], dict[str, Any]], None]
_launcher: ContextVar[Launcher | None] = ContextVar("launcher", default=None)


class Unavailable(CannotRun):
    """NineToothed cannot run on this machine."""


def _cannot_load(error: BaseException) -> Unavailable:
    cause = f"NineToothed cannot be loaded here ({error})."
    cure = (
        "Run `softmax-lab doctor` for the fix."
        if sys.platform == "linux"
        else "It is built on Triton, which exists for Linux only. On Windows, WSL 2 will do."
    )
    return Unavailable(
        f"{cause} {cure} No other lesson needs it: read lesson 11 with its outputs in notebooks/solutions, "
        "or go on to lesson 12."
    )


def prepare_ninetoothed() -> None:
    """Call before `ninetoothed.make`. Raises Unavailable, with what to do, where NineToothed cannot run."""
    try:
        import_module("ninetoothed")
        from .triton_internals import load_driver
    except (ImportError, OSError) as error:  # it makes a folder in the home directory
        raise _cannot_load(error) from None
    if device.gpu():
        try:
            load_driver()
        except Exception as error:
            raise Unavailable(
                f"Triton cannot use this GPU ({error}). It needs a C compiler and Python's headers. "
                f"With {device.DEVICE_VARIABLE}=cpu, its interpreter runs instead."
            ) from None
    _install_hooks()


def available() -> bool:
    try:
        prepare_ninetoothed()
    except Unavailable:
        return False
    return True


def where_it_runs() -> str:
    prepare_ninetoothed()
    card = device.gpu()
    return f"on {card.name}" if card else "in Triton's interpreter, on the CPU"


@functools.cache
def _install_hooks() -> None:
    # By import_module, because the package's functions `make` and `jit` hide the modules of those names.
    package: Any = import_module("ninetoothed")
    making: Any = import_module("ninetoothed.make")
    jitting: Any = import_module("ninetoothed.jit")
    warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION is unset")  # news of a later Triton
    package.make = making.make = _noting_slips(making.make)
    package.Tensor.tile = _refusing_bare_sizes(package.Tensor.tile)
    jitting.calculate_default_configs = _needing_no_card(jitting.calculate_default_configs)
    jitting.JIT.__call__ = _needing_no_card(jitting.JIT.__call__)
    jitting._Handle.__call__ = lambda kernel, *args, **options: (_launcher.get() or launch)(
        kernel, args, options
    )


def _needing_no_card(function: Any) -> Any:
    from .triton_internals import without_a_card

    @functools.wraps(function)
    def wrapper(*args: Any) -> Any:
        with contextlib.nullcontext() if device.gpu() else without_a_card():
            return function(*args)

    return wrapper


def _refusing_bare_sizes(tile: Any) -> Any:
    @functools.wraps(tile)
    def wrapper(tensor: Any, tile_shape: Any, *args: Any, **options: Any) -> Any:
        # NineToothed would iterate over a bare `block_size()` until memory runs out.
        if not hasattr(tile_shape, "__iter__"):
            size = tile_shape if isinstance(tile_shape, int) else "a symbol"
            observed = f"It got {size}. Brackets alone, with no comma, make no tuple."
            raise slip("tile_shape_not_tuple", observed, line_of(sys._getframe(1)))
        return tile(tensor, tile_shape, *args, **options)

    return wrapper


def _noting_slips(make: Any) -> Any:
    """A slip explains a `make` that fails. Otherwise it stays on the kernel, where only a check looks."""

    @functools.wraps(make)
    def wrapper(arrangement: Any, application: Any, tensors: Any, *args: Any, **options: Any) -> Any:
        given = tuple(tensors)
        arranged = arrangement(*given)
        found = find_slip(given, arranged if isinstance(arranged, tuple) else (arranged,), application)
        try:
            kernel = make(lambda *_: arranged, application, given, *args, **options)
        except Exception as error:
            if found is None:
                raise
            found.original = f"{type(error).__name__}: {error}"
            raise found from None
        finally:
            application.__annotations__ = {}  # `make` leaves its tensors there, and they do not pickle
        if is_kernel(kernel):
            kernel.slip = found
        return kernel

    return wrapper


@contextlib.contextmanager
def launching_through(launcher: Launcher) -> Iterator[None]:
    token = _launcher.set(launcher)
    try:
        yield
    finally:
        _launcher.reset(token)


def launch(kernel: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    """On the GPU, or else in the interpreter. Tensors that lie elsewhere go there and come back."""
    if device.gpu():
        launch_on("cuda", kernel, args, options)
    else:
        from .triton_internals import interpreting

        with interpreting():
            launch_on("cpu", kernel, args, options)


def launch_on(place: str, kernel: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    copies = [arg.to(place) if isinstance(arg, torch.Tensor) else arg for arg in args]
    kernel._launch(*copies, **options)
    for arg, copy in zip(args, copies, strict=True):
        if copy is not arg and 0 not in arg.stride():
            arg.detach().copy_(copy)


def is_kernel(item: Any) -> bool:
    return (type(item).__module__, type(item).__name__) == ("ninetoothed.jit", "_Handle")


def _name(kernel: Any) -> str:
    return str(kernel._launch.__name__.removeprefix("launch_"))


def generated_source(kernel: Any) -> str:
    """The Triton program that NineToothed wrote for this kernel."""
    return Path(kernel._source).read_text(encoding="utf-8")


def kernel_body(kernel: Any) -> str:
    """The statements of the generated kernel, with its tensors numbered from 0 and its names shortened."""
    definitions = (
        node for node in ast.parse(generated_source(kernel)).body if isinstance(node, ast.FunctionDef)
    )
    body = next(node.body for node in definitions if node.name == _name(kernel))
    text = re.sub(r"ninetoothed_(\w+?_prefix_)?", "", "\n".join(map(ast.unparse, body)))
    numbers = sorted({int(number) for number in re.findall(r"tensor_(\d+)", text)})
    text = re.sub(r"tensor_(\d+)", lambda match: f"t{numbers.index(int(match[1]))}", text)
    return text.replace("triton.language.", "tl.")


def chosen_block_sizes(kernel: Any) -> list[int]:
    """What autotuning picked for the kernel's last call on a GPU."""
    from .triton_internals import last_choice

    return last_choice(kernel._launch)


def recipe(kernel: Any) -> tuple[str, str, RunFailed | None]:
    """The arguments of `rebuild_kernel`. A kernel itself does not pickle."""
    return _name(kernel), generated_source(kernel), getattr(kernel, "slip", None)


def rebuild_kernel(name: str, source: str, found: RunFailed | None = None) -> Any:
    prepare_ninetoothed()
    jitting = import_module("ninetoothed.jit")
    path = str(import_module("ninetoothed.generation").cache_source(source))
    module = jitting.import_from_path(path, path)
    kernel = jitting._Handle(getattr(module, name), getattr(module, f"launch_{name}"), path)
    kernel.slip = found
    return kernel


def as_code(name: str, value: Any) -> str | None:
    """Python that gives `name` this kernel or autotuned block size again. None for anything else."""
    if is_kernel(value):
        return f"from softmax_lab import rebuild_kernel\n{name} = rebuild_kernel{recipe(value)[:2]!r}"
    if type(value).__module__ == "ninetoothed.symbol" and re.fullmatch(r"ninetoothed_meta_\w+", str(value)):
        return (
            f"import ninetoothed\n{name} = ninetoothed.block_size({value.lower_bound}, {value.upper_bound})"
        )
    return None
