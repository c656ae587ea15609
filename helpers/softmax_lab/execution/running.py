"""`run`, `simulate` and `cuda_source`: a learner's own calls, safely away from the notebook's process."""

from typing import Any

import torch

from .. import device, steps
from .. import tilelang_bridge as bridge
from ..errors import AnswerRaised
from ..simulator.interpreter import Options
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program
from ..simulator.undefined import cautions
from ..tilelang_bridge import KernelCall
from ..tilelang_bridge.calls import not_a_kernel
from .calling import Receiver, in_worker, on_device, takes_a_kernel, trace_aloud
from .generated_code import add_missing_barriers, simulate_with_barriers
from .launching import SIMULATOR_SECONDS, launch_on_gpu, moved, target_arch
from .layout_advice import advising
from .overlaps import same_views, with_aliases_merged
from .writing_back import Written, differs, write_back

NO_CUDA = "// Skipped: TileLang's build for this platform cannot generate CUDA. Its Linux build can."


def require_kernel(kernel: Any) -> None:
    if not bridge.is_kernel(kernel):
        raise AnswerRaised(str(not_a_kernel(KernelCall(kernel).name)))


def _simulate(call: KernelCall) -> Simulation:
    steps.step("simulating")
    made = trace_aloud(call)
    return simulate_with_barriers(made.traced, made.args)


def _run_kernel(call: KernelCall, same: list[tuple[int, int]]) -> tuple[Any, list[Written]]:
    """`same` pairs the places of tensors that were one view, before each was sent here as a copy."""
    tensors = call.tensors
    firsts = {id(tensors[second]): tensors[first] for first, second in reversed(same)}
    call = call.mapped(lambda value: firsts.get(id(value), value))
    made = trace_aloud(call)
    result, inputs_after = _launch(call, made.traced, made.args)
    places = {id(tensor): place for place, tensor in enumerate(call.tensors)}
    return result, [
        Written(places[id(before)], name, after)
        for (name, before), after in zip(made.tensors, inputs_after, strict=True)
        if id(before) in places and differs(before, after)
    ]


def _launch(call: KernelCall, traced: bridge.Traced, args: tuple[Any, ...]) -> tuple[Any, list[torch.Tensor]]:
    if device.gpu_for(traced.features):
        with advising(call, traced, target_arch(traced)):
            return launch_on_gpu(traced, args)
    if device.gpu():
        print(f"This kernel was {device.where_kernels_run(traced.features)}.")
    steps.step("simulating")
    program, positions = with_aliases_merged(bridge.to_program(traced, target_arch(traced)), args)
    simulation = simulate_program(program, [args[each] for each in positions], Options(SIMULATOR_SECONDS))
    add_missing_barriers(simulation, traced, args)
    for line in simulation.printed:
        print(line)
    for hazard in simulation.hazards:
        if hazard.makes_result_arbitrary:
            print(f"Warning: {hazard} On a GPU, the result could be anything.")
    for caution in cautions(simulation):
        print(f"Warning: {caution}")
    for name, unwritten in simulation.unwritten().items():
        print(
            f"Warning: {unwritten.sum()} elements of {name} were never written. On a GPU they could hold anything."
        )
    taken = [id(args[each]) for each in positions if isinstance(args[each], torch.Tensor)]
    after = dict(zip(taken, simulation.inputs_after, strict=True))
    return simulation.result, [after.get(id(each), each) for each in args if isinstance(each, torch.Tensor)]


def _call_function(call: KernelCall) -> tuple[Any, list[str] | None]:
    """The result of a plain function, or the parameters of the kernel that it returns."""
    result = call.kernel(*call.args, **call.keywords)
    if bridge.holds_kernel(result):
        return None, list(KernelCall.of(result).signature.parameters)
    return result, None


def _beside(result: Any, call: KernelCall) -> Any:
    return moved(result, call.tensors[0].device) if call.tensors else result


def _run(call: KernelCall) -> Any:
    result, written = in_worker(_run_kernel, on_device(call, "cpu"), same_views(call.tensors))
    write_back(call.tensors, written)
    return _beside(result, call)


def run(kernel: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a kernel on the GPU, or in the simulator. The result is on the device of the first tensor given.

    A factory's kernel gets its arguments in a second call: `run(make_kernel, 1024)(x)`.
    """
    call = KernelCall.of(kernel, *args, **keywords)
    if bridge.holds_kernel(call.kernel):
        return Receiver(_run, kernel)(*args, **keywords)
    result, parameters = in_worker(_call_function, on_device(call, "cpu"))
    return _beside(result, call) if parameters is None else Receiver(_run, call, parameters=parameters)


@takes_a_kernel
def simulate(call: KernelCall) -> Any:
    """Call a kernel in the simulator, even beside a GPU, and get a `Simulation`: what it read and wrote."""
    return in_worker(_simulate, on_device(call, "cpu"))


def _cuda_source(call: KernelCall, arch: str) -> str:
    traced = trace_aloud(call).traced
    if not bridge.can_lower():
        return NO_CUDA
    steps.step("lowering to CUDA", steps.COMPILE_SECONDS, compiling=True)
    with advising(call, traced, arch):
        return bridge.lower_to_cuda(traced, arch)


def cuda_of(call: KernelCall, arch: str) -> str:
    source: str = in_worker(_cuda_source, on_device(call, "meta"), arch)
    return source


@takes_a_kernel
def cuda_source(call: KernelCall, *, arch: str = "sm_90") -> str:
    """The CUDA C++ that TileLang generates for these arguments. It needs no GPU.

    Where TileLang has no CUDA generator, it gives one line, a comment that says so.
    """
    return cuda_of(call, arch)
