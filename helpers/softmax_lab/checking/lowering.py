"""What a kernel's CUDA tells of how it would fare on a GPU, on a machine that has none."""

import re

from .. import steps
from .. import tilelang_bridge as bridge
from ..execution import launching
from ..simulator.arithmetic import numpy_type
from ..simulator.program import Allocation
from .trial import AnswerTrial, Outcome

_BULK_COPY_BYTES = 16  # Hopper's copy engine takes only rows whose length is a multiple of this
_REMEMBERED = 64

_sources: dict[tuple[str, str, str], str] = {}


def standing_for_all(outcomes: list[Outcome]) -> Outcome:
    """Lowering takes about a second, so one shape is tried: the largest that no tile fits evenly."""
    ragged = [each for each in outcomes if any(x.ndim and x.shape[-1] % 2 for x in each.case.tensors)]
    return (ragged or outcomes)[-1]


def cuda_for(trial: AnswerTrial, outcome: Outcome) -> str:
    """Raises CompileError. A kernel that is checked again unchanged is not lowered again."""
    traced = trial.traced(outcome.case.args)
    arch = launching.target_arch(traced)
    # The fingerprint leaves out the tensors' names, which the source holds.
    key = traced.fingerprint, arch, " ".join(_tensors(trial, outcome) if outcome.simulation else ())
    if key not in _sources:
        steps.step("lowering to CUDA", steps.COMPILE_SECONDS, compiling=True)
        _sources[key] = bridge.lower_to_cuda(traced, arch)
        if len(_sources) > _REMEMBERED:
            del _sources[next(iter(_sources))]
    return _sources[key]


def _tensors(trial: AnswerTrial, outcome: Outcome) -> dict[str, Allocation]:
    program = trial.program(outcome.case.args)
    return {each.name: each for each in (*program.inputs, *program.outputs) if isinstance(each, Allocation)}


def launch_warning(trial: AnswerTrial, outcome: Outcome) -> str | None:
    """With `T.dynamic` sizes TileLang assumes that rows suit the copy engine, and finds out only at the launch."""
    assert outcome.simulation
    bulk_copied = re.findall(r"CUtensorMap (\w+?)_desc", cuda_for(trial, outcome))
    for name, tensor in _tensors(trial, outcome).items():
        shape = outcome.simulation.reads[name].shape
        if name in bulk_copied and len(shape) > 1:
            row_bytes = shape[-1] * numpy_type(tensor.dtype).itemsize
            if row_bytes % _BULK_COPY_BYTES:
                return (
                    f"An H100 or H200 would refuse to start it on {outcome.case.name}. There `T.copy` between "
                    f"{name} and shared memory needs rows of a multiple of {_BULK_COPY_BYTES} bytes, and these have "
                    f"{row_bytes:,}. Use `T.const` sizes, or pass `disable_tma=True` to `T.copy`."
                )
    return None
