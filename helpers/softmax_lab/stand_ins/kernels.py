"""What a script calls in the place of a compiled kernel."""

import hashlib
import warnings
from dataclasses import replace
from typing import Any

import torch

from .. import tilelang_bridge as bridge
from ..errors import InvalidLaunch
from ..execution.overlaps import overlaps
from ..simulator.launch_sizes import LaunchRefused
from ..simulator.program import SimulationError
from . import limits
from .activity import activity
from .launches import Effects, Launch
from .stopping import NotSimulated, SimulationStopped
from .tensors import is_on_gpu, put_on_gpu

_MOST_RECENT, _MOST_RECENT_BYTES = 64, 2**29
_CPU_TENSOR = "It got a CPU tensor, which a GPU would refuse. Move that there with .cuda()."
_WARNED: dict[Any, Any] = {}  # so that each warning shows once

# A benchmark's loop repeats a launch hundreds of times, and the same bytes in give the same bytes out.
recent: dict[tuple["SimulatedKernel", bytes], Effects] = {}  # the oldest first


class SimulatedKernel:
    def __init__(self, built: bridge.BuiltKernel, arch: str) -> None:
        self.built, self.arch = built, arch
        self._without_races: set[bytes] = set()

    def __call__(self, *args: Any, stream: Any = None, skip_tensor_validation: bool = False) -> Any:
        __tracebackhide__ = True
        activity.operations += 1
        activity.launches += 1
        name = self.built.name
        try:
            with torch._C.DisableTorchFunction():
                return self._launch(args)
        except bridge.ArgumentError as error:
            failure: BaseException = RuntimeError(f"{name}: {error}")
        except LaunchRefused as error:
            failure = InvalidLaunch(f"{name}: {error}", error.line)
        except SimulationError as error:
            failure = NotSimulated(f"{name}: {error}", error.line)
        except SimulationStopped as error:
            failure = type(error)(f"{name}: {error.message}", error.line)
        activity.stopped += 1
        raise failure

    def _launch(self, args: tuple[Any, ...]) -> Any:
        effects = self._effects(args)
        on_gpu = [is_on_gpu(each) for each in args if isinstance(each, torch.Tensor)]
        for warning in [*effects.warnings, *[_CPU_TENSOR] * (not all(on_gpu))]:
            warnings.warn_explicit(
                f"{self.built.name}: {warning}", UserWarning, "softmax-lab", 0, registry=_WARNED
            )
        for line in effects.printed:
            print(line)
        for position, after in effects.written.items():
            args[position].data.copy_(after)  # autograd does not see a kernel's stores
        outputs = [each.clone() for each in effects.outputs]
        if any(on_gpu) or not on_gpu:
            put_on_gpu(outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _effects(self, args: tuple[Any, ...]) -> Effects:
        limits.require_small_tensors(args)
        key = (self, _digest(args))
        effects = recent[key] = recent.pop(key) if key in recent else self._simulate(args)
        while len(recent) > _MOST_RECENT or sum(each.nbytes for each in recent.values()) > _MOST_RECENT_BYTES:
            del recent[next(iter(recent))]
        return effects

    def _simulate(self, args: tuple[Any, ...]) -> Effects:
        call = bridge.KernelCall(self.built, args).trace()
        layout = _digest(args, with_floats=False)  # they decide no address that the search for races follows
        effects = Launch(call.traced, call.args, self.arch, layout not in self._without_races).simulate()
        self._without_races.add(layout)
        # The traced call leaves out the arguments that are None.
        places = {id(each): position for position, each in enumerate(args)}
        written = {places[id(call.args[position])]: each for position, each in effects.written.items()}
        return replace(effects, written=written)


def _digest(args: tuple[Any, ...], with_floats: bool = True) -> bytes:
    digest = hashlib.sha256(repr(overlaps(args)).encode())
    for each in args:
        if not isinstance(each, torch.Tensor):
            digest.update(repr(each).encode())
            continue
        digest.update(repr((each.shape, each.stride(), each.dtype)).encode())
        if with_floats or not each.is_floating_point():
            flat = each.detach().clone(memory_format=torch.contiguous_format).reshape(-1)
            digest.update(flat.view(torch.uint8).numpy().data)
    return digest.digest()
