"""Lesson 11's timings: the same add and the same softmaxes in NineToothed, TileLang and PyTorch."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from importlib import metadata
from typing import Any, NamedTuple

import torch

from ... import steps
from ... import tilelang_bridge as bridge
from ...checking.compare import mismatches
from ...checking.contract import TOLERANCES
from ...checking.softmax_cases import level_1_tolerance, reference_softmax
from ...device import gpu
from ...ninetoothed_bridge import library
from ...timing.lesson_times import LessonTimes, measure_live
from ...timing.measuring import usable_cores
from ...timing.provenance import Provenance
from ...timing.recordings import RECORDED, Recording
from ...timing.rig import Rig

RECORDING = RECORDED / "ninetoothed.json"
LENGTHS = tuple(2**power for power in range(18, 28))
ROWS, WIDTHS, LIVE_WIDTHS = 4096, (1024, 4096, 16_384, 32_768), (1024, 16_384)
BLOCK = 1024  # of both adds, and the tile of both online softmaxes
OTHER_SETTINGS = ((256, 8), (512, 8), (1024, 8), (1024, 4), (2048, 4), (4096, 8))  # block size, warps

TORCH, TILELANG, NINETOOTHED, AUTOTUNED = "PyTorch", "TileLang", "NineToothed", "NineToothed, autotuned"


class Entrants(NamedTuple):
    """Answers to this lesson's exercises, and to vector_add_kernel, row_in_registers and robust_kernel."""

    nt_add: Any
    nt_one_block: Any
    nt_online: Any
    tl_add: Any
    tl_one_block: Any
    tl_online: Any


class Times(LessonTimes):
    recorded_from = "The course's kernels"

    def of(self, table: str) -> dict[str, dict[int, float]]:
        """Device time in µs, by method and then by size. `table` is "add" or "softmax"."""
        found: dict[str, dict[int, float]] = {}
        for row in self.recording.tables[table]:
            if "device_us" in row:
                found.setdefault(row["method"], {})[row["size"]] = row["device_us"]
        return found

    @property
    def chosen(self) -> dict[int, int]:
        """The autotuner's block size, by length."""
        return {row["size"]: row["chosen"] for row in self.recording.tables["add"] if "chosen" in row}

    @property
    def failures(self) -> list[str]:
        rows = (row for table in self.recording.tables.values() for row in table if "failure" in row)
        return [f"{row['method']} at {row['size']:,} was not timed: {row['failure']}" for row in rows]


def _application(lhs, rhs, output):  # type: ignore[no-untyped-def]  # NineToothed garbles `-> None`
    output = lhs + rhs  # noqa: F841 - NineToothed turns this into a store


@cache
def add_kernel(block_size: int | None, warps: int = 8) -> Any:
    """The lesson's add with other settings. No block size: autotuned from 256 to 1024."""
    library.prepare_ninetoothed()
    import ninetoothed

    size = block_size or ninetoothed.block_size(lower_bound=256, upper_bound=1024)
    tensors = [ninetoothed.Tensor(1) for _ in range(3)]
    return ninetoothed.make(
        lambda *vectors: tuple(vector.tile((size,)) for vector in vectors),
        _application,
        tensors,
        num_warps=warps,
    )


def _add(block_size: int | None, warps: int, lhs: torch.Tensor, rhs: torch.Tensor) -> torch.Tensor:
    output = torch.empty_like(lhs)
    add_kernel(block_size, warps)(lhs, rhs, output)
    return output


def trace_tilelang(
    entrants: Entrants, lengths: Sequence[int], widths: Sequence[int], rows: int = ROWS
) -> dict[tuple[str, int], bridge.Traced]:
    traced = {}
    for length in lengths:
        vector = torch.empty(length, dtype=torch.float16, device="meta")
        traced["add", length] = bridge.trace(entrants.tl_add, vector, vector, BLOCK)
    for width in widths:
        scores, threads = torch.empty(rows, width, device="meta"), max(128, width // 32)
        traced["one block", width] = bridge.trace(entrants.tl_one_block, scores, width, threads, "float32")
        traced["online", width] = bridge.trace(entrants.tl_online, scores, 1, BLOCK)
    return traced


def fingerprint(entrants: Entrants) -> str:
    """Of the TileLang kernels' IR, and of the Triton kernels that NineToothed writes."""
    parts = [traced.fingerprint for traced in trace_tilelang(entrants, LENGTHS[:1], WIDTHS[:1]).values()]
    vector, scores = torch.empty(BLOCK, dtype=torch.float16), torch.empty(1, BLOCK)
    library.prepare_ninetoothed()
    with library.launching_through(lambda kernel, *_: parts.append(library.kernel_body(kernel))):
        entrants.nt_add(vector, vector)
        entrants.nt_one_block(scores)
        entrants.nt_online(scores, BLOCK)
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:16]


def compile_tilelang(traced: dict[tuple[str, int], bridge.Traced], rig: Rig) -> dict[tuple[str, int], Future]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        return {key: pool.submit(rig.compile, each) for key, each in traced.items()}


def _timed(call: Callable[[], torch.Tensor], right: Callable[[Any], bool], rig: Rig) -> dict[str, Any]:
    """One contender's failure leaves the others their times."""
    try:
        result = call()
        if not right(result):
            return {"failure": "its result is wrong"}
        result.fill_(torch.nan)  # the next contender gets this memory, and must not find an answer in it
        del result
        return {"device_us": round(rig.device_time(call, 50), 2)}
    except Exception as error:
        return {"failure": f"{type(error).__name__}: {error}"[:400]}


def _time_adds(entrants: Entrants, tilelang: Future, length: int, rig: Rig) -> list[dict[str, Any]]:
    generator = torch.Generator(rig.device).manual_seed(length)
    lhs, rhs = (torch.randn(length, generator=generator, device=rig.device).half() for _ in range(2))
    expected = lhs + rhs
    methods: dict[str, Any] = {
        TORCH: torch.add,
        TILELANG: lambda *vectors: tilelang.result()(*vectors),
        NINETOOTHED: entrants.nt_add,
        AUTOTUNED: partial(_add, None, 8),
        **{f"block {size}, {warps} warps": partial(_add, size, warps) for size, warps in OTHER_SETTINGS},
    }

    def right(result: torch.Tensor) -> bool:
        pieces = zip(result.split(2**24), expected.split(2**24), strict=True)
        return not any(
            mismatches(got, want.double(), TOLERANCES[torch.float16]).any() for got, want in pieces
        )

    table = []
    for method, add in methods.items():
        table.append({"size": length, "method": method, **_timed(partial(add, lhs, rhs), right, rig)})
        if method == AUTOTUNED and "device_us" in table[-1] and rig.device == "cuda":
            (table[-1]["chosen"],) = library.chosen_block_sizes(add_kernel(None, 8))
    return table


def _time_softmaxes(
    entrants: Entrants, tilelang: dict[tuple[str, int], Future], rows: int, width: int, rig: Rig
) -> list[dict[str, Any]]:
    generator = torch.Generator(rig.device).manual_seed(width)
    scores = torch.randn(rows, width, generator=generator, device=rig.device) * 3
    tolerance = level_1_tolerance(scores)
    methods: dict[str, Any] = {
        TORCH: lambda: torch.softmax(scores, dim=1),
        f"{TILELANG}, one block": lambda: tilelang["one block", width].result()(scores),
        f"{NINETOOTHED}, one block": lambda: entrants.nt_one_block(scores),
        f"{TILELANG}, online": lambda: tilelang["online", width].result()(scores),
        f"{NINETOOTHED}, online": lambda: entrants.nt_online(scores, BLOCK),
    }

    def right(result: torch.Tensor) -> bool:
        pieces = zip(result.split(512), scores.split(512), strict=True)
        return not any(mismatches(got, reference_softmax(part), tolerance).any() for got, part in pieces)

    table = [{"method": "copy", **_timed(scores.clone, scores.equal, rig)}]
    table += [{"method": method, **_timed(call, right, rig)} for method, call in methods.items()]
    return [{"rows": rows, "size": width, **row} for row in table]


def measure(
    entrants: Entrants, lengths: Sequence[int], widths: Sequence[int], rig: Rig, rows: int = ROWS
) -> Recording:
    """Check every contender at every size, and time those that are right."""
    library.prepare_ninetoothed()
    steps.step("compiling for the GPU", 4 * steps.COMPILE_SECONDS, compiling=True)
    tilelang = compile_tilelang(trace_tilelang(entrants, lengths, widths, rows), rig)
    tables: dict[str, list[dict[str, Any]]] = {"add": [], "softmax": []}
    for length in lengths:
        steps.step(f"timing the adds of {length:,} elements", steps.COMPILE_SECONDS)
        tables["add"] += _time_adds(entrants, tilelang["add", length], length, rig)
    for width in widths:
        steps.step(f"timing the softmaxes of {rows}×{width}", steps.COMPILE_SECONDS)
        tables["softmax"] += _time_softmaxes(entrants, tilelang, rows, width, rig)
    provenance = Provenance.now(rig.card)
    import triton

    versions = {"ninetoothed": metadata.version("ninetoothed"), "triton": triton.__version__}
    return Recording(
        replace(provenance, versions=provenance.versions | versions), fingerprint(entrants), tables
    )


def _measure_answers(rig: Rig, *answers: Any) -> Recording:
    return measure(Entrants(*answers), LENGTHS, LIVE_WIDTHS, rig)


def time_both_languages(*answers: Any) -> Times:
    """With a GPU, these answers (see Entrants) timed on it. Without one, the recording, whose label says so."""
    card = gpu()
    live = measure_live(_measure_answers, Rig(card), *answers) if card and library.available() else None
    return Times(live or Recording.load(RECORDING), replayed=live is None)
