"""Which thread uses which slot of shared memory, and where the barriers are, read from a kernel's CUDA."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .... import tilelang_bridge as bridge
from ....execution.generated_code import launchable
from ....execution.launching import moved
from ....execution.running import NO_CUDA, in_worker
from ....figures.markup import View
from ....figures.shapes import box, label, tint
from ....figures.style import BLUE, GREY, PALE, RIGHT, WRONG, Picture, new_figure, styled
from ....thread_program.program import Access, Barrier
from ....thread_program.walking import Walk

_MOST_LANES = 2**16
_MOST_STEPS, _MOST_SLOTS = 14, 32  # that a picture has room for


@dataclass
class SharedStep:
    """Reads that follow each other, or writes, with no barrier between them."""

    writes: bool
    after_barrier: bool
    threads: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))  # by slot


def shared_steps(kernel: Any, args: tuple[Any, ...]) -> list[SharedStep] | None:
    """Of the first block. None where TileLang cannot generate CUDA."""
    if not bridge.can_lower():
        return None
    launch = launchable(bridge.trace(kernel, *args), args).launches[0]
    steps: list[SharedStep] = []
    waited = False
    for visit in Walk(launch, _MOST_LANES, in_order=True).visits([0]):
        access = visit.statement
        waited |= isinstance(access, Barrier)
        if not isinstance(access, Access) or access.space.scope != "shared" or visit.places[0] is None:
            continue
        writes = access.kind != "load"
        if waited or not steps or steps[-1].writes != writes:
            steps.append(SharedStep(writes, waited))
        waited = False
        active, addresses = np.broadcast_arrays(visit.lanes.active, visit.places[0])
        for thread, address in zip(active.nonzero()[1], addresses[active], strict=True):
            for byte in range(address, address + access.width, access.itemsize):
                steps[-1].threads[byte // access.itemsize].add(int(thread))
    return steps


def racing_reads(steps: list[SharedStep]) -> set[tuple[int, int]]:
    """(step, slot) where a thread reads what another has written since the last barrier."""
    writers: dict[int, set[int]] = {}
    found = set()
    for number, step in enumerate(steps):
        if step.after_barrier:
            writers = {}
        if step.writes:
            writers |= step.threads
        else:
            found |= {(number, slot) for slot, who in step.threads.items() if who - writers.get(slot, who)}
    return found


def draw_shared_memory(kernel: Any, *args: Any) -> Picture | View:
    steps = in_worker(shared_steps, kernel, moved(args, "meta"))
    if not steps:
        text = NO_CUDA.removeprefix("// ") if steps is None else "This kernel uses no shared memory."
        return View(text, text)
    return _draw(steps)


@styled()
def _draw(steps: list[SharedStep]) -> Picture:
    shown, races = steps[:_MOST_STEPS], racing_reads(steps)
    slots = min(_MOST_SLOTS, 1 + max(slot for step in steps for slot in step.threads))
    figure = new_figure(height=1.2 + 0.3 * len(shown))
    axes = figure.add_subplot(xlim=(-1.6, slots + 0.2), ylim=(len(shown), -1))
    axes.set_axis_off()
    for slot in range(slots):
        label(axes, slot + 0.5, -0.5, str(slot), color=GREY, size=11)
    label(axes, -0.3, -0.5, "slot", ha="right", color=GREY, size=11)
    for number, step in enumerate(shown):
        label(axes, -0.3, number + 0.5, "write" if step.writes else "read", ha="right", size=12)
        for slot in range(slots):
            box(axes, slot, number + 0.08, 1, 0.84, ec=PALE)
        for slot, threads in step.threads.items():
            if slot < slots:
                racing = (number, slot) in races
                colour = WRONG if racing else tint(BLUE) if step.writes else "white"
                box(axes, slot, number + 0.08, 1, 0.84, fc=colour)
                who = str(min(threads)) + "+" * (len(threads) > 1)
                emphasis = {"color": "white", "weight": "bold"} if racing else {}
                label(axes, slot + 0.5, number + 0.54, who, size=11, **emphasis)
        if step.after_barrier:
            axes.plot([-1.5, slots + 0.1], [number, number], color=RIGHT, lw=3.5)
    barriers = sum(step.after_barrier for step in steps)
    key: dict[str, Any] = {
        "this thread writes": Patch(fc=tint(BLUE), ec=GREY),
        "this thread reads": Patch(fc="white", ec=GREY),
        **({"it may read too early": Patch(fc=WRONG, ec=GREY)} if races else {}),
        **({"barrier": Line2D([], [], color=RIGHT, lw=3.5)} if barriers else {}),
    }
    figure.legend(list(key.values()), list(key), loc="outside lower center", ncols=len(key))
    said = f"{barriers} barriers" + (f", and {len(races)} reads that can come too early" if races else "")
    axes.set_title(said + (f" (the first {len(shown)} steps are shown)" if len(shown) < len(steps) else ""))
    return Picture.of(figure, f"Each thread's reads and writes of shared memory, in order. There are {said}.")
