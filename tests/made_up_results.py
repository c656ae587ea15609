"""Benchmark results with made-up times, for testing what is computed and drawn from them."""

from softmax_lab.benchmark.results import COMPILED, COPY, LIGER, OURS, TORCH, BenchmarkResults, ShapeResults
from softmax_lab.benchmark.rivals import TWELVE
from softmax_lab.device import Card
from softmax_lab.timing.harness import MethodResult
from softmax_lab.timing.provenance import Provenance

CARD = Card("Made-up card", (9, 0), 132)
TIMES = {OURS: 105.0, COPY: 100.0, TORCH: 210.0, COMPILED: 150.0, LIGER: 104.0}


def timed(time, wall_us=20.0, extra_bytes=0):
    return MethodResult("correct", 1e-6, (time, time, 9 * time), wall_us, extra_bytes)


def made_up(changes=None, problems=TWELVE):
    """`changes` replaces results, by problem and method."""
    usual = {name: timed(time) for name, time in TIMES.items()}
    per_shape = [
        ShapeResults(each, "a plan", "0", {**usual, **(changes or {}).get(each, {})}) for each in problems
    ]
    return BenchmarkResults(
        per_shape, CARD, Provenance(CARD.name, 132, {"torch": "0"}, "2000-01-01", "made up")
    )
