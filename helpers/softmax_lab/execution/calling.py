"""From a learner's `run(kernel, ...)`, or one of its kin, to a `KernelCall` in the worker."""

import functools
import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from .. import steps
from .. import tilelang_bridge as bridge
from ..errors import AnswerRaised
from ..tilelang_bridge import KernelCall
from . import worker
from .interrupts import one_line_on_interrupt
from .launching import moved
from .status import status_line


def in_worker(function: Callable[..., Any], *args: Any, keep: worker.Progress = lambda _: None) -> Any:
    """With the limits on an answer, and a line that says what is taking the time. `keep` gets partial results."""
    with one_line_on_interrupt(), status_line() as show:

        def on_progress(news: Any) -> None:
            (show if isinstance(news, steps.WorkerStep) else keep)(news)

        return worker.call(function, *args, on_progress=on_progress, memory=worker.ANSWER_MEMORY)


def on_device(call: KernelCall, where: str) -> KernelCall:
    if where != "meta" and any(tensor.is_meta for tensor in call.tensors):
        raise AnswerRaised(f"{call.name} got a meta tensor, which has a shape and no values to compute with.")
    return call.mapped(lambda value: moved(value, where))


def trace_aloud(call: KernelCall, card: bridge.AssumedCard | None = None) -> bridge.TracedCall:
    """In the worker. It prints which configuration of an autotuner it took."""
    traced = call.trace(card)
    if traced.note:
        print(traced.note)
    return traced


def parameters_of_made(call: KernelCall) -> list[str] | None:
    """In the worker. None if the call makes no kernel."""
    made = call.made()
    return None if made is None else list(KernelCall.of(made).signature.parameters)


@dataclass(frozen=True, repr=False)
class Receiver:
    """Takes a kernel's arguments, and hands the call to `action`. A factory's call gives another receiver."""

    action: Callable[..., Any]  # gets the KernelCall, and the options as keywords
    kernel: Any
    option_names: Collection[str] = ()
    options: dict[str, Any] | None = None  # those that came with the factory's arguments
    parameters: list[str] | None = None  # of a factory's kernel

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True  # from pytest
        positional = KernelCall.of(self.kernel, *args)
        try:
            parameters = self.parameters or list(positional.signature.parameters)
        except bridge.ArgumentError as error:
            raise AnswerRaised(str(error)) from None
        # A keyword is the kernel's if the kernel has such a parameter and nothing else has filled it.
        unfilled = set(parameters[len(positional.args) :]) - positional.keywords.keys()
        ours = [name for name in self.option_names if name in keywords and name not in unfilled]
        options = (self.options or {}) | {name: keywords.pop(name) for name in ours}
        call = KernelCall.of(self.kernel, *args, **keywords)
        if call.may_make_kernel and (made := in_worker(parameters_of_made, call)) is not None:
            return Receiver(self.action, call, self.option_names, options, made)
        return self.action(call, **options)

    def __repr__(self) -> str:
        name, parameters = KernelCall.of(self.kernel).name, ", ".join(self.parameters or ())
        return f"<{name} has made a kernel. Call this with that kernel's arguments: ({parameters})>"


def takes_a_kernel(action: Callable[..., Any]) -> Callable[..., Any]:
    """Turns `action(call, *, option=...)` into `action(kernel, *args, option=..., **keywords)`."""
    _, *options = inspect.signature(action).parameters.values()

    @functools.wraps(action)
    def entry(kernel: Any, /, *args: Any, **keywords: Any) -> Any:
        return Receiver(action, kernel, [each.name for each in options])(*args, **keywords)

    kernel, args, keywords = inspect.signature(entry, follow_wrapped=False).parameters.values()
    vars(entry)["__signature__"] = inspect.Signature([kernel, args, *options, keywords])
    return entry
