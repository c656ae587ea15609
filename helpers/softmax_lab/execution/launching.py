"""Inside the worker: one call of a kernel, in the simulator or on the GPU."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import torch

from .. import device, host, steps
from .. import tilelang_bridge as bridge
from ..simulator.interpreter import Options
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program
from ..tilelang_bridge.arguments import with_gaps

# Inside the worker's limit, so that a slow loop gets its line and the worker lives.
SIMULATOR_SECONDS = steps.STEP_SECONDS - 5

_compiled: dict[str, Callable[..., Any]] = {}


def target_arch(traced: bridge.Traced) -> str:
    card = device.gpu_for(traced.features)
    return card.arch if card else "sm_90"


def moved(value: Any, where: str | torch.device) -> Any:
    """Tensors, alone or in tuples, on another device and with their strides."""
    if type(value) in (tuple, list):
        return tuple(moved(item, where) for item in value)
    if not isinstance(value, torch.Tensor):
        return value
    if value.is_contiguous():
        return value.detach().to(where)
    return with_gaps(value).to(where).as_strided(value.shape, value.stride())


def same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype and bool(((a == b) | (a.isnan() & b.isnan())).all())


def simulate_traced(
    traced: bridge.Traced, args: tuple[Any, ...], options: Options | None = None
) -> Simulation:
    program = bridge.to_program(traced, target_arch(traced))
    return simulate_program(program, traced.inputs(args), options or Options(SIMULATOR_SECONDS))


def compile_all(kernels: Iterable[bridge.Traced]) -> None:
    """Compile in parallel whatever this worker has not compiled yet."""
    missing = {traced.fingerprint: traced for traced in kernels if traced.fingerprint not in _compiled}
    if not missing:
        return
    steps.step(f"compiling for the GPU (0 of {len(missing)} done)", steps.COMPILE_SECONDS, compiling=True)
    with ThreadPoolExecutor(host.cores()) as pool:
        jobs = {
            pool.submit(bridge.compile_for_gpu, traced, quickly=True): key for key, traced in missing.items()
        }
        for done, job in enumerate(as_completed(jobs), 1):
            _compiled[jobs[job]] = job.result()
            steps.step(
                f"compiling for the GPU ({done} of {len(missing)} done)",
                steps.COMPILE_SECONDS,
                compiling=True,
            )


def launch_on_gpu(traced: bridge.Traced, args: tuple[Any, ...]) -> tuple[Any, list[torch.Tensor]]:
    """The result, and the input tensors as the kernel left them, both on the CPU."""
    compile_all([traced])
    steps.step("running on the GPU")
    copies = {id(each): moved(each, "cuda") for each in traced.inputs(args)}  # a tensor given twice stays one
    inputs = [copies[id(each)] for each in traced.inputs(args)]
    tensors = [each for each in inputs if isinstance(each, torch.Tensor)]
    # torch hands freed memory to the next tensor, so an unwritten output shows as NaN, not as an earlier result.
    poison = [
        torch.full((max(each.nbytes, 512),), 255, dtype=torch.uint8, device="cuda") for each in tensors * 2
    ]
    del poison
    result = _compiled[traced.fingerprint](*inputs)
    torch.cuda.synchronize()
    if isinstance(result, tuple | list) and not result:  # it has no output; the simulator says None too
        result = None
    return moved(result, "cpu"), list(moved(tensors, "cpu"))
