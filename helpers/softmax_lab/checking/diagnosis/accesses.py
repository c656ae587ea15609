"""Mistakes that show in what any kernel read and wrote."""

import math
import re
from dataclasses import replace

import numpy as np

from ...simulator import program as ir
from ..report import Finding
from ..tile_map import block_sizes
from ..trial import Outcome
from .bulk_copies import safe_value_ignored
from .evidence import Evidence, updates_itself
from .wording import BETWEEN_BLOCKS, WORDING


def writes_nothing(evidence: Evidence) -> Finding | None:
    ran = any(outcome.simulation for outcome in evidence.outcomes)
    nodes = evidence.statements()
    if ran and not any(
        isinstance(node, ir.Store) and node.buffer.allocation.scope == "global" for node in nodes
    ):
        return Finding("unfinished", "The kernel never stores anything in its result.")
    return None


def scan_in_parallel(evidence: Evidence) -> Finding | None:
    """T.Parallel over the tiles, around a running state. TileLang refuses it too, but does not say why."""
    try:
        program = evidence.trial.program(evidence.outcomes[-1].case.args)
    except Exception:
        return None
    for loop in (node for node in ir.walk(program.body) if isinstance(node, ir.Parallel)):
        inside = list(ir.walk(loop.body))
        if not any(isinstance(node, ir.Parallel | ir.Reduce) for node in inside):
            continue
        for node in inside:
            carries = updates_itself(node) or (isinstance(node, ir.Reduce) and not node.clear)
            place = node.indices if isinstance(node, ir.Store) else getattr(node, "target", None)
            if carries and not any(part is var for part in ir.walk(place) for var in loop.vars):
                name = (node.buffer if isinstance(node, ir.Store) else node.target.buffer).allocation.name
                headline, question = WORDING["data_race"]
                observed = f"Every iteration of this loop changes `{name}`, and uses its previous value."
                return Finding("data_race", headline, observed, question, loop.line)
    return None


def reduces_rows(evidence: Evidence) -> Finding | None:
    """TileLang refuses dim=0 into a buffer with one value per row, before there is any IR to look at."""
    error = evidence.outcomes[-1].error
    if error and re.search(
        r"Invalid reduce output shape, buffer shape is [\[(](\d+), .*dim is 0, output shape is \[\1\b",
        error.original,
    ):
        headline, question = WORDING["wrong_axis"]
        return Finding("wrong_axis", headline, error.message, question, error.line, error.original)
    return None


def _hazard(evidence: Evidence, kind: str) -> Finding | None:
    for outcome in evidence.failures:
        # Threads that collide in the result and leave the rest unwritten have a wrong index, which has no name.
        misplaced = outcome.simulation and outcome.simulation.unwritten()
        for hazard in outcome.fatal_hazards:
            if hazard.kind == kind and not (misplaced and hazard.scope == "global"):
                return evidence.finding(kind, str(hazard), hazard.line, outcome)
    return None


def data_race(evidence: Evidence) -> Finding | None:
    finding = _hazard(evidence, "data_race")
    if finding and _races_in_workspace(evidence):
        return replace(
            finding,
            headline="A block used a place in global memory that another may still be writing.",
            question="Each block needs its own place to write, and a barrier before it reads what others wrote. "
            "Where do your stores go, and where is `T.cluster_sync()`?",
        )
    races = [
        each for outcome in evidence.failures for each in outcome.fatal_hazards if each.kind == "data_race"
    ]
    if finding and all(each.between_blocks for each in races):
        return replace(finding, headline=BETWEEN_BLOCKS[0], question=BETWEEN_BLOCKS[1])
    if finding and not any(isinstance(node, ir.Parallel) for node in evidence.statements()):
        return replace(
            finding,
            headline="Several threads change one place at the same time.",
            question="Every thread runs this line, with its own values. Which place could each have to itself, or "
            "which one thread should run it?",
        )
    return finding


def _races_in_workspace(evidence: Evidence) -> bool:
    launches = (node for node in evidence.statements() if isinstance(node, ir.Launch))
    races = (
        each for outcome in evidence.failures for each in outcome.fatal_hazards if each.kind == "data_race"
    )
    return any(math.prod(each.cluster) > 1 for each in launches) and all(
        each.scope == "global" for each in races
    )


def uninitialised_read(evidence: Evidence) -> Finding | None:
    return _hazard(evidence, "uninitialised_read")


def never_written(evidence: Evidence) -> Finding | None:
    """A read of a buffer to which no line stores at all."""
    stored = {
        (node.buffer if isinstance(node, ir.Store) else node.target.buffer).allocation.name
        for node in evidence.statements()
        if isinstance(node, ir.Store | ir.Reduce | ir.Gemm)
    }
    for outcome in evidence.failures:
        for hazard in outcome.fatal_hazards:
            if hazard.kind == "uninitialised_read" and hazard.buffer not in stored:
                return evidence.finding(hazard.kind, str(hazard), hazard.line, outcome)
    return None


def _counts(outcome: Outcome) -> list[tuple[str, np.ndarray]]:
    """Reads of the first input, and writes of the outputs that run along its axes."""
    simulation = outcome.simulation
    if simulation is None or not simulation.input_names:
        return []
    reads = simulation.reads[simulation.input_names[0]]
    writes = [simulation.writes[name] for name in simulation.output_names]
    return [("written", each) for each in writes if each.shape == reads.shape] + [("read", reads)]


def _short_tail(counts: np.ndarray, axis: int, tile: int) -> int | None:
    """Where the partial tile starts, if exactly that is visited less often than the whole ones."""
    visits = np.moveaxis(counts, axis, 0).reshape(counts.shape[axis], -1).max(axis=1)
    start = len(visits) - len(visits) % tile
    whole, tail = visits[:start], visits[start:]
    return start if len(whole) and len(tail) and tail.max() < whole.min() else None


def _evenly_visited(evidence: Evidence, axis: int) -> bool:
    """A right kernel may skip reloading its last tile. It then does so when the tiles are whole, too."""
    for outcome in evidence.outcomes:
        tile = block_sizes(evidence.trial.exercise, outcome.case)[axis]
        for _, counts in _counts(outcome):
            if tile and counts.shape[axis] % tile == 0 and counts.min() != counts.max():
                return False
    return True


def _line_that_counts(evidence: Evidence, outcome: Outcome, tiles: int, in_grid: bool) -> ir.Line | None:
    for node in evidence.statements(outcome.case.args):
        sizes = (
            node.grid
            if isinstance(node, ir.Launch)
            else (node.extent,)
            if isinstance(node, ir.Serial)
            else ()
        )
        if ir.Const(tiles) in sizes and isinstance(node, ir.Launch) == in_grid:
            return node.line
    return None


def dropped_tail(evidence: Evidence) -> Finding | None:
    for outcome in evidence.failures:
        sizes = block_sizes(evidence.trial.exercise, outcome.case)
        for verb, counts in _counts(outcome):
            for axis, word in ((-1, "column"), (-2, "row"))[: counts.ndim]:
                tile = sizes[axis]
                start = _short_tail(counts, axis, tile) if tile else None
                if start is None or tile is None:
                    continue
                never = not np.moveaxis(counts, axis, 0)[start:].any()
                if not (never or _evenly_visited(evidence, axis)):
                    continue
                unit = word if counts.ndim > 1 else "element"
                how = f"never {verb}" if never else f"{verb} less often than the others"
                observed = f"From {unit} {start} on, the {unit}s are {how}."
                line = _line_that_counts(evidence, outcome, start // tile, in_grid=unit != "column")
                if unit == "column":
                    return evidence.finding("dropped_tail_columns", observed, line, outcome)
                # A vector's elements are shared out among the blocks, as a matrix's rows are.
                found = evidence.finding("dropped_tail_rows", observed, line, outcome)
                headline, question = (
                    text.replace("rows", f"{unit}s") for text in WORDING["dropped_tail_rows"]
                )
                return replace(found, headline=headline, question=question)
    return None


def zero_from_outside(evidence: Evidence) -> Finding | None:
    """Would the kernel be right if a load outside a tensor gave -inf?"""
    for outcome in evidence.failures[:4]:
        hazards = outcome.simulation.hazards if outcome.simulation else []
        for hazard in hazards:
            if hazard.kind == "out_of_bounds_read" and hazard.scope == "global" and hazard.reaches_output:
                as_zero = evidence.trial.attempt(outcome.case, outside_value=0.0)
                if (
                    as_zero.fault == outcome.fault
                    and evidence.trial.attempt(outcome.case, outside_value=-math.inf).passed
                ):
                    return evidence.finding(
                        "zero_padding", f"{hazard} A GPU gives 0 there.", hazard.line, outcome
                    )
                break
    return None


DETECTORS = (data_race, dropped_tail, uninitialised_read, safe_value_ignored, zero_from_outside)
