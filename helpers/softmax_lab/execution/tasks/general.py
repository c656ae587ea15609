"""What a check asks of any answer, in the answer's process. See `Candidate.apply`."""

import inspect
import tracemalloc
from typing import Any

from ... import tilelang_bridge as bridge
from ...errors import AnswerRaised, Unfinished
from ..closed_course import is_stand_in
from ..running import require_kernel


def require_signature(answer: Any, function: str, parameters: tuple[str, ...], is_kernel: bool) -> None:
    wanted = f"{function}({', '.join(parameters)})"
    if answer is None or answer is Ellipsis:
        raise Unfinished(f"There is no function to check yet. The exercise asks for `{wanted}`.")
    if not callable(answer):
        raise AnswerRaised(f"Hand in the function itself, with no brackets after its name: `{function}`.")
    if is_stand_in(bridge.plain_function(answer)):
        bridge.plain_function(answer)()
    if is_kernel:
        require_kernel(answer)
    elif bridge.is_kernel(answer):
        raise AnswerRaised(
            f"This exercise asks for a plain Python function, `{wanted}`, without `@tilelang.jit`."
        )
    try:
        signature = inspect.signature(bridge.plain_function(answer))
    except ValueError:
        return  # a built-in has none to compare
    try:
        signature.bind(*parameters)
    except TypeError:
        given = ", ".join(signature.parameters)
        raise AnswerRaised(f"The check calls `{wanted}`, but your function takes `({given})`.") from None


def kernel_ir(answer: Any, *args: Any) -> Any:
    return bridge.as_data(bridge.trace(answer, *args))


def resized_kernel_ir(answer: Any, old: int, new: int, *args: Any) -> Any:
    return bridge.as_data(bridge.trace_resized(answer, old, new, *args))


def kernel_name_uses(answer: Any, *args: Any) -> Any:
    return bridge.name_uses(lambda: bridge.trace(answer, *args))


def peak_bytes(answer: Any, *args: Any) -> int:
    """The most that Python and NumPy held during a call."""
    tracemalloc.start()
    try:
        answer(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
