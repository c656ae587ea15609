"""A call of a compiled kernel, carried out in the simulator."""

import hashlib
import warnings
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from .. import tilelang_bridge as bridge
from ..errors import InvalidLaunch
from ..execution import generated_code
from ..simulator import program as ir
from ..simulator.interpreter import Options
from ..simulator.launch_sizes import LaunchRefused
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program
from ..simulator.undefined import cautions
from ..tilelang_bridge.tracing import _check_tensors
from . import limits
from .activity import activity
from .stopping import ArbitraryResult, NotSimulated, SimulationStopped
from .tensors import is_on_gpu, put_on_gpu, spoil

_REMEMBERED_BYTES = 2**29


@dataclass(frozen=True)
class _Effects:
    outputs: list[torch.Tensor]
    written: dict[int, torch.Tensor]  # the arguments that it stored to, by position

    @property
    def nbytes(self) -> int:
        return sum(max(each.nbytes, 2**16) for each in (*self.outputs, *self.written.values()))


# A benchmark's loop repeats one launch hundreds of times, and the same bytes in give the same bytes out.
_remembered: OrderedDict[Any, _Effects] = OrderedDict()


class SimulatedKernel:
    def __init__(self, traced: bridge.Traced, arch: str, allow_unwritten: bool) -> None:
        self.traced, self.arch, self.allow_unwritten = traced, arch, allow_unwritten
        self.name = str(traced.function.attrs["global_symbol"])
        self._without_races: set[Any] = set()

    def __call__(self, *args: Any, stream: Any = None, skip_tensor_validation: bool = False) -> Any:
        __tracebackhide__ = True
        activity.operations += 1
        activity.launches += 1
        try:
            with torch._C.DisableTorchFunction(), torch.no_grad(), torch.autocast("cpu", enabled=False):
                return self._launch(args)
        except bridge.ArgumentError as error:
            failure: BaseException = RuntimeError(f"{self.name}: {error}")
        except LaunchRefused as error:
            failure = InvalidLaunch(f"{self.name}: {error}", error.line)
        except ir.SimulationError as error:
            failure = NotSimulated(self._report(str(error), error.line))
        except SimulationStopped as error:
            failure = error.with_traceback(None)
        activity.stopped += 1
        raise failure

    def require_launchable(self) -> None:
        """As far as that can be told without arguments. Raises LaunchRefused."""
        if bridge.can_lower() and (args := bridge.meta_arguments(self.traced)) is not None:
            generated_code.launchable(self.traced, args, self.arch)

    @cached_property
    def _program(self) -> ir.Program:
        return bridge.to_program(self.traced, self.arch)

    def _launch(self, args: tuple[Any, ...]) -> Any:
        if len(args) != len(self.traced.input_positions):
            raise ValueError(
                f"Kernel expected {len(self.traced.input_positions)} inputs, but {len(args)} are provided."
            )
        _check_tensors(self.traced, list(args))
        limits.require_small(self._program, args)
        tensors = [each for each in args if isinstance(each, torch.Tensor)]
        if not all(map(is_on_gpu, tensors)):
            warnings.warn(f"{self.name} got a CPU tensor, which a GPU would refuse. Use .cuda().", stacklevel=4)
        key = (self, _digest(args))
        effects = _remembered[key] = _remembered.pop(key, None) or self._simulate(args)
        while sum(each.nbytes for each in _remembered.values()) > _REMEMBERED_BYTES and len(_remembered) > 1:
            _remembered.popitem(last=False)
        _require_apart(self._program, args, effects)
        for position, after in effects.written.items():
            args[position].data.copy_(after)  # a kernel's stores are hidden from autograd
        outputs = [each.clone() for each in effects.outputs]
        if not tensors or any(map(is_on_gpu, tensors)):
            put_on_gpu(outputs)
        return outputs[0] if len(outputs) == 1 else outputs or None

    def _simulate(self, args: tuple[Any, ...]) -> _Effects:
        simulation = simulate_program(self._program, args, Options(limits.LAUNCH_SECONDS))
        self._require_defined(simulation, args)
        result = simulation.result
        outputs = [] if result is None else list(result) if isinstance(result, tuple) else [result]
        for name, unwritten in simulation.unwritten().items():
            position = simulation.output_names.index(name)
            self._excuse_unwritten(name, torch.from_numpy(unwritten))
            outputs[position] = torch.where(
                torch.from_numpy(unwritten), spoil(torch.empty_like(outputs[position])), outputs[position]
            )
        positions = [position for position, each in enumerate(args) if isinstance(each, torch.Tensor)]
        given = zip(positions, simulation.input_names, simulation.inputs_after, strict=True)
        return _Effects(outputs, {at: after for at, name, after in given if simulation.writes[name].any()})

    def _require_defined(self, simulation: Simulation, args: tuple[Any, ...]) -> None:
        hazards = [each for each in simulation.hazards if each.makes_result_arbitrary]
        # Addresses and barriers follow from the sizes and the integers.
        key = _digest(tuple(each.to("meta") if _is_float_tensor(each) else each for each in args))
        if not hazards and simulation.blocks and bridge.can_lower() and key not in self._without_races:
            lowered = generated_code.launchable(self.traced, args, self.arch)
            if generated_code.needs_a_look(self._program):
                hazards += generated_code.missing_barriers(lowered)
            if not hazards and (moved := generated_code.confirm_moved_read(simulation, self.traced, lowered)):
                hazards.append(moved)
        if hazards:
            raise ArbitraryResult(
                self._report(f"{hazards[0]} On a GPU, the result could be anything.", hazards[0].line)
            )
        self._without_races.add(key)
        for caution in cautions(simulation):
            warnings.warn(f"{self.name}: {caution}", stacklevel=6)

    def _excuse_unwritten(self, name: str, unwritten: torch.Tensor) -> None:
        first = ", ".join(str(int(index)) for index in unwritten.nonzero()[0])
        sentence = (
            f"{int(unwritten.sum()):,} of the {unwritten.numel():,} elements of {name} were never written, the first "
            f"at {name}[{first}]. On a GPU they could hold anything."
        )
        if not self.allow_unwritten:
            advice = "If the script never uses them, run `softmax-lab simulate --allow-unwritten ...`."
            raise ArbitraryResult(self._report(f"{sentence} {advice}", self._program.body[0].line))
        warnings.warn(f"{self.name}: {sentence}", stacklevel=6)

    def _report(self, sentence: str, line: ir.Line | None) -> str:
        return f"{self.name}: {sentence}" + (f"\nLine {line}:  {line.text}" if line else "")


def _is_float_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _digest(args: tuple[Any, ...]) -> bytes:
    digest = hashlib.sha256()
    for each in args:
        is_tensor = isinstance(each, torch.Tensor)
        digest.update(repr((each.shape, each.stride(), each.dtype) if is_tensor else each).encode())
        if is_tensor and not each.is_meta:
            flat = each.detach().clone(memory_format=torch.contiguous_format).reshape(-1)
            digest.update(flat.view(torch.uint8).numpy().data)
    return digest.digest()


def _require_apart(program: ir.Program, args: tuple[Any, ...], effects: _Effects) -> None:
    pass
