"""A small picture of a result, cut into its tiles, with what went wrong in each cell."""

import base64
import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..templating import render
from . import compare
from .contract import Case, Exercise

if TYPE_CHECKING:
    from .trial import Outcome

# In rising order of importance: where several cells share a spot, the later one shows.
NOTHING, RIGHT, OUTSIDE, WRONG, UNWRITTEN = range(5)
_LEGEND = {
    RIGHT: (".", "#BFE6DB", "right"),
    OUTSIDE: ("o", "#E69F00", "read outside the input"),
    WRONG: ("x", "#B8400A", "wrong"),
    UNWRITTEN: ("?", "#333333", "never written"),
}
_MOST_ROWS, _MOST_COLUMNS = 12, 72
_HTML = """
<div style='margin-top:.6em'>
  <img style='max-width:100%' alt='{{ alt }}' src='data:image/svg+xml;base64,{{ source }}'><br>
  <small>{{ caption }}
    {% for _, colour, meaning in legend %}
      {{ " " }}&nbsp; <span style='background:{{ colour }};outline:1px solid #888'>&emsp;</span> {{ meaning }}
    {% endfor %}
  </small>
</div>
"""


@dataclass(frozen=True)
class TileMap:
    spots: tuple[tuple[int, ...], ...]
    row_cuts: frozenset[int]  # the spots at which a block or a tile begins
    column_cuts: frozenset[int]
    caption: str

    def _legend(self) -> list[tuple[str, str, str]]:
        return [entry for state, entry in _LEGEND.items() if any(state in row for row in self.spots)]

    def text(self) -> str:
        lines = []
        for number, row in enumerate(self.spots):
            marks = (
                ("|" if at in self.column_cuts else "") + _LEGEND.get(state, " ")[0]
                for at, state in enumerate(row)
            )
            line = "".join(marks)
            lines += ["-" * len(line), line] if number in self.row_cuts else [line]
        lines = [line.rstrip() for line, _ in itertools.groupby(lines)] if len(self.spots) > 4 else lines
        legend = "   ".join(f"{mark} {meaning}" for mark, _, meaning in self._legend())
        return "\n".join([self.caption, *lines, legend])

    def html(self) -> str:
        columns, rows = len(self.spots[0]), len(self.spots)
        wide, tall = max(9, min(30, 640 // columns)), max(9, min(22, 110 // rows))
        shapes = []
        for (row, column), state in np.ndenumerate(np.array(self.spots)):
            if state != NOTHING:
                box = f'x="{column * wide + 1}" y="{row * tall + 1}" width="{wide - 1}" height="{tall - 1}"'
                shapes.append(f'<rect {box} fill="{_LEGEND[int(state)][1]}"/>')
        width, height = columns * wide + 1, rows * tall + 1
        cuts = [f"M{at * wide + 0.5} 0v{height}" for at in self.column_cuts]
        cuts += [f"M0 {at * tall + 0.5}h{width}" for at in self.row_cuts]
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(shapes)}'
            f'<path d="{"".join(cuts)}" stroke="#0072B2" stroke-width="2.5"/></svg>'
        )
        source = base64.b64encode(svg.encode()).decode()
        return render(_HTML, alt=self.text(), source=source, caption=self.caption, legend=self._legend())


def block_sizes(exercise: Exercise, case: Case) -> tuple[int | None, int | None]:
    """A tile's rows and columns. A vector counts as one row, cut every BLOCK_N."""
    if case.tiles:
        return case.tiles
    named = dict(zip(exercise.parameters, case.args, strict=False))
    if case.tensors and case.tensors[0].ndim == 1:
        return None, named.get("BLOCK_N")
    return named.get("BLOCK_N"), named.get("BLOCK_M")


def _spot_starts(length: int, real: int, tile: int | None, most: int) -> tuple[list[int], frozenset[int]]:
    """Where each spot begins, and which spots begin a tile. No spot straddles a tile's or the matrix's edge."""
    edges = set(range(0, length, tile)) if tile and length / tile <= most / 2 else {0}
    step = next(2**power for power in range(64) if length / 2**power <= most)
    starts = sorted({*range(0, length, step), *edges, real} - {length})
    return starts, frozenset(at for at, start in enumerate(starts) if start and start in edges)


def tile_map(exercise: Exercise, outcome: "Outcome") -> TileMap | None:
    got, expected, case = outcome.result, outcome.expected, outcome.case
    if not (isinstance(got, torch.Tensor) and isinstance(expected, torch.Tensor) and case.tensors):
        return None
    shape = case.tensors[0].shape
    if got.shape != expected.shape or len(shape) not in (1, 2) or got.shape not in (shape, shape[:1]):
        return None
    wrong = outcome.wrong
    if wrong is None:
        wrong = compare.mismatches(got.detach(), expected, compare.tolerance_for(exercise, case))
    cells = np.where(wrong, WRONG, RIGHT)
    outside = np.zeros((0, len(shape)), int)
    if simulation := outcome.simulation:
        for unwritten in simulation.unwritten().values():
            cells[unwritten] = UNWRITTEN
        for hazard in simulation.hazards:
            if hazard.reaches_output and hazard.buffer == simulation.input_names[0] and hazard.cells:
                outside = np.concatenate([outside, *hazard.cells])
    per_row = got.shape != shape
    cells = np.atleast_2d(np.broadcast_to(cells[:, None], shape) if per_row else cells)
    outside = np.pad(outside, ((0, 0), (2 - len(shape), 0)))
    outside = outside[((outside >= 0) & (outside < 2 * np.array(cells.shape) + 1024)).all(axis=1)]
    tile_rows, tile_columns = block_sizes(exercise, case)
    one_tile = cells.shape[1] <= (tile_columns or cells.shape[1])
    if cells.max() == RIGHT or (cells.min() == WRONG == cells.max() and one_tile and not len(outside)):
        return None  # a picture would add nothing
    grid = np.full(np.maximum(cells.shape, outside.max(axis=0, initial=0) + 1), NOTHING)
    grid[tuple(outside.T)] = OUTSIDE
    grid[: cells.shape[0], : cells.shape[1]] = cells
    rows, row_cuts = _spot_starts(grid.shape[0], cells.shape[0], tile_rows, _MOST_ROWS)
    columns, column_cuts = _spot_starts(grid.shape[1], cells.shape[1], tile_columns, _MOST_COLUMNS)
    spots = np.maximum.reduceat(np.maximum.reduceat(grid, rows, axis=0), columns, axis=1)
    tiles = "×".join(str(size) for size in (tile_rows, tile_columns) if size)
    caption = f"The {'×'.join(map(str, shape))} {'input, marked by its row results' if per_row else 'result'}"
    caption += (f", in tiles of {tiles}" if tiles else "") + (
        ", shrunk to fit." if spots.size < grid.size else "."
    )
    return TileMap(tuple(map(tuple, spots.tolist())), row_cuts, column_cuts, caption)
