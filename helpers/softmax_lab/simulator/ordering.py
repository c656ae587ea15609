"""Finds shared memory that passes between a launch's producers and consumers with no barrier to order them.

It keeps vector clocks. An actor is a warp, Blackwell's tensor core, or the bulk copies that report to one barrier. The
blocks of a cluster share their clocks. Races within one team of threads are left to the thread program.
"""

from collections import defaultdict

import numpy as np

from .access import Access, both
from .executor import Executor
from .record import Marks, merge
from .storage import Storage
from .warps import WARP


class Ordering:
    """`lanes` and `slots` have a row for each block and a column for each thread."""

    def __init__(self, machine: Executor) -> None:
        self.memory = machine.memory
        self.warps = -(-machine.thread.size // WARP)
        self.cluster = np.unique(self.memory.cluster_of, return_inverse=True)[1]
        clusters, slots = self.cluster.max() + 1, len(machine.launch.barriers)
        self.tensor_core, self.first_copy = self.warps, self.warps + 1
        # The latest step of each actor that is known to be over: to a warp, to a barrier's open phase, to its last.
        self.known = np.zeros((clusters, self.warps, self.first_copy + slots), np.int32)
        self.gathered = np.zeros((clusters, slots, self.first_copy + slots), np.int32)
        self.released = np.zeros_like(self.gathered)
        self.now = 0
        self.actors: tuple[int, ...] = ()
        self.running: list[int] = []  # the warps that take this step, or that start it for an engine
        # For each element, the step in which these actors last stored it, or last loaded it.
        self.uses: dict[Storage, dict[tuple[tuple[int, ...], bool], np.ndarray]] = defaultdict(dict)

    def _by_warp(self, lanes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The block and the number of each warp that has one of these lanes."""
        blocks, warps = np.logical_or.reduceat(lanes, np.arange(0, lanes.shape[1], WARP), axis=1).nonzero()
        return blocks, warps

    def _with_slots(self, lanes: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Rows of clusters, warps and slots, with a column for each warp and barrier that it uses."""
        repeats = np.zeros_like(lanes)
        repeats[:, 1:] = lanes[:, :-1] & (slots[:, 1:] == slots[:, :-1])
        repeats[:, ::WARP] = False
        blocks, threads = (lanes & ~repeats).nonzero()
        return np.stack([self.cluster[blocks], threads // WARP, slots[blocks, threads]]).astype(np.int64)

    def start(self, lanes: np.ndarray) -> None:
        self.now += 1
        blocks, warps = self._by_warp(lanes)
        self.known[self.cluster[blocks], warps, warps] = self.now
        self.running = np.unique(warps).tolist()
        self.actors = tuple(self.running)

    def hand_to_engine(self, lanes: np.ndarray, slots: np.ndarray | None) -> None:
        """This step's accesses are those of bulk copies that report to `slots`, or else of the tensor core."""
        if slots is None:
            self.actors = (self.tensor_core,)
            return
        clusters, _, chosen = self._with_slots(lanes, slots)
        self.gathered[clusters, chosen, self.first_copy + chosen] = self.now
        self.actors = tuple((self.first_copy + np.unique(chosen)).tolist())

    def meet(self, lanes: np.ndarray) -> None:
        blocks, warps = self._by_warp(lanes)
        joined = np.zeros_like(self.known[:, 0])
        np.maximum.at(joined, self.cluster[blocks], self.known[self.cluster[blocks], warps])
        self.known[self.cluster[blocks], warps] = joined[self.cluster[blocks]]

    def arrive(self, lanes: np.ndarray, slots: np.ndarray, by_tensor_core: bool) -> None:
        clusters, warps, chosen = self._with_slots(lanes, slots)
        np.maximum.at(self.gathered, (clusters, chosen), self.known[clusters, warps])
        if by_tensor_core:
            self.gathered[clusters, chosen, self.tensor_core] = self.now

    def end_phases(self, ended: np.ndarray) -> None:
        blocks, slots = ended.nonzero()
        self.released[self.cluster[blocks], slots] = self.gathered[self.cluster[blocks], slots]

    def pass_barrier(self, lanes: np.ndarray, slots: np.ndarray) -> None:
        clusters, warps, chosen = self._with_slots(lanes, slots)
        np.maximum.at(self.known, (clusters, warps), self.released[clusters, chosen])

    def check(self, access: Access, stores: bool) -> Marks:
        """Marks for the lanes that use an element which other actors may still be storing, or loading."""
        uses, marks = self.uses[access.storage], None
        for (actors, stored), steps in uses.items():
            if not (stores or stored) or set(actors) & {*self.actors, *self.running}:
                continue
            over = self.known[:, self.running][:, :, actors].max(axis=(1, 2))[self.cluster]
            if (steps.reshape(len(over), -1).max(axis=1) <= over).all():
                continue
            racing = both(access.live, access.gather(steps) > over[self.memory.block])
            if racing.any():
                marks = merge(marks, self.memory.hazard("data_race", access, racing))
        if (self.actors, stores) not in uses:
            uses[self.actors, stores] = np.zeros(access.storage.values.size, np.int32)
        access.scatter((uses[self.actors, stores], np.int32(self.now)))
        return marks
