"""From a traced kernel to its counts, its estimated time and its verdict."""

from dataclasses import dataclass, field
from typing import Any

from .. import steps
from .. import tilelang_bridge as bridge
from ..errors import AnswerRaised
from ..execution.generated_code import launchable
from ..thread_program.program import EXTERNAL
from ..tilelang_bridge.nvrtc_input import compiler_flags
from .bottleneck import Bottleneck, bottleneck
from .cards import CardModel
from .counts import Counts, Site, count
from .demand import Demand, demand
from .model import Estimate, estimate
from .occupancy import guessed_registers
from .ptxas import CompilerFigures
from .registers import compiler_figures
from .reuse import reuse
from .verdict import Verdict, verdict

NO_CUDA_PASSES = "TileLang's build for this platform cannot generate CUDA, which a profile is made from."

_COMPILER_SECONDS = 30.0
_GUESSED_SHARE = 0.1  # of the traffic that may depend on data
_ATOMIC_NS = 2  # at worst, when all go to one place


@dataclass(frozen=True)
class LaunchAnalysis:
    counts: Counts
    compiled: CompilerFigures | None
    registers: int  # the compiler's or a guess, as is the next
    spill_bytes: int
    demand: Demand
    estimate: Estimate

    @property
    def outside_the_model(self) -> str | None:
        """Why no time can be estimated, if none can."""
        counts = self.counts
        if counts.unfinished is not None:
            return (
                f"The length of the loop at line {counts.unfinished} depends on the data, or can only be found by "
                "taking thousands of its turns. The counts cover only its beginning."
            )
        sites = [each for each in counts.sites if each.is_global]
        guessed = [each for each in sites if each.guessed]
        if sum(each.sectors for each in guessed) > _GUESSED_SHARE * sum(each.sectors for each in sites):
            touch = max(guessed, key=lambda each: each.sectors).touch
            return (
                f"The data decide which elements of {touch.buffer} line {touch.line} uses. The counts take it that "
                "every thread uses one, next to its neighbour's."
            )
        atomics = [each for each in counts.sites if each.touch.kind == "atomic"]
        if _ATOMIC_NS * sum(each.requests for each in atomics) / 1000 > self.estimate.time_us / 2:
            return f"Line {atomics[0].touch.line} makes many atomic updates, and the model was not tested on those."
        for line, name, function in counts.operations:
            if name == EXTERNAL:
                return f"Line {line} calls `{function}`, and what that does is not counted."
        return None


@dataclass(frozen=True)
class Analysis:
    """With several `T.Kernel` blocks, counts and times are sums, and the launch's figures are the slowest one's."""

    name: str
    card: CardModel
    launches: tuple[LaunchAnalysis, ...] = field(repr=False)
    missing: str | None  # why there are no registers or spills
    measured_us: tuple[float, float] | None = None  # the kernel's, and a copy's
    measured_on: str = ""

    @property
    def slowest(self) -> LaunchAnalysis:
        return max(self.launches, key=lambda each: each.estimate.time_us)

    @property
    def outside_the_model(self) -> str | None:
        return next(filter(None, (each.outside_the_model for each in self.launches)), None)

    @property
    def measured(self) -> bool:
        return self.measured_us is not None

    @property
    def time_us(self) -> float | None:
        """Device time with a cold L2 cache. An estimate unless `measured`; None if none can be made."""
        if self.measured_us:
            return self.measured_us[0]
        return None if self.outside_the_model else sum(each.estimate.time_us for each in self.launches)

    @property
    def useful_bytes(self) -> float:
        """What it has to read and write: each byte of a tensor that it uses, once in each direction."""
        if len(self.launches) == 1:
            return self.slowest.demand.useful_bytes
        # A tensor that one launch writes and a later one reads is only a way station.
        used: dict[tuple[str, bool], float] = {}
        for site in self.sites:
            if site.is_global:
                key = site.touch.space.name, site.loads
                used[key] = min(
                    used.get(key, 0) + site.useful_bytes, site.touch.space.size or site.useful_bytes
                )
        first_use = dict(reversed(used.keys()))
        return sum(
            size for (name, loads), size in used.items() if first_use[name] or (name, True) not in used
        )

    @property
    def copy_us(self) -> float:
        return self.measured_us[1] if self.measured_us else self.card.copy_us(self.useful_bytes)

    @property
    def verdict(self) -> Verdict | None:
        slowest, time_us = self.slowest, self.time_us
        if time_us is None or self.outside_the_model:
            return None
        # A measured time helps to name the bottleneck only on the card that the model describes.
        applies = len(self.launches) == 1 and self.card.name in self.measured_on
        time_us = time_us if applies else slowest.estimate.time_us
        name = bottleneck(slowest.counts, slowest.demand, slowest.estimate, time_us, self.card)
        return verdict(
            name, slowest.counts, slowest.demand, self.card, slowest.registers, slowest.spill_bytes
        )

    @property
    def bottleneck(self) -> Bottleneck | None:
        return self.verdict.bottleneck if self.verdict else None

    @property
    def blocks(self) -> int:
        return self.slowest.counts.launch.blocks

    @property
    def threads(self) -> int:
        return self.slowest.counts.launch.block_size

    @property
    def shared_bytes(self) -> int:
        return self.slowest.counts.launch.shared_bytes

    @property
    def registers(self) -> int | None:
        return self.slowest.compiled.registers if self.slowest.compiled else None

    @property
    def spill_bytes(self) -> int | None:
        return self.slowest.compiled.spill_bytes if self.slowest.compiled else None

    @property
    def occupancy(self) -> float:
        return self.slowest.demand.occupancy.share

    @property
    def sites(self) -> list[Site]:
        return [site for each in self.launches for site in each.counts.sites]

    @property
    def sampled(self) -> bool:
        """Whether the counts come from a sample of the blocks and turns."""
        return any(each.counts.sampled for each in self.launches)

    def _global(self, kind: str, figure: str) -> int:
        """Like Nsight Compute's counters, this leaves out bulk copies and atomics."""
        chosen = (
            each for each in self.sites if each.is_global and each.touch.kind == kind and not each.is_bulk
        )
        return round(sum(getattr(each, figure) for each in chosen))

    @property
    def load_requests(self) -> int:
        return self._global("load", "requests")

    @property
    def load_sectors(self) -> int:
        return self._global("load", "sectors")

    @property
    def store_requests(self) -> int:
        return self._global("store", "requests")

    @property
    def store_sectors(self) -> int:
        return self._global("store", "sectors")

    @property
    def bank_conflicts(self) -> int:
        return round(sum(each.passes - each.least_passes for each in self.sites))


def analyse(
    traced: bridge.Traced, args: tuple[Any, ...], card: CardModel, ask_compiler: bool = True
) -> Analysis:
    """Raises CompileError, and LaunchRefused. Without `ask_compiler` it is twice as quick, and guesses registers."""
    lowered = launchable(traced, args, card.arch)
    figures, missing = (
        _ask_compiler(traced, lowered, card)
        if ask_compiler
        else ({}, "The compiler was not asked, or took too long.")
    )
    steps.step("counting")
    launches = tuple(
        analyse_launch(count(launch, lowered.integers), lowered, figures.get(launch.name), card)
        for launch in lowered.launches
        if min(launch.grid) > 0
    )
    if not launches:
        raise AnswerRaised("The kernel starts no blocks for these arguments, so there is nothing to profile.")
    return Analysis(str(traced.function.attrs["global_symbol"]), card, launches, missing)


def analyse_launch(
    counts: Counts, lowered: bridge.Lowered, compiled: CompilerFigures | None, card: CardModel
) -> LaunchAnalysis:
    registers, spill_bytes = (
        (compiled.registers, max(compiled.spill_bytes, compiled.stack_bytes))
        if compiled
        else guessed_registers(counts.launch, card)
    )
    work = demand(counts, reuse(counts, lowered.integers), registers, spill_bytes, card)
    return LaunchAnalysis(counts, compiled, registers, spill_bytes, work, estimate(work, card))


def _ask_compiler(
    traced: bridge.Traced, lowered: bridge.Lowered, card: CardModel
) -> tuple[dict[str, CompilerFigures], str | None]:
    steps.step("counting registers", _COMPILER_SECONDS, compiling=True)
    try:
        figures = compiler_figures(lowered.source, card.arch, compiler_flags(traced))
    except bridge.CompileError as error:
        return {}, f"NVIDIA's compiler gave none: {str(error).strip().splitlines()[0][:300]}"
    return figures or {}, None if figures else "NVIDIA's compiler, NVRTC, is not installed here."
