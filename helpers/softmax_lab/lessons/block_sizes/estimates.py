"""The estimated time of a learner's softmax kernel, trial by trial. None is ever stored."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import torch

from ... import steps
from ... import tilelang_bridge as bridge
from ...errors import AnswerRaised, DoesNotCompile, InvalidLaunch, RunFailed
from ...execution import shipping, worker
from ...execution.launching import simulate_traced
from ...execution.running import require_kernel
from ...profiling.analysis import analyse
from ...profiling.cards import CardModel
from ...simulator.program import SimulationError
from ...timing.accuracy import check_level_1_softmax
from ...timing.results import SweepTrial, shape_name

Obstacle = Literal["does not compile", "does not launch", "wrong answer", "outside the model", "stopped"]
Packed = tuple[dict[str, list[str]], bytes]


@dataclass(frozen=True)
class Estimated:
    time_us: float
    bottleneck: str  # in words
    headline: str


@dataclass(frozen=True)
class NoEstimate:
    obstacle: Obstacle
    detail: str


class Estimates:
    def __init__(self, kernel: Any, card: CardModel) -> None:
        require_kernel(kernel)
        self.card = card
        self.found: dict[SweepTrial, Estimated | NoEstimate] = {}
        self._packed = shipping.pack(kernel)  # now, because a later cell may change a global that it uses

    @property
    def label(self) -> str:
        return f"estimated for an {self.card.name}; typical error {self.card.typical_error_guessing:.0%}"

    def work_out(self, trial: SweepTrial, call: Callable[..., Any] = worker.call) -> None:
        """`call` is that of the worker to use."""
        try:
            found = call(_estimate, self._packed, trial, self.card, memory=worker.ANSWER_MEMORY)
        except RunFailed as failure:
            found = NoEstimate(_obstacle(failure), _reason(failure))
        except Exception as error:  # the worker could not start, or Python is closing it
            found = NoEstimate("stopped", str(error))
        self.found[trial] = found


def _obstacle(failure: RunFailed) -> Obstacle:
    if isinstance(failure, InvalidLaunch):
        return "does not launch"
    return "does not compile" if isinstance(failure, DoesNotCompile | AnswerRaised) else "stopped"


def _reason(failure: RunFailed) -> str:
    original = failure.original if isinstance(failure, DoesNotCompile) else ""
    return " ".join(f"{failure} {original[:200]}".split())


def _estimate(packed: Packed, trial: SweepTrial, card: CardModel) -> Estimated | NoEstimate:
    """Inside the worker. What the kernel prints is dropped, since it would land under some other cell."""
    with contextlib.redirect_stdout(io.StringIO()):
        (kernel,) = shipping.unpack(*packed)
        steps.step("tracing")
        args = torch.empty(trial.shape, device="meta"), trial.block_n, trial.block_m
        traced = bridge.trace(kernel, *args, threads=trial.threads)
        # NVIDIA's compiler would double the wait, and takes minutes on some right kernels with T.dynamic sizes.
        analysis = analyse(traced, args, card, ask_compiler=False)
        if mistake := _mistake(kernel, trial):
            return NoEstimate("wrong answer", mistake)
    verdict = analysis.verdict
    if verdict is None or analysis.time_us is None:
        return NoEstimate("outside the model", analysis.outside_the_model or "")
    return Estimated(analysis.time_us, verdict.bottleneck.replace("_", " "), verdict.headline)


def _mistake(kernel: Any, trial: SweepTrial) -> str | None:
    """A kernel that passed its check can still be wrong with other tiles or threads, and then gets no time."""
    steps.step("simulating")
    tile = trial.block_n, trial.block_m
    rows, columns = (min(size, 2 * side + size % side) for size, side in zip(trial.shape, tile, strict=True))
    scores = torch.randn(rows, columns, generator=torch.Generator().manual_seed(0))
    args = scores.clone(), *tile
    try:
        result = simulate_traced(bridge.trace(kernel, *args, threads=trial.threads), args).result
    except SimulationError:
        return None  # the simulator's refusal says nothing against the kernel
    found = check_level_1_softmax(result, scores)
    return (
        None if found.outcome == "correct" else f"Simulated at {shape_name((rows, columns))}: {found.detail}"
    )
