"""Makes TileLang, for the rest of the process, compile for a card that is not there and hand each launch to us."""

import contextlib
import importlib
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from . import lowering
from .compiling import CompileError, can_lower
from .tracing import Traced, _callers_lines

# Gets a kernel and the arch that it is compiled for, and gives what to call with its run-time arguments.
Launcher = Callable[[Traced, str], Callable[..., Any]]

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
            options = {
                "out_idx": None,
                "pass_configs": kernel.pass_configs,
                "compile_flags": kernel.compile_flags,
                "execution_backend": None,
            }
            function = self.prim_func.with_attr("tilelang_out_idx", self.result_idx)
            traced = Traced(function, options, tuple(range(len(self.params) - len(self.result_idx))))
            kernel.artifact = _artifact(traced, arch)
            return launcher(traced, arch)

        def get_kernel_source(self, kernel_only: bool = True) -> str:
            return str(self.kernel.artifact.kernel_source) if self.kernel.artifact else _NO_SOURCE

        def get_host_source(self) -> str:
            return str(self.kernel.artifact.host_mod) if self.kernel.artifact else _NO_SOURCE

    compile_really = JITKernel._compile_and_create_adapter

    def create_adapter(kernel: Any, function: Any, out_idx: Any) -> Any:
        create = Adapter if kernel.target.kind.name == "cuda" else compile_really
        return create(kernel, function, out_idx)

    JITKernel._compile_and_create_adapter = create_adapter
    tilelang.disable_cache()  # it would load a GPU's binaries, and store ours for a GPU to load
    tilelang.enable_cache = tilelang.env.enable_cache = lambda: None
    tilelang.env.TILELANG_PRINT_ON_COMPILATION = "0"
    jit = sys.modules["tilelang.jit"]
    jit._par_compile_process = _par_compile_in_threads  # type: ignore[attr-defined]
    _callers_lines().__enter__()


def _par_compile_in_threads(**arguments: Any) -> Any:
    return sys.modules["tilelang.jit"].par_compile(**arguments)


def _artifact(traced: Traced, arch: str) -> Any:
    """A kernel that would not compile raises what TileLang raises."""
    try:
        return lowering._artifact(traced, arch) if can_lower() else None
    except CompileError as error:
        refusal = error.__cause__ or error
    raise refusal


def show_card(card: Any) -> None:
    """TileLang asks torch, TVM and the driver about the card. `card` is what torch says."""
    from tilelang import tvm
    from tilelang.carver.arch.driver import cuda_driver
    from tilelang.cuda import target
    from tilelang.utils import device

    target.check_cuda_availability = lambda: True  # it looks for nvcc
    device.IS_CUDA, device.IS_MPS, device.Event = True, False, torch.cuda.Event
    names = cuda_driver.cudaDeviceAttrNames
    attributes = {
        names.cudaDevAttrMaxThreadsPerBlock: card.max_threads_per_block,
        names.cudaDevAttrMaxRegistersPerBlock: card.regs_per_multiprocessor,
        names.cudaDevAttrMaxSharedMemoryPerMultiprocessor: card.shared_memory_per_multiprocessor,
        names.cudaDevAttrMaxPersistingL2CacheSize: card.L2_cache_size * 5 // 8,
    }
    cuda_driver.get_device_attribute = lambda attr, device_id=0: attributes.get(attr)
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
