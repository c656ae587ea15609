"""`verify`: a check for a kernel that no exercise sets."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ..checking.report import CheckFailed, Report
from ..errors import RunFailed
from ..execution.calling import Receiver, in_worker, on_device
from ..execution.status import in_notebook
from ..tilelang_bridge import KernelCall, holds_kernel
from ..verifying.verification import report_of_error, verification
from .checks import show
from .run_all import go_on_after_checks


def verify(kernel: Any, reference: Callable[..., Any], /, *example: Any, **keywords: Any) -> Any:
    """Compare a kernel with a torch function, on this example and harder ones. Raises CheckFailed unless it passes.

    The kernel gets `example` and `keywords`, and the reference gets the tensors among them. A factory's kernel gets
    its tensors in a second call: `verify(make_kernel, reference, 1024)(x)`.
    """
    __tracebackhide__ = True
    if not callable(reference) or holds_kernel(reference):
        raise TypeError(
            "verify takes the kernel, then a PyTorch function that gives the right result, and then the kernel's "
            f"arguments. Its second argument is of type {type(reference).__name__}."
        )
    return Receiver(partial(_verify, reference), kernel)(*example, **keywords)


def _verify(reference: Callable[..., Any], call: KernelCall) -> None:
    __tracebackhide__ = True
    if any(each.is_meta or not each.numel() for each in call.tensors):
        raise ValueError(
            "verify learns from the values in its example, so no tensor there can be empty or on meta."
        )
    reached: list[Report] = []  # before the search for a name began
    try:
        report: Report = in_worker(verification, on_device(call, "cpu"), reference, keep=reached.append)
    except RunFailed as error:
        report = reached[0] if reached else report_of_error(call.name, error)
    # Elsewhere than in IPython, the exception's own text is the report.
    if report.passed or getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)():
        show(report.text(), html=report.html())
    if not report.passed:
        if in_notebook():
            go_on_after_checks()
        raise CheckFailed(report)
