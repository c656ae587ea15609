"""Standings with made-up times, for testing what is computed and drawn from a race."""

from softmax_lab.benchmark.rivals import TWELVE
from softmax_lab.benchmark.standings import COMPILED, COPY, LIGER, OURS, TORCH, Heat, Result, Standings
from softmax_lab.device import Card
from softmax_lab.timing.provenance import Provenance

CARD = Card("Made-up card", (9, 0), 132)
TIMES = {OURS: 105.0, COPY: 100.0, TORCH: 210.0, COMPILED: 150.0, LIGER: 104.0}


def timed(time, wall_us=20.0, extra_bytes=0):
    return Result("correct", 1e-6, (time, time, 9 * time), wall_us, extra_bytes)


def made_up(changes=None, problems=TWELVE):
    """`changes` replaces results, by problem and contender."""
    usual = {name: timed(time) for name, time in TIMES.items()}
    heats = [Heat(each, "a plan", "0", {**usual, **(changes or {}).get(each, {})}) for each in problems]
    return Standings(heats, CARD, Provenance(CARD.name, 132, {"torch": "0"}, "2000-01-01", "made up"))
