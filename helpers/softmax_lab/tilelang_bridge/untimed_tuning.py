"""An autotuner with nothing to time: it takes the first configuration that a GPU's would have kept."""

from collections.abc import Callable
from typing import Any

from ..thread_program.limits import require_resources
from .arguments import input_parameters
from .compiling import can_lower
from .kinds import is_ir
from .lowering import lowered
from .simulated_backend import as_traced

MOST_TRIALS = 16  # each takes a second or more


def tune_untimed(unmeasured: Callable[[], float], announce: Callable[[str], None]) -> None:
    from tilelang.autotuner.param import AutotuneResult
    from tilelang.autotuner.tuner import AutoTuner

    def run(tuner: Any, *timing_args: Any, **timing_options: Any) -> Any:
        args, keywords = tuner._kernel_parameters or ((), ())
        configs = list(tuner.configs(*args, **dict(keywords)) if callable(tuner.configs) else tuner.configs)
        if not configs:
            raise ValueError("No configurations to tune, please check your `@autotune` decorator")
        given = {*list(tuner._function_parameters or ())[: len(args)], *dict(keywords)}
        if given & configs[0].keys() - {"pass_configs"}:  # the caller chose, so TileLang does not tune either
            kernel = tuner._ensure_jit_functions()[0]()
            return AutotuneResult(libcode=kernel.get_kernel_source(), func=kernel.prim_func, kernel=kernel)
        kernel, config = _first_usable(tuner, configs[:MOST_TRIALS])
        announce(
            f"In place of tuning {tuner.fn.__name__}, its first usable configuration was taken: {config}."
        )
        times = {
            "latency": unmeasured(),
            "ref_latency": unmeasured() if tuner.profile_args.ref_prog else None,
        }
        kernel.update_tuner_result(config=config, **times)
        return AutotuneResult(
            config=config, libcode=kernel.get_kernel_source(), func=kernel.prim_func, kernel=kernel, **times
        )

    AutoTuner.run = run


def _first_usable(tuner: Any, configs: list[dict[str, Any]]) -> tuple[Any, dict[str, Any]]:
    from tilelang.autotuner.tuner import _PASS_CONFIGS_KEY, _BenchmarkWorkerState

    compile_config, failures = tuner._ensure_jit_functions()[0], []
    for config in configs:
        arguments = {
            _PASS_CONFIGS_KEY if name == "pass_configs" else name: each for name, each in config.items()
        }
        try:
            kernel = compile_config(**arguments)
            if kernel.target.kind.name == "cuda":
                _require_launchable(kernel)
            if tuner.profile_args.ref_prog and not tuner.profile_args.skip_check:
                tuner._benchmark_target(kernel, 0, 0, 1.0, _BenchmarkWorkerState())
        except Exception as error:
            failures.append(error)
        else:
            return kernel, dict(config)
    raise RuntimeError(
        f"Auto-tuning failed. None of the first {len(configs)} configurations compiled, started and agreed with the "
        "reference. The first one's error is above."
    ) from failures[0]


def _require_launchable(kernel: Any) -> None:
    """As far as that can be told without arguments. A GPU's tuner drops those that ask for too much."""
    arch, traced = str(kernel.target.attrs["arch"]), as_traced(kernel.adapter.built)
    inputs = input_parameters(traced.function)
    has_fixed_sizes = all(
        is_ir(each, "Buffer") and all(is_ir(n, "IntImm") for n in each.shape) for each in inputs
    )
    if can_lower() and has_fixed_sizes:
        for launch in lowered(traced, (None,) * len(inputs), arch).launches:
            require_resources(launch)
