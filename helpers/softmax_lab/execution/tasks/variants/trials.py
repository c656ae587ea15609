"""The tasks of a search for a slip. They get inputs and hand back results, and never learn what is right."""

import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch

from ...launching import same_bits
from . import completions, insertions, replacements
from .bounds import Call, bounded_call, contained
from .observation import Observation
from .own_code import Edit, OwnCode
from .purity import CannotVary
from .sites import sites_of

Caller = Callable[..., Any]  # (a function, *a case's arguments) -> its result
Args = tuple[Any, ...]
_OVERHEAD = 100  # what making and judging a variant costs, in lines
_PLAIN_LINES_A_LINE = 4  # a line without torch is this much cheaper
_ELEMENTS_A_LINE = 200  # whose arithmetic costs as much as a line does

# By rank. Where the budget runs out, it is the last rules that go untried.
_RULES = (
    (*replacements.RULES, *insertions.RULES),
    (*completions.EARLY_RULES, *insertions.RULES, *replacements.RULES),
    (*insertions.RULES, *completions.RULES, *replacements.RULES),
)


class Tried(NamedTuple):
    results: list[tuple[Any, list[Edit]]]  # each distinct result, and the edits that gave it
    cost: int  # in lines run
    complete: bool  # every edit was tried


def elements(value: Any) -> int:
    if isinstance(value, tuple | list):
        return sum(map(elements, value))
    return math.prod(value.shape) if isinstance(value, torch.Tensor | np.ndarray) else 1


def _call(code: OwnCode, edit: Edit | None, caller: Caller, args: Args, most_lines: int, **more: Any) -> Call:
    return bounded_call(lambda *given: caller(code.build(edit), *given), args, most_lines, **more)


def _identity(value: Any) -> Any:
    """Equal for equal results. Raises TypeError for what is no result of any exercise."""
    if isinstance(value, tuple | list):
        return tuple(map(_identity, value))
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.detach().double().numpy().tobytes()
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**64):
        return repr(value)
    raise TypeError


def _kept_its_inputs(call: Call, args: Args) -> bool:
    pairs = zip(args, call.args, strict=True)
    return all(a.equal(b) or same_bits(a, b) for a, b in pairs if isinstance(a, torch.Tensor))


def _try(
    code: OwnCode, edits: Iterable[Edit], caller: Caller, args: Args, most_lines: int, budget: int
) -> Tried:
    results: dict[Any, tuple[Any, list[Any]]] = {}
    size, cost = elements(args), 0
    cheapness = 1 if "torch" in code.outside else _PLAIN_LINES_A_LINE
    for edit in edits:
        if cost > budget:
            return Tried([*results.values()], cost, False)
        call = _call(code, edit, caller, args, most_lines)
        cost += _OVERHEAD + call.lines // cheapness + size // _ELEMENTS_A_LINE
        try:
            if not call.error and elements(call.result) <= 4 * size + 100 and _kept_its_inputs(call, args):
                results.setdefault(_identity(call.result), (call.result, []))[1].append(edit)
        except (TypeError, RuntimeError):
            continue
    return Tried([*results.values()], cost, True)


def _edits(code: OwnCode, seen: Observation, rank: int, forbidden: Collection[str]) -> list[Edit]:
    """Those of this rank, each text once. Rank 0 takes in the likelier ones below it."""
    sites = list(sites_of(code, seen))
    rules = _RULES[rank]
    found = [edit for rule in rules for site in sites for edit in rule(site)]
    distinct: dict[tuple[Any, ...], Edit] = {}
    for edit in sorted(found, key=lambda edit: edit.rank):
        old = code.pieces[edit.piece].file.text[edit.start : edit.end]
        takes_shortcut = any(name in edit.text and name not in old for name in forbidden)
        if edit.text not in (old, f"({old})") and not takes_shortcut:
            distinct.setdefault(edit[:4], edit)
    return [edit for edit in distinct.values() if max(edit.rank, 0) == rank]


def _most_lines(args: Args) -> int:
    return 2_000 + 100 * elements(args)


def unedited(answer: Any, caller: Caller, args: Args) -> tuple[Any, str] | None:
    """The result of a copy with no edit, and the kind of error that it raised. None if there can be no copy."""
    try:
        code = OwnCode(answer)
    except CannotVary:
        return None
    with contained():
        call = _call(code, None, caller, args, _most_lines(args) + 50_000)  # room to reach a RecursionError
    if isinstance(call.error, CannotVary):
        return None
    return call.result if _kept_its_inputs(call, args) else None, type(
        call.error
    ).__name__ if call.error else ""


def screen(
    answer: Any, caller: Caller, failing: Args, args: Args, rank: int, forbidden: Collection[str], budget: int
) -> Tried:
    """Tries on `args` every edit of this rank to the code that runs on `failing`."""
    code, seen = OwnCode(answer), Observation()
    with contained():
        call = _call(code, None, caller, failing, _most_lines(failing), on_line=seen.on_line)
        if call.error:
            seen.on_error(call.error)
        edits = _edits(code, seen, rank, forbidden)
        return _try(code, edits, caller, args, _most_lines(args), budget)


def retry(answer: Any, caller: Caller, edits: list[Edit], cases: list[Args], budget: int) -> list[Tried]:
    code, tried = OwnCode(answer), list[Tried]()
    with contained():
        for args in cases:
            left = budget - sum(each.cost for each in tried)
            tried.append(_try(code, edits, caller, args, max(_most_lines(args), left // 4), left))
    return tried
