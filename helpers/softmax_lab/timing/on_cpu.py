"""Time and temporary memory of functions on NumPy arrays, measured live on this machine's CPU.

costs = attention_costs(
    {"naive": load_answer("naive_attention"),
     "fused": Compiled(load_answer("fused_attention"), parallel=True, reorder_sums=True)},
    lengths=(256, 512, 1024),
)
costs["fused"][512].seconds, costs["fused"][512].temporary_bytes
"""

import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .. import steps
from ..errors import AnswerRaised
from ..execution.calling import in_worker
from ..numba_bridge.compiling import as_arrays

Forms = Mapping[str, Callable[..., Any]]

# A call is repeated until it has had this long in all, within these counts.
_SECONDS_EACH, _FEWEST_CALLS, _MOST_CALLS = 0.04, 2, 200
_STEP_SECONDS = 120.0
_SLOW_CALL_SECONDS = 2.0  # long enough to be timed once

# A form of attention is taken to more tokens only while one call should stay within these.
_MOST_SECONDS, _MOST_BYTES = 5.0, 1e9
_FEWEST_TOKENS = 16


@dataclass(frozen=True)
class Cost:
    seconds: float  # the fastest call: other work on the machine can only add time
    temporary_bytes: int  # the most that NumPy and Numba held at once, beyond the inputs and the result


def _copies(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """A form may work in place on what it is given."""
    return tuple(arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args)


def _result_and_temporary_bytes(form: Callable[..., Any], args: tuple[Any, ...]) -> tuple[np.ndarray, int]:
    tracemalloc.start()
    try:
        result = np.asarray(form(*args))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return result, max(peak - result.nbytes, 1)  # the lessons divide by it


def _fastest_call(form: Callable[..., Any], args: tuple[Any, ...], changes_args: bool) -> float:
    times: list[float] = []
    while len(times) < _FEWEST_CALLS or (sum(times) < _SECONDS_EACH and len(times) < _MOST_CALLS):
        given = _copies(args) if changes_args else args  # copying disturbs the cache
        started = time.perf_counter()
        form(*given)
        times.append(time.perf_counter() - started)
        if times[-1] > _SLOW_CALL_SECONDS:
            break
    return min(times)


def _too_costly(so_far: Mapping[int, Cost], tokens: int) -> bool:
    """Judged as if time and memory grow with the square of the tokens."""
    if len(so_far) < 2:
        return False
    last = max(so_far)
    cost, growth = so_far[last], (tokens / last) ** 2
    return cost.seconds * growth > _MOST_SECONDS or cost.temporary_bytes * growth > _MOST_BYTES


def _measure(
    forms: Forms, inputs: Mapping[Any, Any], reference: Callable[..., Any], by_tokens: bool = False
) -> Any:
    costs: dict[str, dict[Any, Cost]] = {name: {} for name in forms}
    expected: dict[Any, np.ndarray] = {}
    for name, form in forms.items():
        for key, given in inputs.items():
            if by_tokens and _too_costly(costs[name], key):
                print(
                    f'"{name}" was timed up to {max(costs[name])} tokens: more would take too much time or memory.'
                )
                break
            args = as_arrays(given)
            if not costs[name]:
                steps.step(f"warming up {name}", _STEP_SECONDS)
                form(*_copies(args))  # compiling is neither the form's time nor its memory
            steps.step(f"timing {name} at {key}", _STEP_SECONDS)
            used = _copies(args)
            result, temporary = _result_and_temporary_bytes(form, used)
            if key not in expected:
                expected[key] = np.asarray(reference(*args))
            right = expected[key]
            slack = 1e-3 * np.abs(right).max()
            if result.shape != right.shape or not np.allclose(result, right, rtol=0, atol=slack):
                raise AnswerRaised(f'"{name}" gave a wrong result at {key}, so it was not timed.')
            changes_args = not all(map(np.array_equal, used, args))
            costs[name][key] = Cost(_fastest_call(form, args, changes_args), temporary)
    return costs


def measure(
    forms: Forms, inputs: Mapping[Any, tuple[Any, ...]], reference: Callable[..., Any]
) -> dict[str, dict[Any, Cost]]:
    """Each form's cost on each tuple of arguments, in the worker. A result must match `reference` to be timed."""
    if not forms or not inputs:
        raise ValueError("There is nothing to measure: give at least one function and one input.")
    return in_worker(_measure, dict(forms), dict(inputs), reference)


def _torch_attention(*arrays: np.ndarray) -> torch.Tensor:
    q, k, v = map(torch.from_numpy, arrays)
    return torch.nn.functional.scaled_dot_product_attention(q, k, v)


def attention_costs(
    forms: Forms, lengths: Sequence[int], heads: int = 2, features: int = 64
) -> dict[str, dict[int, Cost]]:
    """The cost of each `(q, k, v) -> out` at each number of tokens, on a batch of one, without a mask.

    Right answers differ ten-thousandfold in cost, so each form works up from a few tokens, and stops where it must.
    One that reaches fewer than two of `lengths` gets the last two lengths that it did reach.
    """
    if not forms or not lengths:
        raise ValueError("There is nothing to measure: give at least one function and one length.")
    shorter = [_FEWEST_TOKENS << n for n in range(((min(lengths) - 1) // _FEWEST_TOKENS).bit_length())]
    random = np.random.default_rng(0)
    inputs = {
        length: tuple(random.standard_normal((3, 1, heads, length, features), np.float32))
        for length in sorted([*shorter, *lengths])
    }
    costs = {}
    for name, found in in_worker(_measure, dict(forms), inputs, _torch_attention, True).items():
        kept = [length for length in found if length in lengths]
        if len(kept) < min(2, len(lengths)):
            kept = list(found)[-2:]
        costs[name] = {length: found[length] for length in kept}
    return costs


def measure_once(forms: Forms, args: tuple[Any, ...], reference: Callable[..., Any]) -> dict[str, Cost]:
    """Each form's cost on one tuple of arguments."""
    costs = measure(forms, {"the given size": args}, reference)
    return {name: by_input["the given size"] for name, by_input in costs.items()}
