"""A kernel in which nothing grows with a size. Its tile is a limit, or it lacks a loop."""

from ..checking.diagnosis.evidence import updates_itself
from ..checking.trial import Outcome
from ..simulator import program as ir
from . import axis_walks
from .cases import CaseMaker
from .shapes import Shape, with_size
from .values import Values


def _scans(program: ir.Program) -> bool:
    nodes = ir.walk(program.body)
    return any(
        isinstance(node, ir.Scan) or (updates_itself(node) and node.buffer.allocation.scope == "shared")
        for node in nodes
    )


def _only_stops_short(outcome: Outcome) -> bool:
    unwritten = list(outcome.simulation.unwritten().values()) if outcome.simulation else []
    wrong = outcome.wrong
    return any(
        wrong is None or (wrong.shape == each.shape and not (wrong.numpy() & ~each).any())
        for each in unwritten
    )


def missing_loop(maker: CaseMaker, base: Shape) -> Outcome | None:
    """A failure on a longer axis, if all that the kernel does write there is right.

    A kernel whose every value needs the whole axis, as a softmax's does, holds it in one tile by design.
    """
    listing = maker.trial.listing(maker.example.args)
    for position, size in enumerate(maker.sizes):
        if size.may_grow or _scans(listing.program):
            continue
        longer = 2 * max(size.example, axis_walks.reach(listing, size.axes))
        case = maker.exactly(with_size(base, position, longer), Values())
        if case and _only_stops_short(outcome := maker.trial.attempt(case)):
            return outcome
    return None
