"""From TileLang's IR to CUDA source, or to a kernel that a GPU can run."""

import contextlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any

from .cuda_names import require_usable_names
from .tracing import Traced

_QUICK_FLAG = "-DSOFTMAX_LAB_QUICK_BUILD"
_LONGEST_UNROLL = 128
# The passes that TileLang's CUDA pipeline runs up to its layouts, less those that only a CUDA build has.
_PASSES_TO_LAYOUTS = (
    *("AddWrapperForSingleBufStore", "LegalizeNegativeIndex", "InjectAssumes", "Simplify"),
    *("CanonicalizeLegacyReducer", "IfStmtBinding", "UnrollLoop", "Simplify", "PipelinePlanning"),
    *("InjectSoftwarePipeline", "Simplify", "LayoutInference"),
)


class CompileError(Exception):
    """TileLang or nvcc refused the kernel. The message is theirs."""


@cache
def can_lower() -> bool:
    """Whether this build of TileLang has its CUDA code generator."""
    from tilelang import tvm

    return tvm.get_global_func("target.build.tilelang_cuda_without_compile", allow_missing=True) is not None


def _lower(traced: Traced, arch: str, stage: Callable[[Any, Any], Any], *instruments: Any) -> Any:
    from tilelang import tvm

    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    configs = traced.pass_configs
    with target, tvm.transform.PassContext(opt_level=3, config=configs, instruments=list(instruments)):
        return stage(traced.function, target)


def _all_passes(function: Any, target: Any) -> Any:
    import tilelang

    return tilelang.lower(function, target=target)


def _infer_layouts(function: Any, target: Any) -> None:
    from tilelang import transform, tvm

    module = tvm.tirx.transform.BindTarget(target)(tvm.IRModule({"kernel": function}))
    module = transform.MaterializeKernelLaunch(lower_thread_binding=True, default_threads=128)(module)
    for name in _PASSES_TO_LAYOUTS:
        module = getattr(transform, name)()(module)


def lower_fully(traced: Traced, arch: str) -> Any:
    """TileLang's CompiledArtifact. Needs neither a GPU nor nvcc."""
    try:
        return _lower(traced, arch, _all_passes)
    except Exception as error:
        raise CompileError(str(error)) from error


def lower_to_cuda(traced: Traced, arch: str = "sm_90") -> str:
    return str(lower_fully(traced, arch).kernel_source)


def without_long_unrolls(source: str) -> str:
    """On a ragged shape TileLang may give one thread thousands of iterations, and nvcc takes minutes to unroll them."""
    loop = re.compile(r"#pragma unroll(?=\s+for \(int \w+ = 0; \w+ < (\d+);)")
    return loop.sub(lambda found: found[0] + (" 1" if int(found[1]) > _LONGEST_UNROLL else ""), source)


@cache
def _watch_for_quick_flag() -> None:
    """The flag also keeps such a build apart, in TileLang's cache, from one that is timed."""
    from tilelang import tvm
    from tilelang.engine.callback import register_cuda_postproc

    def finish(source: str, _target: Any) -> str:
        flags = tvm.transform.PassContext.current().config.get("tl.device_compile_flags", ())
        return without_long_unrolls(source) if _QUICK_FLAG in flags else source

    register_cuda_postproc(finish)


def compile_for_gpu(traced: Traced, quickly: bool = False) -> Callable[..., Any]:
    """Safe in threads, which also run in parallel. TileLang keeps the result on disk.

    `quickly` is for a kernel that will not be timed: it leaves very long loops rolled up.
    """
    import tilelang

    tilelang.set_log_level("WARNING")
    options = dict(traced.options)
    if quickly:
        _watch_for_quick_flag()
        flags = options["compile_flags"] or []
        options["compile_flags"] = [*([flags] if isinstance(flags, str) else flags), _QUICK_FLAG]
    try:
        compiled: Callable[..., Any] = tilelang.compile(traced.function, **options)
    except Exception as error:
        require_usable_names(str(error))  # nvcc's complaint comes with the source
        raise CompileError(str(error)) from error
    return compiled


def entry_point(compiled: Any) -> Any:
    """The C function behind a compiled kernel whose outputs are all passed in, less TileLang's Python around it.

    It checks its arguments and finds torch's stream itself, but leaves their GPU as the current one.
    """
    from tilelang.jit.adapter.tvm_ffi import TVMFFIKernelAdapter

    # Other backends have adapters of their own, and `simulate`'s stand-in has none.
    adapter = getattr(compiled, "adapter", None)
    if isinstance(adapter, TVMFFIKernelAdapter):
        return adapter.get_exportable_executable()["main"]
    return compiled


def parallel_loop_layouts(traced: Traced, arch: str) -> list[Any]:
    """The T.Parallel loops after layout inference, which gives their iterations to threads."""
    from tilelang import tvm

    loops: list[Any] = []

    def keep(node: Any) -> None:
        if isinstance(node, tvm.tirx.For) and "parallel_loop_layout" in node.annotations:
            loops.append(node)

    @tvm.ir.instrument.pass_instrument
    class StopAfterLayouts:
        def run_after_pass(self, module: Any, info: Any) -> None:
            if info.name == "tl.LayoutInference":
                for function in module.functions.values():
                    tvm.tirx.stmt_functor.post_order_visit(function.body, keep)
                raise CompileError("the later passes are not needed")

    # A kernel that fails earlier has no layouts, and the caller assumes the worst.
    with contextlib.suppress(Exception):
        _lower(traced, arch, _all_passes if can_lower() else _infer_layouts, StopAfterLayouts())
    return loops
