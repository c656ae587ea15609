"""Lesson 01: softmax as the textbook writes it. Every case stays where that formula works."""

import torch

from ...checking.contract import Case, Exercise, Tolerance
from ...checking.diagnosis import adapters
from ...checking.diagnosis.evidence import slip
from ...checking.diagnosis.softmax import IN_ONE_ROW, IN_WHOLE_ROWS, softmax_mistakes
from ...checking.small_cases import spelled_out
from ...execution.shortcuts import LOG_SUM_EXP, SOFTMAX


def _one_row_cases(generator: torch.Generator) -> list[Case]:
    return spelled_out(
        [
            Case("three scores", (torch.tensor([2.0, 1.0, -1.0]),)),
            Case("four scores of zero", (torch.zeros(4),)),
            Case("five negative scores", (torch.tensor([-54.0, -56.0, -57.0, -57.5, -60.0]),)),
            Case("300 random scores", (3 * torch.randn(300, generator=generator),)),
        ]
    )


def _matrix_cases(generator: torch.Generator) -> list[Case]:
    return spelled_out(
        [
            Case("one row", (torch.tensor([[2.0, 1.0, -1.0]]),)),
            # Totals that broadcast the wrong way raise no error on a square matrix.
            Case("a square matrix", (torch.tensor([[0.0, 1.0], [2.0, 4.0]]),)),
            Case("a single column", (torch.tensor([[1.0], [-2.0], [0.0], [3.0], [5.0]]),)),
            Case("rows of zeros", (torch.zeros(2, 4),)),
            Case("3 random rows of 7", (torch.randn(3, 7, generator=generator),)),
            Case("17 random rows of 513", (2 * torch.randn(17, 513, generator=generator),)),
        ]
    )


def _temperature_cases(generator: torch.Generator) -> list[Case]:
    return [
        Case(f"{case.name} at temperature {temperature}", (*case.args, temperature))
        for case in _matrix_cases(generator)
        for temperature in (0.5, 3)  # a Python number may be an int
    ]


def _softmax(x: torch.Tensor) -> torch.Tensor:
    return torch.softmax(x, dim=-1)


def _row_sums(x: torch.Tensor) -> torch.Tensor:
    return x.sum(dim=1, keepdim=True)


def _softmax_with_temperature(x: torch.Tensor, temperature: float) -> torch.Tensor:
    return _softmax(x / temperature)


NUMBER = "01"
EXERCISES = [
    Exercise(
        id="softmax_one_row",
        title="Softmax of one row",
        function="softmax_one_row",
        parameters=("x",),
        kind="function",
        cases=_one_row_cases,
        reference=_softmax,
        detectors=(softmax_mistakes(lambda call, x: torch.stack([call(row) for row in x]), IN_ONE_ROW),),
        forbidden=SOFTMAX,
        hints=(
            "There are two steps: make every score positive, then divide by the total.",
            "`torch.exp(x)` exponentiates every element at once. Give the result a name: you need it twice.",
            "Divide the exponentials by their own `.sum()`, not by the sum of the scores.",
        ),
    ),
    Exercise(
        id="row_sums",
        title="Row totals, as a column",
        function="row_sums",
        parameters=("x",),
        kind="function",
        cases=_matrix_cases,
        reference=_row_sums,
        # Scores of both signs can cancel, leaving only the rounding of 513 additions.
        tolerance=Tolerance(2e-5, 5e-4),
        detectors=(
            slip("wrong_axis", lambda x: x.sum(0, keepdim=True)),
            slip("wrong_axis", lambda x: x.sum(0)),
            slip("wrong_axis", torch.sum),
        ),
        hints=(
            "You start from shape (N, M) and want (N, 1). Which dimension is reduced?",
            "`x.sum(dim=1)` has the right numbers, but its shape is (N,).",
            "Pass `keepdim=True` to `sum`, as well as `dim`.",
        ),
    ),
    Exercise(
        id="naive_softmax",
        title="Softmax of every row",
        function="naive_softmax",
        parameters=("x",),
        kind="function",
        cases=_matrix_cases,
        reference=_softmax,
        detectors=(softmax_mistakes(adapters.whole, IN_WHOLE_ROWS),),
        forbidden=LOG_SUM_EXP,
        hints=(
            "Start from your softmax of one row. Which of its two steps needs to know about rows?",
            "`exp` treats every element the same. Only the total changes: each row needs its own.",
            "Sum the exponentials with `dim=1, keepdim=True`, and divide them by that (N, 1) column.",
        ),
    ),
    Exercise(
        id="softmax_with_temperature",
        title="Temperature",
        function="softmax_with_temperature",
        parameters=("x", "temperature"),
        kind="function",
        cases=_temperature_cases,
        reference=_softmax_with_temperature,
        detectors=(softmax_mistakes(lambda call, x: call(x, 1.0), IN_WHOLE_ROWS),),
        hints=(
            "The temperature changes the scores. After that, it is the softmax that you already wrote.",
            "If you divide after `exp`, the temperature is in the total too, and cancels.",
            "Exponentiate `x / temperature`, then divide by the row totals of those same exponentials.",
        ),
    ),
]
