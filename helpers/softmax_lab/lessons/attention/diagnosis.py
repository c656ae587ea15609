"""Mistakes in loops over NumPy arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ...checking.diagnosis.evidence import Evidence
from ...checking.diagnosis.wording import WORDING
from ...checking.report import Finding
from ...errors import RunFailed
from ...numba_bridge.watching import OutOfBounds
from .loop_runs import Flaw, watched


def seen_while_watching(evidence: Evidence) -> Finding | None:
    for outcome in evidence.failures:
        if isinstance(outcome.error, Flaw):
            finding = outcome.error.finding
            return replace(finding, evidence=f"On {outcome.case.name}, {finding.evidence}")
    return None


class _Product:
    """A blocked product's behaviour on an n×d matrix times a d×m one. Whole numbers keep it exact."""

    def __init__(self, answer: Any, n: int, d: int, m: int, tile: int) -> None:
        random = np.random.default_rng(0)
        self.a, self.b = (random.integers(1, 9, shape).astype(np.float32) for shape in ((n, d), (d, m)))
        self.name = f"{n}×{d} times {d}×{m} in tiles of {tile}"
        self.result, self.error = None, None
        try:
            self.result = watched(answer, self.a, self.b, tile).result
        except Exception as error:
            self.error = error

    def equals(self, expected: np.ndarray) -> bool:
        return isinstance(self.result, torch.Tensor) and np.array_equal(
            self.result.nan_to_num().numpy(), expected
        )

    @property
    def right(self) -> bool:
        return self.equals(self.a @ self.b)


def tiling_mistakes(evidence: Evidence) -> Finding | None:
    """For `(a, b, tile) -> a @ b`. Each probe differs in one respect from one that the answer gets right."""

    def product(n: int, d: int, m: int, tile: int) -> _Product:
        return _Product(evidence.trial.answer, n, d, m, tile)

    if not (product(4, 4, 4, 2).right and product(9, 9, 9, 3).right):
        return None
    even = [product(6, 6, 6, 2), product(6, 6, 6, 3)]
    if wrong := [probe for probe in even if not probe.right]:
        return Finding(
            "tile_count_as_size",
            "The number of tiles was confused with the size of a tile.",
            f"It is right when the two are equal, as for 9×9 matrices in 3 tiles of 3, and wrong for "
            f"{wrong[0].name}, which has no ragged edge.",
            "Tile number t begins after t whole tiles. How many elements is that?",
            wrong[0].error.line if isinstance(wrong[0].error, RunFailed) else None,
        )
    if not (product(3, 6, 9, 3).right and product(9, 6, 3, 3).right):
        return None  # it mixes up the three lengths
    ragged = product(7, 7, 7, 3)
    if isinstance(ragged.error, OutOfBounds) and ragged.error.overshoot < 2:  # within the last tile
        return Finding(
            "unbounded_tail",
            "The last tile runs past the edge of the matrix.",
            f"It is right when the tiles fit exactly, but not for {ragged.name}. {ragged.error.message}",
            "A tile ends at its start plus its size, or at the edge. When at the edge, and in how many loops?",
            ragged.error.line,
        )
    return _dropped_tail(product(7, 6, 6, 3), product(6, 7, 6, 3), product(6, 6, 7, 3))


def _dropped_tail(extra_row: _Product, extra_term: _Product, extra_column: _Product) -> Finding | None:
    whole_tiles = (np.arange(7) < 6).astype(np.float32)
    question = WORDING["dropped_tail_columns"][1]
    if extra_row.equals(extra_row.a @ extra_row.b * whole_tiles[:, None]):
        evidence = f"For {extra_row.name}, the result's last row is never computed."
        return Finding("dropped_tail_rows", "The last rows belong to no tile.", evidence, question)
    if extra_column.equals(extra_column.a @ extra_column.b * whole_tiles):
        evidence = f"For {extra_column.name}, the result's last column is never computed."
    elif extra_term.equals((extra_term.a * whole_tiles) @ extra_term.b):
        evidence = f"For {extra_term.name}, every sum lacks its last term, from the last column of a."
    else:
        return None
    return Finding("dropped_tail_columns", WORDING["dropped_tail_columns"][0], evidence, question)
