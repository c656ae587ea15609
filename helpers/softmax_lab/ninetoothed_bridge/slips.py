"""Finds NineToothed's usual slips by running an arrangement and an application alone, on stand-in tensors."""

import contextlib
import inspect
import linecache
import sys
import types
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import AnswerRaised
from ..simulator.program import Line

WORDING = {
    "tile_shape_not_tuple": (
        "`.tile` was given a bare size, not a shape.",
        "A shape has one size for each dimension. How does Python write a tuple of one item?",
    ),
    "output_not_tiled": (
        "The output was not cut into tiles.",
        "Block k gets tile k of every tensor. Which piece of the output should it write to?",
    ),
    "argument_order": (
        "The tensors change places on the way.",
        "Tensors are matched by position, never by name. Do the arrangement's parameters, its result, the "
        "application and the call all keep one order?",
    ),
    "returns_output": (
        "The application returns a value, and a kernel has no caller to receive one.",
        "A result leaves a kernel only through memory. Which statement does NineToothed turn into a store?",
    ),
    "python_loop": (
        "A Python loop goes through the work one piece at a time.",
        "NineToothed starts a block for every tile, and an operator acts on a whole tile. What is left to loop over?",
    ),
}


class Slip(AnswerRaised):
    """A named mistake. `.observed` is the evidence for it."""

    observed = ""


def slip(mistake: str, observed: str, line: Line | None = None) -> Slip:
    headline, question = WORDING[mistake]
    error = Slip(f"{headline} {observed} {question}", line)
    error.mistake, error.observed = mistake, observed
    return error


def line_of(frame: types.FrameType) -> Line | None:
    text = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
    return Line(frame.f_lineno, text) if text else None


def levels(tensor: Any) -> int:
    """How many times a symbolic tensor has been tiled: each time, its elements become tensors."""
    return 1 + levels(tensor.dtype) if isinstance(tensor.dtype, type(tensor)) else 0


@dataclass
class _Rehearsal:
    """What an application did when it was called as plain Python."""

    picks: list[Line | None] = field(default_factory=list)  # one for each element taken from a tile
    assigned: list[int] = field(default_factory=list)  # positions of parameters
    returned: bool = False
    last_line: Line | None = None
    steps: int = 0


class _Anything:
    """Stands for a tile, or for whatever is made from one. As a size, it is 2."""

    def __init__(self, rehearsal: _Rehearsal, levels: int = 0) -> None:
        self._rehearsal, self._levels = rehearsal, levels

    def _absorb(self, *_args: Any, **_options: Any) -> "_Anything":
        self._rehearsal.steps += 1
        if self._rehearsal.steps > 10_000:
            raise RuntimeError("a `while` loop never ends on stand-ins")
        return _Anything(self._rehearsal)

    def _pick(self, index: Any) -> "_Anything":
        parts = index if isinstance(index, tuple) else (index,)
        if self._levels == 1 and any(isinstance(part, int | _Anything) for part in parts):
            self._rehearsal.picks.append(line_of(sys._getframe(2)))
        self._absorb()
        return _Anything(self._rehearsal, self._levels - 1)

    def __getitem__(self, index: Any) -> "_Anything":
        return self._pick(index)

    def __setitem__(self, index: Any, _value: Any) -> None:
        self._pick(index)

    def __iter__(self) -> Iterator["_Anything"]:
        return iter((self._pick(0), self._pick(1)))

    def __index__(self) -> int:
        return 2

    __len__ = __index__
    __getattr__ = __call__ = __neg__ = __lt__ = __le__ = __gt__ = __ge__ = _absorb
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __and__ = __or__ = _absorb
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = _absorb


def _rehearse(application: Any, depths: Sequence[int]) -> _Rehearsal:
    rehearsal = _Rehearsal()
    # `ntl.exp` and its like exist only in the generated kernel.
    namespace = {
        name: _Anything(rehearsal) if isinstance(value, types.ModuleType) and name[0] != "_" else value
        for name, value in application.__globals__.items()
    }
    code, tiles = application.__code__, [_Anything(rehearsal, depth) for depth in depths]

    def on_event(frame: types.FrameType, event: str, _value: Any) -> None:
        if event == "return" and frame.f_code is code:
            now = [frame.f_locals.get(name) for name in code.co_varnames[: len(tiles)]]
            rehearsal.assigned = [place for place, tile in enumerate(tiles) if now[place] is not tile]
            rehearsal.last_line = line_of(frame)

    stand_alone = types.FunctionType(code, namespace, closure=application.__closure__)
    profiler = sys.getprofile()
    sys.setprofile(on_event)
    try:
        with contextlib.suppress(Exception):  # the real run reports errors, in the library's own words
            rehearsal.returned = stand_alone(*tiles) is not None
    finally:
        sys.setprofile(profiler)
    return rehearsal


def find_slip(given: Sequence[Any], arranged: Sequence[Any], application: Any) -> AnswerRaised | None:
    """`given` are the symbolic tensors that the arrangement got, and `arranged` is what it returned."""
    names = list(inspect.signature(application).parameters)
    if not arranged or not all(hasattr(tensor, "source") for tensor in arranged):
        return AnswerRaised("The arrangement must return its tiled tensors, as `return first, second, ...`.")
    places = {tensor.name: place for place, tensor in enumerate(given, 1)}
    order = [places.get(tensor.source.name, 0) for tensor in arranged]
    if len(set(order)) < len(order) and len(places) == len(given):
        twice = max(order, key=order.count)
        if len(given) in order or len(order) != len(given):
            return AnswerRaised(f"The arrangement returns its tensor number {twice} twice.")
        return slip("output_not_tiled", f"The arrangement returns tensor {twice} twice, and never the last.")
    if order != sorted(order):
        observed = f"The arrangement returns its tensors in the order {', '.join(map(str, order))}."
        return slip("argument_order", observed)

    depths = [levels(tensor) for tensor in arranged][: len(names)]
    rehearsal = _rehearse(application, depths + [1] * (len(names) - len(depths)))
    if len(rehearsal.picks) > len(set(rehearsal.picks)) and len(rehearsal.picks) > 1:
        observed = "The application takes single elements out of a tile, one after another."
        return slip("python_loop", observed, rehearsal.picks[0])
    if rehearsal.returned:
        return slip(
            "returns_output", "Called alone on stand-in tiles, it gave one back.", rehearsal.last_line
        )

    whole = [place for place, tensor in enumerate(arranged) if tensor.ndim and not levels(tensor)]
    for place in rehearsal.assigned or [len(names) - 1]:
        if place >= len(arranged) and order == list(range(1, len(order) + 1)):
            return slip("output_not_tiled", f"The arrangement returns nothing for `{names[place]}`.")
        if place in whole:
            observed = f"`{names[place]}` comes out of the arrangement whole. `.tile` returns a new tensor."
            return slip("output_not_tiled", observed)
    if len(arranged) != len(names):
        return AnswerRaised(
            f"The arrangement returns {len(arranged)} tensors, but the application takes {len(names)}."
        )
    if whole:
        return AnswerRaised(f"`{names[whole[0]]}` comes out of the arrangement whole, not cut into tiles.")
    return None
