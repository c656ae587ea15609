"""`run`, `simulate` and `cuda_source`: a learner's own calls, safely away from the notebook's process."""

from collections.abc import Callable
from typing import Any

import torch

from .. import device, steps
from .. import tilelang_bridge as bridge
from ..errors import AnswerRaised
from ..simulator.record import Simulation
from ..simulator.undefined import cautions
from . import worker
from .generated_code import simulate_with_barriers
from .interrupts import one_line_on_interrupt
from .launching import launch_on_gpu, moved, target_arch
from .layout_advice import advising
from .status import status_line

NO_CUDA = "// Skipped: TileLang's build for this platform cannot generate CUDA. Its Linux build can."


def require_kernel(kernel: Any) -> None:
    if not bridge.is_kernel(kernel):
        name = getattr(kernel, "__name__", type(kernel).__name__)
        raise AnswerRaised(
            f"{name} is not a TileLang kernel. A kernel has `@tilelang.jit` on the line above its `def`."
        )


def _simulate(kernel: Any, args: tuple[Any, ...]) -> Simulation:
    require_kernel(kernel)
    steps.step("simulating")
    return simulate_with_barriers(bridge.trace(kernel, *args), args)


def _run(kernel: Any, args: tuple[Any, ...]) -> tuple[Any, list[torch.Tensor] | None]:
    if not bridge.is_kernel(kernel):
        return kernel(*args), None
    traced = bridge.trace(kernel, *args)
    if device.gpu_for(traced.features):
        with advising(kernel, traced, args, target_arch(traced)):
            return launch_on_gpu(traced, args)
    if device.gpu():
        print(f"This kernel was {device.where_kernels_run(traced.features)}.")
    steps.step("simulating")
    simulation = simulate_with_barriers(traced, args)
    for hazard in simulation.hazards:
        if hazard.makes_result_arbitrary:
            print(f"Warning: {hazard} On a GPU, the result could be anything.")
    for caution in cautions(simulation):
        print(f"Warning: {caution}")
    for name, unwritten in simulation.unwritten().items():
        print(
            f"Warning: {unwritten.sum()} elements of {name} were never written. On a GPU they could hold anything."
        )
    return simulation.result, simulation.inputs_after


def _cuda_source(kernel: Any, args: tuple[Any, ...], arch: str) -> str:
    require_kernel(kernel)
    traced = bridge.trace(kernel, *args)
    if not bridge.can_lower():
        return NO_CUDA
    steps.step("lowering to CUDA", steps.COMPILE_SECONDS, compiling=True)
    with advising(kernel, traced, args, arch):
        return bridge.lower_to_cuda(traced, arch)


def in_worker(function: Callable[..., Any], *args: Any, keep: worker.Progress = lambda _: None) -> Any:
    """With the limits on an answer, and a line that says what is taking the time. `keep` gets partial results."""
    with one_line_on_interrupt(), status_line() as show:

        def on_progress(news: Any) -> None:
            (show if isinstance(news, steps.WorkerStep) else keep)(news)

        return worker.call(function, *args, on_progress=on_progress, memory=worker.ANSWER_MEMORY)


def run(kernel: Any, *args: Any) -> Any:
    """Call a kernel on the GPU, or in the simulator. The result is on the device of the first tensor given."""
    tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
    result, inputs_after = in_worker(_run, kernel, moved(args, "cpu"))
    for tensor, after in zip(tensors, inputs_after or (), strict=False):
        if not torch.equal(
            tensor.detach().cpu().flatten().view(torch.uint8), after.flatten().view(torch.uint8)
        ):
            tensor.detach().copy_(after)  # the kernel wrote into its argument, as it would in a direct call
    return moved(result, tensors[0].device) if tensors else result


def simulate(kernel: Any, *args: Any) -> Simulation:
    """Call a kernel in the simulator, even beside a GPU, and get what it read and wrote."""
    simulation: Simulation = in_worker(_simulate, kernel, moved(args, "cpu"))
    return simulation


def cuda_source(kernel: Any, *args: Any, arch: str = "sm_90") -> str:
    """The CUDA C++ that TileLang generates for these arguments. It needs no GPU.

    Where TileLang has no CUDA generator, it gives one line, a comment that says so.
    """
    source: str = in_worker(_cuda_source, kernel, moved(args, "meta"), arch)
    return source
