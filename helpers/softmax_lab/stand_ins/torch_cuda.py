"""`torch.cuda` for one card that is not there. Its work is done at once, so streams and events have nothing to do."""

import contextlib
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch

from ..tilelang_bridge import AssumedCard
from .clocks import Unmeasured
from .stopping import NotSimulated
from .tensors import GPU, names_gpu

_CUDA_VERSION = "13.0"
_RealGenerator = torch.Generator


def _giving(value: Any = None) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


class _Scope(contextlib.ContextDecorator, contextlib.nullcontext[None]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class Event:
    __init__ = record = wait = synchronize = _giving()
    query = _giving(True)

    def elapsed_time(self, end_event: "Event") -> float:
        return Unmeasured()


class Stream:
    device, device_index, cuda_stream, priority = GPU, 0, 0, 0
    __init__ = __exit__ = wait_event = wait_stream = synchronize = _giving()
    query = _giving(True)

    def __enter__(self) -> "Stream":
        return self

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()


class CUDAGraph:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotSimulated("The simulator does not support CUDA graphs. Call the kernels directly.")


class _AnyGenerator(type(_RealGenerator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, _RealGenerator)


class Generator(_RealGenerator, metaclass=_AnyGenerator):
    """It draws the CPU's numbers, which are not those that a GPU draws from the same seed."""

    def __new__(cls, device: Any = "cpu") -> "Generator":
        return super().__new__(cls, "cpu")  # type: ignore[call-arg]

    def __init__(self, device: Any = "cpu") -> None:
        self._on_gpu = names_gpu(device)

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return GPU if getattr(self, "_on_gpu", False) else torch.device("cpu")


def _seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _set_device(device: Any) -> None:
    names_gpu(device)


def _on_the_cpu_too(setter: Callable[..., None]) -> Callable[..., None]:
    """The tensors are the CPU's, so its autocast has to do the work."""

    def set_both(*args: Any) -> None:
        setter(*args)
        if args[0] == "cuda":
            setter("cpu", *args[1:])

    return set_both


def _uncompiled(model: Any = None, **options: Any) -> Any:
    return _uncompiled if model is None else model


def _functions() -> dict[str, Any]:
    idle = ("init", "synchronize", "empty_cache", "set_stream", "ipc_collect", "_sleep", "seed", "seed_all")
    resets = ("reset_peak_memory_stats", "reset_max_memory_allocated", "reset_accumulated_memory_stats")
    amounts = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
    return {
        **dict.fromkeys((*idle, *resets), _giving()),
        **dict.fromkeys(amounts, _giving(0)),
        **dict.fromkeys(("is_available", "is_bf16_supported", "is_tf32_supported"), _giving(True)),
        **dict.fromkeys(("current_stream", "default_stream"), _giving(Stream())),
        **dict.fromkeys(("device", "device_of", "stream"), _Scope),
        **dict.fromkeys(("Stream", "ExternalStream"), Stream),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), _seed),
        "Event": Event,
        "CUDAGraph": CUDAGraph,
        "device_count": _giving(1),
        "current_device": _giving(0),
        "set_device": _set_device,
        "is_current_stream_capturing": _giving(False),
        "memory_stats": _giving(defaultdict(int)),
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
    }


def show_card(card: AssumedCard) -> None:
    vars(torch.cuda).update(
        get_device_properties=_giving(card),
        get_device_name=_giving(card.name),
        get_device_capability=_giving((card.major, card.minor)),
        get_arch_list=_giving([f"sm_{card.major}{card.minor}"]),
        mem_get_info=_giving((card.total_memory, card.total_memory)),
    )


def install() -> None:
    vars(torch.cuda).update(_functions())
    vars(torch.cuda.nvtx).update(
        dict.fromkeys(("range_push", "range_pop", "range_start", "range_end", "mark"), _giving(0))
    )
    vars(torch.cuda.profiler).update(start=_giving(), stop=_giving())
    vars(torch.accelerator).update(synchronize=_giving())
    vars(torch.version).update(cuda=torch.version.cuda or _CUDA_VERSION)
    vars(torch).update(
        Generator=Generator,
        compile=_uncompiled,
        set_autocast_enabled=_on_the_cpu_too(torch.set_autocast_enabled),
        set_autocast_dtype=_on_the_cpu_too(torch.set_autocast_dtype),
    )
