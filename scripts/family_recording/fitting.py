"""Fits a card's rates to recorded times, by least squares on their logarithms."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from softmax_lab.profiling.cards import CardModel, Rates
from softmax_lab.profiling.demand import Demand
from softmax_lab.profiling.model import estimate

# Round figures for a recent card. A rate that no kernel pins down stays near its own.
START = Rates(
    launch_us=3.0,
    block_ns=0.6,
    memory_bytes_per_ns=3500,
    l2_bytes_per_ns=6000,
    l2_line_read_ns=0.007,
    l2_line_write_ns=0.015,
    pass_cycles=1.0,
    issue_cycles=0.25,
    multiply_adds_per_cycle=2000,
    block_latency_ns=200,
    memory_latency_ns=500,
    instruction_cycles=2.0,
    shuffle_cycles=25,
    barrier_cycles=25,
    overlap=4.0,
)
_PULL_TO_START, _OUTLIER, _STEPS, _NUDGE = 0.3, 0.15, 25, 1e-4


def fit(card: CardModel, timed: Sequence[tuple[Demand, float]]) -> Rates:
    names, start = list(asdict(START)), np.log(list(asdict(START).values()))

    def rates(logs: np.ndarray) -> Rates:
        return Rates(**dict(zip(names, np.exp(logs).tolist(), strict=True)))

    def errors(logs: np.ndarray) -> np.ndarray:
        trial = replace(card, rates=rates(logs))
        return np.log([estimate(work, trial).time_us / time_us for work, time_us in timed])

    logs, identity = start, np.eye(len(names))
    for _ in range(_STEPS):  # Gauss and Newton's method, with less weight on points that are far off
        now = errors(logs)
        slopes = np.stack([(errors(logs + _NUDGE * each) - now) / _NUDGE for each in identity], axis=1)
        weights = (1 + (now / _OUTLIER) ** 2) ** -0.25
        left = np.vstack([slopes * weights[:, None], _PULL_TO_START * identity])
        right = np.concatenate([-now * weights, _PULL_TO_START * (start - logs)])
        logs = logs + 0.5 * np.clip(np.linalg.lstsq(left, right, rcond=None)[0], -1, 1)
    return Rates(**{name: float(f"{value:.3g}") for name, value in asdict(rates(logs)).items()})
