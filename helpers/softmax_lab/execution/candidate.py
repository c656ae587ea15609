"""The one way from a check to an answer: a task goes to where the answer is, and plain data comes back."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from ..errors import AnswerRaised, RunFailed
from . import plain_data
from .closed_course import OwnAnswer, closed_course
from .explaining import explain
from .shortcuts import refusing


@dataclass(frozen=True)
class Request:
    task: Callable[..., Any]  # gets the answer, then `args`
    args: tuple[Any, ...]
    forbidden: Collection[str]


Send = Callable[[Request], bytes]


def _tensors(args: tuple[Any, ...]) -> list[torch.Tensor]:
    return [arg for arg in args if isinstance(arg, torch.Tensor) and not arg.is_meta]


def perform(answer: Callable[[], Any], request: Request) -> bytes:
    """In the answer's process."""
    try:
        with refusing(request.forbidden):
            result = request.task(answer(), *request.args)
        return plain_data.encode((result, _tensors(request.args)))
    except BaseException as error:
        return plain_data.encode(explain(error))
    finally:
        # In a notebook's worker, the references run in this process too.
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)


def _call(answer: Any, *args: Any) -> Any:
    return answer(*args)


@dataclass(frozen=True)
class Candidate:
    """An answer under examination. Calling this calls it."""

    send: Send
    forbidden: Collection[str] = ()

    def apply(self, task: Callable[..., Any], *args: Any) -> Any:
        """`task(answer, *args)`. What it did to a tensor among `args` is done to that tensor here."""
        reply = self.send(Request(task, args, self.forbidden))
        try:
            decoded = plain_data.decode(reply)
            if isinstance(decoded, RunFailed):
                raise decoded
            result, tensors_after = decoded
            for tensor, after in zip(_tensors(args), tensors_after, strict=True):
                tensor.data = after
        except (ValueError, TypeError) as error:
            raise AnswerRaised(f"Its process sent back something that is no result ({error}).") from None
        return result

    def __call__(self, *args: Any) -> Any:
        return self.apply(_call, *args)


def in_this_process(answer: Callable[[], Any], own_answer: OwnAnswer = lambda _: None) -> Send:
    """`answer` makes the answer. It is called once, with the course closed."""
    made = cache(answer)

    def send(request: Request) -> bytes:
        with closed_course(own_answer):
            return perform(made, request)

    return send
