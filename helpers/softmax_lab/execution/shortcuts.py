"""Refuses the ready-made torch functions that an exercise asks the learner to build."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import torch

from ..errors import AnswerRaised
from .explaining import current_line

# By the name that a learner knows: the operators beneath it, where every spelling ends up.
OPERATORS = {
    "softmax": ("_softmax", "_softmax.out", "_masked_softmax", "_scaled_dot_product_flash_attention_for_cpu"),
    "log_softmax": ("_log_softmax", "_log_softmax.out"),
    "logsumexp": ("logsumexp", "logsumexp.out", "_logcumsumexp", "_logcumsumexp.out"),
    "logaddexp": ("logaddexp", "logaddexp.out", "logaddexp2", "logaddexp2.out"),
    "sum": ("sum.dim_IntList", "sum.IntList_out", "nansum", "cumsum", "cumsum_", "cumsum.out", "mean.dim"),
}
SOFTMAX = ("softmax", "log_softmax")
LOG_SUM_EXP = (*SOFTMAX, "logsumexp", "logaddexp")


class Shortcut(AnswerRaised):
    """Someone else's code did the exercise's work."""


class TorchShortcut(Shortcut):
    mistake = "torch_shortcut"


_taken: list[Shortcut] = []


def refuse(shortcut: Shortcut) -> NoReturn:
    _taken.append(shortcut)
    raise shortcut


def _refuse_operator(name: str, *_args: Any, **_options: Any) -> NoReturn:
    message = (
        f"It uses torch's own `{name}`, or a function built on it. This exercise is to write that yourself."
    )
    refuse(TorchShortcut(message, current_line()))


@contextmanager
def refusing(names: Collection[str]) -> Iterator[None]:
    """Raises the first Shortcut that the block took, even if the block caught it."""
    # A replaced kernel costs other operators nothing and holds in every thread, unlike a torch mode.
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):
        for name in names:
            for operator in OPERATORS[name]:
                library.impl(operator, partial(_refuse_operator, name), "CPU")
    try:
        yield
    finally:
        library._destroy()
        if _taken:
            first = _taken[0]
            _taken.clear()
            raise first from None
