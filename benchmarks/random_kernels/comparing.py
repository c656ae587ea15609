"""Holds the simulator's outputs to a GPU's.

Integers must be equal, and NaN and the infinities must be in the same places. Other floats must be equal too (0 equals
-0), unless the kernel has one of these, which is then allowed four units in the last place of its coarsest type:

- a transcendental function, a product and a sum, or under fast math a division or square root: of the result;
- a reduction to a sum, a matrix product or an atomic sum: of what the terms' sizes add up to.

The fast exponentials, powers, logarithms, sine, cosine and tanh are allowed more; see `_tolerance`.
"""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from softmax_lab import tilelang_bridge as bridge
from softmax_lab.execution.generated_code import simulate_with_barriers
from softmax_lab.simulator import program as ir
from softmax_lab.simulator.number_types import is_float, numpy_type, to_numpy
from softmax_lab.simulator.simulate import simulate_program

from .draft import Draft
from .driver import UNWRITTEN_BYTE
from .elementwise import TRANSCENDENTAL

ULPS = 4


@dataclass(frozen=True)
class Verdict:
    kind: str  # "agreed", "refused" or "differed"
    why: str = ""


def compare(draft: Draft, recorded: list[bytes]) -> Verdict:
    traced = draft.trace()
    try:
        program = bridge.to_program(traced)
        simulation = simulate_with_barriers(traced, draft.args)
    except ir.SimulationError as error:
        return Verdict("refused", str(error))
    for hazard in simulation.hazards:
        if hazard.makes_result_arbitrary:
            return Verdict("refused", str(hazard))
    results = simulation.result if isinstance(simulation.result, tuple) else (simulation.result,)
    for name, result, raw in zip(simulation.output_names, results, recorded, strict=True):
        ours = to_numpy(result)
        theirs = np.frombuffer(raw, ours.dtype).reshape(ours.shape)
        blank = np.frombuffer(bytes([UNWRITTEN_BYTE]) * ours.itemsize, ours.dtype)
        ours = np.where(simulation.writes[name] > 0, ours, blank)
        wrong = _differing(draft, program, ours, theirs)
        if wrong.any():
            places = [tuple(map(int, each)) for each in np.argwhere(wrong)[:3]]
            shown = "; ".join(f"{name}{list(at)} is {ours[at]}, and {theirs[at]} on the GPU" for at in places)
            return Verdict("differed", f"{wrong.sum()} of {wrong.size}: {shown}")
    return Verdict("agreed")


def _differing(draft: Draft, program: ir.Program, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    if ours.dtype.kind in "iub":
        return ours.view(f"u{ours.itemsize}") != theirs.view(f"u{ours.itemsize}")
    with np.errstate(all="ignore"):
        a, b = ours.astype(np.float64), theirs.astype(np.float64)
        wrong = (a != b) & ~(np.isnan(a) & np.isnan(b))
        if wrong.any():
            wrong &= ~(np.isfinite(a) & np.isfinite(b) & (abs(a - b) <= _tolerance(draft, program, abs(b))))
    return wrong


def _tolerance(draft: Draft, program: ir.Program, size: np.ndarray) -> np.ndarray | float:
    nodes = list(ir.walk(program.body))
    names = {node.name for node in nodes if isinstance(node, ir.Op) and is_float(node.dtype)}
    dtypes = {node.dtype for node in nodes if isinstance(node, ir.Op | ir.Load) and is_float(node.dtype)}
    infos = [
        ml_dtypes.finfo(numpy_type(each)) for each in {*dtypes, program.outputs[0].dtype} if is_float(each)
    ]
    ulp, least = (max(float(getattr(each, name)) for each in infos) for name in ("eps", "smallest_subnormal"))
    is_fast = "fast_math" in draft.source or "T.__" in draft.source
    sums = "warp_reduce_sum" in names or any(
        isinstance(node, ir.Gemm) or "sum" in (getattr(node, "atomic", None) or getattr(node, "kind", ""))
        for node in nodes
    )
    rounded = names & {*TRANSCENDENTAL, "pow", "fast_rcp", *(("div", "sqrt") if is_fast else ())}
    fused = "mul" in names and names & {"add", "sub"}
    if not (sums or rounded or fused):
        return 0.0
    if sums and not rounded:
        size = np.fmax(size, _sizes_of_terms(draft, program))
    ulps, floor = float(ULPS), ULPS * least
    if is_fast and names & {"exp", "exp10", "pow", "sigmoid"}:
        ulps += 2 * np.nan_to_num(abs(np.log(size)), posinf=0)
    if is_fast and names & {"log", "log2", "log10"}:
        floor = 2.0**-21
    if is_fast and names & {"sin", "cos"}:
        floor = 2.0**-15  # for angles up to 128
    if is_fast and "tanh" in names:
        ulp = max(ulp, 2.0**-11 / ULPS)
    return ulps * ulp * size + floor


def _sizes_of_terms(draft: Draft, program: ir.Program) -> np.ndarray:
    result = simulate_program(
        program, [each.abs() if each.is_floating_point() else each for each in draft.args]
    ).result
    sizes = abs(to_numpy(result[0] if isinstance(result, tuple) else result).astype(np.float64))
    return np.nan_to_num(sizes, posinf=0)
