"""A plan: which kernel does a job, and with which sizes. `choosing` has the rule that picks one."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

VECTOR_BYTES = 16  # the widest load that a thread can make
LINE_BYTES = 128  # of the cache
MOST_SIDE_BY_SIDE = 64  # rows in a team, which needs a thread for each


def ceildiv(a: int, b: int) -> int:
    return -(-a // b)


def power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


class Job(NamedTuple):
    """All that the choice of a plan depends on. The tensor is seen as rows × columns × inner."""

    formula: str  # its name in `formulas`
    rows: int
    columns: int
    dtype: torch.dtype
    result_dtype: torch.dtype
    inner: int = 1
    pitch: int = 0  # from one row of the input to its next, if that is not `columns`
    offset: int = 0  # scores between a whole vector and the input's first

    @property
    def inputs(self) -> int:
        return 2 if self.formula.endswith("backward") else 1

    @property
    def vector(self) -> int:
        """Scores in one load. Side by side, each needs a state of its own, so four is enough."""
        if self.inner > 1:
            return math.gcd(self.inner, 4)
        return VECTOR_BYTES // max(self.dtype.itemsize, self.result_dtype.itemsize)

    @property
    def is_shifted(self) -> bool:
        """Whether the input's vectors and the result's do not line up."""
        return bool(self.pitch and (self.pitch - self.columns) % self.vector or self.offset % self.vector)

    @property
    def is_dense(self) -> bool:
        return not (self.pitch or self.offset)


@dataclass(frozen=True)
class Plan:
    kernel: str  # its name in `row_kernels` or `loss_kernels`
    formula: str
    dtype: str
    result_dtype: str
    vector: int  # scores in one load
    threads: int  # in a block
    lanes: int  # threads that share a row, or a stretch of one
    depth: int  # vectors of each input that each of them holds
    ragged: bool = False  # rows do not begin on a whole vector
    shifted: bool = False  # the input's vectors and the result's do not line up
    inner: bool = False  # rows lie side by side
    across: int = 1  # then: neighbouring threads that take neighbouring vectors
    rereads: bool = False  # the row is longer than its threads can hold
    parked: int = 0  # further stretches of the row that wait in shared memory
    resident: int = 1  # blocks that must fit on one multiprocessor, which caps their registers

    @property
    def inputs(self) -> int:
        return 2 if self.formula.endswith("backward") else 1

    @property
    def padding(self) -> float:
        """What a thread holds past the row's end. It changes no maximum and no sum."""
        return -math.inf if self.inputs == 1 else 0.0

    @property
    def team(self) -> int:
        """The threads that work together: on one row, or on rows that lie side by side."""
        return self.lanes * self.across

    @property
    def side_by_side(self) -> int:
        """The rows that one thread holds scores of."""
        return self.vector if self.inner else 1

    @property
    def rows_per_block(self) -> int:
        return self.threads // self.team

    @property
    def cluster(self) -> int:
        return max(self.team // self.threads, 1)

    @property
    def reach(self) -> int:
        """The vectors that the lanes hold between them."""
        return self.lanes * self.depth

    @property
    def stretch_scores(self) -> int:
        """The same, in scores of one row."""
        return self.reach * self.vector // self.side_by_side

    @property
    def alignment(self) -> int:
        """A row's first vector begins on a multiple of so many scores: on a cache line, if the row is long."""
        is_long = self.lanes >= 128 and self.kernel != "rows_through_shared"
        return self.vector * (LINE_BYTES // VECTOR_BYTES if is_long else 1)

    @property
    def edge_depth(self) -> int:
        edges = (self.alignment - 1) + (self.vector - 1) + (2 * self.vector if self.shifted else 0)
        return ceildiv(edges, self.lanes) if self.ragged else 0

    @property
    def held(self) -> int:
        """The scores of each input that one thread holds."""
        return self.depth * self.vector + self.edge_depth

    @property
    def saved(self) -> int:
        """The numbers in which a team's (m, s) are saved for others to merge: a whole vector, at least."""
        return max(2 * self.across * self.side_by_side, 4)

    @property
    def parks_directly(self) -> bool:
        """An asynchronous copy moves four bytes or more."""
        return self.vector * getattr(torch, self.dtype).itemsize >= 4

    @property
    def in_bulk(self) -> "Plan":
        """For moving all that a block holds as one long row, in full vectors."""
        vector = VECTOR_BYTES // getattr(torch, self.dtype).itemsize
        return replace(self, vector=vector, ragged=True, lanes=self.threads, depth=ceildiv(self.held, vector))

    def __str__(self) -> str:
        blocks = f"{self.cluster} blocks of " if self.cluster > 1 else ""
        share = f", {self.lanes} a row" if self.lanes < self.threads or self.inner else ""
        share += f" and {self.across} across" if self.inner else ""
        parked = f" and {self.parked * self.depth}×{self.vector} parked" if self.parked else ""
        scores = f"{self.depth}×{self.vector} scores each{parked}{', shifted' if self.shifted else ''}"
        return f"{self.kernel}: {blocks}{self.threads} threads{share}, {scores}"


def plan_for(job: Job, kernel: str, vector: int | None = None, **sizes: Any) -> Plan:
    vector = vector or job.vector
    pitch = job.pitch or job.columns
    if kernel == "cross_entropy":  # it writes no row, so it follows the input's vectors
        shifted, ragged = False, any(each % vector for each in (job.columns, pitch, job.offset))
    else:
        shifted = vector > 1 and job.is_shifted
        ragged = shifted or (job.inner == 1 and job.columns % vector != 0)
    dtype, result_dtype = (str(each).removeprefix("torch.") for each in (job.dtype, job.result_dtype))
    return Plan(
        kernel,
        job.formula,
        dtype,
        result_dtype,
        vector,
        ragged=ragged,
        shifted=shifted,
        inner=job.inner > 1,
        **sizes,
    )


def vectors_in_row(job: Job, vector: int | None = None) -> int:
    return job.columns if job.inner > 1 else max(job.columns // (vector or job.vector), 1)


def in_registers(job: Job, lanes: int, across: int = 1, vector: int | None = None) -> Plan:
    depth, threads = ceildiv(vectors_in_row(job, vector), lanes), max(lanes * across, 128)
    return plan_for(
        job, "rows_in_registers", vector, threads=threads, lanes=lanes, depth=depth, across=across
    )


def through_shared(job: Job, lanes: int) -> Plan:
    """With more than 16 lanes a row, a block's rows would not begin on a whole vector."""
    return plan_for(
        job, "rows_through_shared", 1, threads=128, lanes=lanes, depth=ceildiv(job.columns, lanes)
    )


def stretch_depth(job: Job) -> int:
    """The vectors of each input that 64 registers a thread leave room for."""
    return (4 if job.vector >= 4 else 16 // job.vector) // job.inputs


def parking_depth(job: Job) -> int:
    """The vectors of each input that a thread parks: 192 bytes at most. Single scores are faster with fewer."""
    return stretch_depth(job) * (3 if job.vector > 1 else 1)


def capacity(job: Job, threads: int) -> int:
    """The vectors that a block holds, in registers and parked."""
    return threads * (stretch_depth(job) + parking_depth(job))


def across_cluster(job: Job, threads: int, blocks: int, across: int = 1) -> Plan:
    """Each multiprocessor gets 1,024 threads. They hold the row in the stretches that leave least room unused."""
    each, deepest = ceildiv(vectors_in_row(job) * across, threads * blocks), stretch_depth(job)
    room = parking_depth(job)
    depths = range(deepest, max(deepest * 3 // 4 - 1, 1), -1)
    fitting = [depth for depth in depths if (ceildiv(each, depth) - 1) * depth <= room]
    depth = min(fitting, key=lambda depth: ceildiv(each, depth) * depth, default=deepest)
    return plan_for(
        job,
        "row_across_cluster",
        threads=threads,
        lanes=threads * blocks // across,
        across=across,
        depth=depth,
        parked=ceildiv(each, depth) - 1 if fitting else room // depth,
        rereads=not fitting,
        resident=1024 // threads,
    )


def in_stretches(
    job: Job, kernel: str, lanes: int, depth: int, vector: int | None = None, **sizes: int
) -> Plan:
    """For the kernels that take a row of any length a stretch at a time."""
    threads = max(lanes * sizes.get("across", 1), 128)
    return plan_for(job, kernel, vector, threads=threads, lanes=lanes, depth=depth, **sizes)
