"""Lesson 00: a first, tiny exercise to try the checker on."""

import torch

from ...checking.contract import Case, Exercise
from ...checking.small_cases import spelled_out


def _count_cases(generator: torch.Generator) -> list[Case]:
    return spelled_out(
        [
            Case("three counts", (torch.tensor([6.0, 3.0, 1.0]),)),
            Case("four equal counts", (torch.full((4,), 5.0),)),
            Case("a hundred random counts", (torch.randint(1, 50, (100,), generator=generator).float(),)),
        ]
    )


def _shares(x: torch.Tensor) -> torch.Tensor:
    return x / x.sum()


NUMBER = "00"
EXERCISES = [
    Exercise(
        id="shares",
        title="Shares of the vote",
        function="shares",
        parameters=("x",),
        kind="function",
        cases=_count_cases,
        reference=_shares,
        hints=(
            "With 6, 3 and 1 votes, the winner's share is 0.6. What did you divide 6 by?",
            "`x.sum()` is the total of a tensor's elements.",
            "Dividing a tensor by one number divides every element. Use `/`, since `/=` would change `x`, "
            "and `return` the result.",
        ),
    ),
]
