"""Names that show a small case's numbers, so that a learner can work a failure out by hand."""

import torch

from .contract import Case

MOST_NUMBERS = 9


def spelled_out(cases: list[Case]) -> list[Case]:
    return [
        Case(f"{case.name} ({', '.join(map(literal, case.tensors))})", case.args, case.tolerance)
        if case.size <= MOST_NUMBERS
        else case
        for case in cases
    ]


def literal(tensor: torch.Tensor) -> str:
    return f"[{', '.join(map(literal, tensor))}]" if tensor.ndim else f"{float(tensor):.6g}"
