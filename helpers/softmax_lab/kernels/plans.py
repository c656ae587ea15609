"""Which kernel, and which sizes, for a shape on a card."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import torch

from ..device import Card

WARP = 32
VECTOR_BYTES = 16  # the widest load that a thread can make
_LINE_BYTES = 128  # of the cache


class Cluster(NamedTuple):
    threads: int
    blocks: int
    depth: int
    parked: int
    resident: int

    def depth_for(self, vectors: int) -> int:
        """The depth at which it would hold so long a row."""
        return ceildiv(vectors, self.threads * self.blocks * (1 + self.parked))


# By scores in a vector; found by timing on an H100. The first that holds the row is taken.
_CLUSTERS = {
    4: [
        Cluster(128, 8, depth=16, parked=0, resident=4),
        Cluster(128, 16, depth=16, parked=0, resident=4),
        Cluster(256, 8, depth=16, parked=1, resident=2),
        Cluster(256, 16, depth=16, parked=1, resident=2),
        Cluster(256, 16, depth=13, parked=2, resident=2),
        Cluster(512, 16, depth=16, parked=1, resident=1),
    ],
    # A 16-bit score costs as much arithmetic for half the bytes, so idle threads show: these steps are finer.
    8: [
        Cluster(256, 4, depth=4, parked=1, resident=4),
        Cluster(256, 4, depth=4, parked=2, resident=4),
        Cluster(128, 8, depth=4, parked=3, resident=8),
        Cluster(256, 8, depth=4, parked=2, resident=4),
        Cluster(256, 8, depth=4, parked=3, resident=4),
        *(Cluster(512, blocks, depth=4, parked=3, resident=2) for blocks in (5, 6, 8, 9, 10, 12, 16)),
    ],
}
_MOST_GROUPS = 8  # Hopper's multiprocessors come in groups, and a cluster must fit in one


@dataclass(frozen=True)
class Plan:
    kernel: str  # its name in `forward`
    dtype: str
    vector: int  # scores in one load
    ragged: bool  # rows do not begin on a whole vector
    threads: int  # in a block
    lanes: int  # threads that share a row, or a stretch of one
    depth: int  # vectors that each holds
    rereads: bool = False  # the row is longer than they can hold
    parked: int = 0  # further stretches of the row that wait in shared memory
    resident: int = 1  # blocks that must fit on one multiprocessor, which caps their registers

    @property
    def cluster(self) -> int:
        return max(self.lanes // self.threads, 1)

    @property
    def reach(self) -> int:
        """The vectors that the lanes hold between them."""
        return self.lanes * self.depth

    @property
    def edge_depth(self) -> int:
        return ceildiv(2 * (self.vector - 1), self.lanes) if self.ragged else 0

    @property
    def held(self) -> int:
        """The scores that one thread holds."""
        return self.depth * self.vector + self.edge_depth

    @property
    def in_bulk(self) -> "Plan":
        """For moving all that a block holds as one long row, in full vectors."""
        vector = VECTOR_BYTES // getattr(torch, self.dtype).itemsize
        return replace(self, vector=vector, ragged=True, lanes=self.threads, depth=ceildiv(self.held, vector))

    def partials_per_row(self, columns: int) -> int:
        if self.kernel == "row_in_two_launches":
            return max(ceildiv(columns // self.vector, self.reach), 1)
        return self.cluster if self.kernel == "row_across_cluster" else 0

    def __str__(self) -> str:
        blocks = f"{self.cluster} blocks of " if self.cluster > 1 else ""
        share = f", {self.lanes} a row" if self.lanes < self.threads else ""
        parked = f" and {self.parked * self.depth}×{self.vector} parked" if self.parked else ""
        scores = f"{self.depth}×{self.vector} scores each{parked}"
        return f"{self.kernel}: {blocks}{self.threads} threads{share}, {scores}"


def ceildiv(a: int, b: int) -> int:
    return -(-a // b)


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


def vector_length(columns: int, dtype: torch.dtype) -> int:
    """Scores in one load. A very short row of odd width may hold no whole vector, so it moves score by score."""
    vector = VECTOR_BYTES // dtype.itemsize
    return 1 if columns < 2 * vector and columns % vector else vector


@lru_cache(maxsize=4096)
def choose(rows: int, columns: int, dtype: torch.dtype, card: Card) -> Plan:
    """`rows` plays no part, so a new row count never needs a new kernel."""
    vector = VECTOR_BYTES // dtype.itemsize
    vectors = columns // vector

    if columns % vector and columns * dtype.itemsize < _LINE_BYTES:
        return through_shared(columns, dtype, lanes=ceildiv(columns, 32))
    if vectors <= 512 * (16 if vector == 4 else 13):  # what 512 threads' registers hold, as fp32
        plan = in_registers(columns, dtype, _lanes_in_block(vectors, vector))
        # Left alone, nvcc spends a few registers too many for two such blocks to share a multiprocessor.
        return replace(plan, resident=2) if plan.lanes == 512 and vector == 8 and plan.depth <= 6 else plan
    clusters = _clusters(vector, card)
    if not clusters or vectors > 2**20:
        return _in_vectors("row_in_two_launches", columns, dtype)(threads=256, lanes=256, depth=8)
    roomy = (each for each in clusters if each.depth_for(vectors) <= each.depth)
    return across_cluster(columns, dtype, next(roomy, clusters[-1]))


def through_shared(columns: int, dtype: torch.dtype, lanes: int) -> Plan:
    """With more than 16 lanes a row, a block's rows would not begin on a whole vector."""
    name, depth = str(dtype).removeprefix("torch."), ceildiv(columns, lanes)
    return Plan("rows_through_shared", name, vector=1, ragged=False, threads=128, lanes=lanes, depth=depth)


def in_registers(columns: int, dtype: torch.dtype, lanes: int) -> Plan:
    depth = ceildiv(whole_vectors(columns, dtype), lanes)
    return _in_vectors("rows_in_registers", columns, dtype)(threads=max(lanes, 128), lanes=lanes, depth=depth)


def across_cluster(columns: int, dtype: torch.dtype, cluster: Cluster) -> Plan:
    needed = cluster.depth_for(whole_vectors(columns, dtype))
    return _in_vectors("row_across_cluster", columns, dtype)(
        threads=cluster.threads,
        lanes=cluster.threads * cluster.blocks,
        depth=min(cluster.depth, needed),
        parked=cluster.parked,
        rereads=needed > cluster.depth,
        resident=cluster.resident,
    )


def whole_vectors(columns: int, dtype: torch.dtype) -> int:
    return columns * dtype.itemsize // VECTOR_BYTES


def _in_vectors(kernel: str, columns: int, dtype: torch.dtype) -> partial[Plan]:
    vector = VECTOR_BYTES // dtype.itemsize
    return partial(Plan, kernel, str(dtype).removeprefix("torch."), vector, ragged=columns % vector != 0)


def _clusters(vector: int, card: Card) -> list[Cluster]:
    """Those that the card can start. Its largest group has at least an even share of the multiprocessors."""
    if card.capability[0] != 9:
        return []
    group = card.multiprocessors // _MOST_GROUPS
    return [each for each in _CLUSTERS[vector] if each.blocks <= group * each.resident]


def _lanes_in_block(vectors: int, vector: int) -> int:
    """About 32 scores a thread; but a narrow row takes up to 8 lanes, so that each load fills a whole cache line."""
    if vectors > 512:  # limits found by timing
        return 256 if vectors * vector <= 12288 else 512
    usual = _power_of_two(ceildiv(vectors * vector, 32))
    return max(usual, min(_power_of_two(vectors), 8))
