"""Says what stopped TileLang from lowering a kernel, and on which line. Its own errors seldom name one."""

import re
from collections.abc import Iterator

from ... import tilelang_bridge as bridge
from ...errors import DoesNotCompile, RunFailed
from ...execution import launching
from ...execution.explaining import explain
from ...execution.layout_advice import with_working_change
from ...simulator import program as ir
from ..contract import Case
from ..trial import AnswerTrial
from .slips.coverage import covers, terms_of, value_of
from .slips.listing import Listing, is_tile_operation


def _odd_uses_of_fragments(listing: Listing) -> Iterator[tuple[ir.Line, str]]:
    """TileLang lays a fragment out by the loops that walk it, so each must walk it whole, by its own variables."""
    for entry, _, access in listing.accesses:
        tile = access.buffer.allocation
        if tile.scope != "fragment":
            continue
        for axis, (index, size) in enumerate(zip(access.indices, access.buffer.shape, strict=False)):
            terms = terms_of(index, listing.definitions)
            for loop in (each for each in entry.around if isinstance(each, ir.Parallel)):
                for var, extent in zip(loop.vars, loop.extents, strict=True):
                    steps, length = value_of(extent, listing), value_of(size, listing)
                    if var in (terms or ()) and steps is None:
                        yield (
                            loop.line,
                            f"This line walks a part of `{tile.name}` whose size changes as the kernel runs.",
                        )
                    elif index is var and steps != length:
                        yield (
                            loop.line,
                            f"This loop takes {steps} steps along axis {axis} of `{tile.name}`, which has {length}.",
                        )
            if not covers(terms, value_of(size, listing), False, listing):
                yield (
                    entry.statement.line,
                    f"This line does not walk axis {axis} of `{tile.name}` from end to end.",
                )


def _first_line_naming(original: str, listing: Listing) -> ir.Line | None:
    """A T.gemm, an index or a buffer that the error names, or a slice whose length changes."""
    words = set(re.findall(r"\w+", original.splitlines()[0] if original else ""))
    for entry in listing.entries.values():
        if isinstance(entry.statement, ir.Gemm) and re.search("(?i)gemm|mma|warp", original):
            return entry.statement.line
        if is_tile_operation(entry.statement) and None in (
            value_of(n, listing) for n in entry.statement.extents
        ):
            return entry.statement.line
        if (index := re.search(r"index (\[.+?\])", original)) and index[1] in entry.statement.line.text:
            return entry.statement.line
    named = (entry for entry, _, access in listing.accesses if access.buffer.allocation.name in words)
    return next((entry.statement.line for entry in named), None)


def explain_refusal(error: bridge.CompileError, trial: AnswerTrial, case: Case) -> RunFailed:
    explained, traced = explain(error), trial.traced(case.args)
    if not isinstance(explained, DoesNotCompile):
        return explained

    def resize(old: int, new: int) -> tuple[bridge.Traced, None]:
        return trial.resized(old, new, case.args), None

    try:
        listing = Listing.of(trial, case)
    except ir.SimulationError:
        return explained
    line, remark = next(_odd_uses_of_fragments(listing), (None, ""))
    if line is None or "threads" not in explained.message:
        advised = with_working_change(explained, traced, resize, launching.target_arch(traced))
        line = advised.line or _first_line_naming(explained.original, listing) or line
        return DoesNotCompile(advised.message, line, explained.original)
    return DoesNotCompile(f"{explained.message} {remark}", explained.line or line, explained.original)
