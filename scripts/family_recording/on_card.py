"""The children that launch kernels. A kernel that hangs or breaks the CUDA context ends its process."""

import faulthandler
import json
import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
from kernel_families import Point, points

from softmax_lab import device
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.timing import clock
from softmax_lab.timing.provenance import Provenance
from softmax_lab.timing.recording import Recording, Row

from .run import Run

TIME_METHOD = (
    "Device time: the median of 3 to 21 calls (fewer of a slow kernel), each between two CUDA events that are "
    "queued before the card reaches them, with the L2 cache cleared before each call, after 5 calls of warm-up. "
    "Each result is first compared with torch's in fp32. Registers and spills are ptxas's, under nvcc."
)
COUNTER_METHOD = (
    "Nsight Compute on one launch of each point, with the caches flushed and the clocks left alone."
)

_DEVICE = "cuda"
_SECONDS_FOR_A_POINT = 20
_COPY_SIZES = [2**power for power in range(10, 30)]
_PROPERTIES = (
    *("name", "major", "minor", "multi_processor_count", "total_memory", "L2_cache_size"),
    *("max_threads_per_multi_processor", "regs_per_multiprocessor", "shared_memory_per_multiprocessor"),
    *("shared_memory_per_block_optin", "clock_rate", "memory_clock_rate", "memory_bus_width"),
)


def _compiled_points(run: Run, skipped: set[str]) -> Iterator[tuple[Point, dict]]:
    """Until the deadline. If the caller takes too long over one, the process ends."""
    for point in points(run.every):
        if run.seconds_left <= 0:
            break
        if point.name not in skipped and (path := run.built(point.symbol)).exists():
            faulthandler.dump_traceback_later(_SECONDS_FOR_A_POINT, exit=True)
            yield point, json.loads(path.read_text())
    faulthandler.cancel_dump_traceback_later()


def _load(point: Point, built: dict) -> Callable[..., torch.Tensor]:
    return bridge.compile_for_gpu(bridge.from_data(built["traced"], point.arguments()))


def _labels(point: Point) -> Row:
    return {
        "point": point.name,
        "family": point.family.name,
        "half": point.family.half,
        "planted": point.planted,
    }


def _device_time(call: Callable[[], object], samples: int = 21) -> float:
    return round(clock.device_time(call, samples), 2)


def _baselines() -> dict[str, list[Row]]:
    properties = torch.cuda.get_device_properties(0)
    source = torch.randn(_COPY_SIZES[-1] // 4, device=_DEVICE)
    copies = [
        {"bytes_moved": 2 * size, "time_us": _device_time(source[: size // 4].clone)}
        for size in reversed(_COPY_SIZES)  # the largest first, which wakes the clocks
    ]
    return {
        "card": [{name: getattr(properties, name, None) for name in _PROPERTIES}],
        "copies": copies[::-1],
        "floors": [
            {"what": "no kernel", "time_us": _device_time(lambda: None)},
            {"what": "smallest kernel", "time_us": _device_time(partial(source[:1].fill_, 1.0))},
        ],
    }


def _measure(point: Point, built: dict) -> Row:
    inputs = point.inputs(_DEVICE)
    call = partial(_load(point, built), *inputs)
    # The kernel goes first, so that its T.empty cannot be memory in which the reference has left the answer.
    error = point.error(call(), inputs)
    started = time.perf_counter()
    call()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - started
    samples = 21 if seconds < 5e-4 else 7 if seconds < 3e-3 else 3
    row = {
        "time_us": _device_time(call, samples),
        "error": float(f"{error:.2g}") if math.isfinite(error) else None,
    }
    return row if error <= point.tolerance else row | {"failure": "the result is wrong"}


def time_here(run: Run) -> None:
    if run.timings.exists():
        recording = Recording.load(run.timings)
    else:
        provenance = Provenance.now(device.card(), method=TIME_METHOD)
        recording = Recording(provenance, "see each point", _baselines() | {"points": []})
    rows = recording.tables["points"]
    for point, built in _compiled_points(run, skipped={row["point"] for row in rows}):
        known = _labels(point) | built["row"]
        rows.append(known | {"failure": "its process ended"})
        recording.save(run.timings)
        try:
            rows[-1] = known | _measure(point, built)
        except Exception as error:
            rows[-1] = known | {"failure": repr(error)[:300]}
            recording.save(run.timings)
            torch.cuda.synchronize()  # raises if the context is broken
    recording.save(run.timings)


def launch_here(run: Run) -> None:
    """For Nsight Compute to watch. Its parent fills in the counters."""
    timed = Recording.load(run.timings).tables["points"] if run.timings.exists() else []
    rows = [_labels(point) | {"kernel": f"{point.symbol}_kernel"} for point in points(run.every)]
    provenance = Provenance.now(device.card(), method=COUNTER_METHOD)
    Recording(provenance, "see timings.json", {"points": rows}).save(run.counters)
    for point, built in _compiled_points(run, skipped={row["point"] for row in timed if "failure" in row}):
        try:
            _load(point, built)(*point.inputs(_DEVICE))
        except Exception as error:
            print(f"{point.name}: {repr(error)[:300]}", flush=True)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()  # Nsight saves all that is allocated before it replays a kernel
