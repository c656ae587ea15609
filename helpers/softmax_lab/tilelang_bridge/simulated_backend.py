"""Makes TileLang, for the rest of the process, compile for a card that is not there and hand each launch to us."""

import contextlib
import importlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from .arguments import input_parameters
from .assumed_card import AssumedCard, driver_answers
from .compiling import CompileError, can_lower
from .kinds import BuiltKernel, options_of
from .lowering import artifact_of
from .prim_funcs import with_outputs
from .tracing import Traced

# Gets a kernel and the arch that it is compiled for, and gives what to call with its run-time arguments.
Launcher = Callable[[BuiltKernel, str], Callable[..., Any]]

_NO_SOURCE = "// TileLang's build for this platform cannot generate CUDA."


def launch_with(launcher: Launcher) -> None:
    """Every way to call a kernel ends in a JITKernel, which asks for an adapter."""
    import tilelang
    from tilelang.engine.lower import extrac_params
    from tilelang.jit.adapter import BaseKernelAdapter
    from tilelang.jit.kernel import JITKernel

    class Adapter(BaseKernelAdapter):
        def __init__(self, kernel: Any, function: Any, out_idx: Any) -> None:
            self.kernel, self.prim_func = kernel, function
            super().__init__(None, extrac_params(function), out_idx)

        def _convert_torch_func(self) -> Callable[..., Any]:
            kernel, arch = self.kernel, str(self.kernel.target.attrs["arch"])
            self.built = BuiltKernel(
                self.prim_func, self.result_idx, kernel.pass_configs, kernel.compile_flags
            )
            kernel.artifact = _artifact(self.built, arch)
            return launcher(self.built, arch)

        def get_kernel_source(self, kernel_only: bool = True) -> str:
            return str(self.kernel.artifact.kernel_source) if self.kernel.artifact else _NO_SOURCE

        def get_host_source(self) -> str:
            return str(self.kernel.artifact.host_mod) if self.kernel.artifact else _NO_SOURCE

    compile_really = JITKernel._compile_and_create_adapter

    def create_adapter(kernel: Any, function: Any, out_idx: Any) -> Any:
        create = Adapter if kernel.target.kind.name == "cuda" else compile_really
        return create(kernel, function, out_idx)

    JITKernel._compile_and_create_adapter = create_adapter
    tilelang.env.is_cache_enabled = lambda: False  # it would load a GPU's binaries, and store ours for a GPU
    tilelang.env.is_print_on_compilation_enabled = lambda: False
    jit = sys.modules["tilelang.jit"]
    jit._par_compile_process = _par_compile_in_threads  # type: ignore[attr-defined]


def _par_compile_in_threads(**arguments: Any) -> Any:
    return sys.modules["tilelang.jit"].par_compile(**arguments)


def as_traced(kernel: BuiltKernel) -> Traced:
    """As a `KernelCall` of it is traced, so that it is lowered only once."""
    function = with_outputs(kernel)
    positions = tuple(range(len(input_parameters(function))))
    return Traced(function, options_of(kernel) | {"out_idx": None}, positions)


def _artifact(kernel: BuiltKernel, arch: str) -> Any:
    """A kernel that would not compile raises what TileLang raises."""
    try:
        return artifact_of(as_traced(kernel), arch) if can_lower() else None
    except CompileError as error:
        refusal = error.__cause__ or error
    raise refusal


def show_card(card: AssumedCard) -> None:
    """TileLang asks torch, TVM and the driver about the card. `card` is what torch says."""
    from tilelang import tvm
    from tilelang.carver.arch import driver
    from tilelang.cuda import target
    from tilelang.utils import device

    target.check_cuda_availability = lambda: True  # it looks for nvcc
    device.IS_CUDA, device.IS_MPS, device.Event = True, False, torch.cuda.Event
    for module in (driver, driver.cuda_driver):
        vars(module).update(driver_answers(card))
    tvm.cuda = tvm.runtime.cuda = lambda dev_id=0: SimpleNamespace(
        exist=dev_id == 0,
        device_name=card.name,
        compute_version=f"{card.major}.{card.minor}",
        multi_processor_count=card.multi_processor_count,
        warp_size=card.warp_size,
        max_threads_per_block=card.max_threads_per_block,
        max_shared_memory_per_block=card.shared_memory_per_block,
        sync=lambda: None,
    )
    with contextlib.suppress(ImportError):  # it needs pytest
        marks = importlib.import_module("tvm.testing.utils").requires_cuda
        marks.compile_time_check = marks.run_time_check = None
        marks.target_kind_enabled = marks.target_kind_hardware = None


def replace_do_bench(replace: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    from tilelang import profiler

    profiler.do_bench = profiler.bench.do_bench = replace(profiler.bench.do_bench)
