"""What an answer's process hands back: JSON and raw bytes. Unlike a pickle, reading it runs nothing."""

import json
from typing import Any

import numpy as np
import torch

from ..errors import AnswerRaised, RunFailed
from ..simulator.program import Line

LARGEST = 256 * 2**20
_ERROR_DETAILS = {"mistake": str, "observed": str, "overshoot": int}
_PLACEHOLDERS = {"Ellipsis": Ellipsis, "NotImplemented": NotImplemented}


def encode(value: Any) -> bytes:
    """Of anything but numbers, text, arrays, errors and their containers, only the type's name is kept."""
    buffers = bytearray()

    def span(shape: Any, size: int, content: Any) -> list[int]:
        if len(buffers) + size > LARGEST:
            raise AnswerRaised(f"Its result, of shape {tuple(shape)}, takes over {LARGEST // 2**20} MiB.")
        buffers.extend(content())
        return [len(buffers) - size, len(buffers)]

    def tagged(item: Any) -> Any:
        if isinstance(item, Line):
            return ["line", int(item), item.text]
        if isinstance(item, torch.Tensor):
            place = span(item.shape, item.numel() * item.itemsize, lambda: _bytes_of(item))
            return ["tensor", str(item.dtype).removeprefix("torch."), list(item.shape), *place]
        if isinstance(item, np.ndarray | np.generic) and item.dtype.kind in "biufc":
            kind = "array" if isinstance(item, np.ndarray) else "scalar"
            return [kind, item.dtype.str, list(item.shape), *span(item.shape, item.nbytes, item.tobytes)]
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, list | tuple):
            return ["list" if isinstance(item, list) else "tuple", *map(tagged, item)]
        if isinstance(item, dict):
            return ["dict", *map(tagged, item.items())]
        if isinstance(item, RunFailed):
            details = {name: vars(item)[name] for name in _ERROR_DETAILS if name in vars(item)}
            return ["error", type(item).__name__, item.message, tagged(item.line), item.original, details]
        return (
            ["placeholder", repr(item)]
            if item is ... or item is NotImplemented
            else ["other", type(item).__name__]
        )

    return json.dumps(tagged(value)).encode() + b"\n" + buffers


def _bytes_of(tensor: torch.Tensor) -> bytes:
    flat = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu").copy_(tensor.detach()).view(-1)
    return flat.view(torch.uint8).numpy().tobytes() if flat.numel() else b""


def decode(data: bytes) -> Any:
    """Raises ValueError for what `encode` cannot have made."""
    text, _, buffers = data.partition(b"\n")

    def untagged(item: Any) -> Any:
        match item:
            case None | bool() | int() | float() | str():
                return item
            case ["line", int(number), str(source)]:
                return Line(number, source)
            case ["tensor", str(dtype), list(shape), int(start), int(end)]:
                return _tensor(vars(torch)[dtype], shape, bytearray(buffers[start:end]))
            case ["array" | "scalar" as kind, str(dtype), list(shape), int(start), int(end)]:
                array = np.frombuffer(bytearray(buffers[start:end]), dtype).reshape(shape)
                return array if kind == "array" else array[()]
            case ["list" | "tuple" | "dict" as kind, *items]:
                return {"list": list, "tuple": tuple, "dict": dict}[kind](map(untagged, items))
            case [
                "error",
                str(kind),
                str(message),
                None | ["line", *_] as line,
                str(original),
                dict(details),
            ]:
                error = _kinds_of(RunFailed).get(kind, AnswerRaised)(message, untagged(line), original)
                vars(error).update({name: _ERROR_DETAILS[name](value) for name, value in details.items()})
                return error
            case ["placeholder", str(name)]:
                return _PLACEHOLDERS[name]
            case ["other", str(name)]:
                return type(name, (), {"__repr__": lambda _: f"a {name}"})()
        raise ValueError("an unknown kind of value")

    try:
        return untagged(json.loads(text))
    except (TypeError, KeyError, RuntimeError) as error:
        raise ValueError(str(error)) from None


def _tensor(dtype: torch.dtype, shape: list[int], content: bytearray) -> torch.Tensor:
    return (torch.frombuffer(content, dtype=dtype) if content else torch.empty(0, dtype=dtype)).reshape(shape)


def _kinds_of(base: type[RunFailed]) -> dict[str, type[RunFailed]]:
    below = {name: kind for child in base.__subclasses__() for name, kind in _kinds_of(child).items()}
    return {base.__name__: base, **below}
