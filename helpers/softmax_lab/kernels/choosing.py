"""The rule that picks a plan. Its limits were found by timing, with scripts/tune_softmax.py.

A row reduction runs at the speed of a copy when each multiprocessor has about 200 KB on its way at once, in
several blocks, so that one loads while another adds up or stores.
"""

from dataclasses import replace

from ..device import Card
from ..simulator.warps import WARP
from .plans import (
    LINE_BYTES,
    MOST_SIDE_BY_SIDE,
    Job,
    Plan,
    across_cluster,
    capacity,
    ceildiv,
    in_registers,
    in_stretches,
    plan_for,
    power_of_two,
    stretch_depth,
    through_shared,
    vectors_in_row,
)

SMALL_ROWS, SMALL_COLUMNS = 8192, 512
FEW_ROWS = 64  # too few to keep a card busy with one block each
_MOST_BLOCKS = 16  # in a cluster
_MOST_GROUPS = 8  # Hopper's multiprocessors come in groups, and a cluster must fit in one
_LONGEST_FOR_A_CLUSTER = 2**20  # vectors
_LOSS_THREADS = 2**18  # about what a card holds; more threads to a row only merge more


def choose(job: Job, card: Card) -> Plan:
    if job.inner > 1:
        return _side_by_side(job, card)
    if job.rows <= SMALL_ROWS and job.columns <= SMALL_COLUMNS:
        # The launch is most of the time, so one kernel serves all these widths, as a decoder meets them in turn.
        return plan_for(job, "rows_in_registers", 1, threads=128, lanes=32, depth=SMALL_COLUMNS // 32)
    if job.columns * job.dtype.itemsize < LINE_BYTES and (job.columns % job.vector or not job.is_dense):
        if job.is_dense and job.dtype == job.result_dtype:
            return through_shared(job, lanes=ceildiv(job.columns, 32))
        return in_registers(job, power_of_two(job.columns // 8), vector=1)
    if vectors_in_row(job) <= _most_in_registers(job, card):
        return _in_one_block(job)
    return _wide(job, card, across=1)


def _most_in_registers(job: Job, card: Card) -> int:
    """In vectors. Where there are clusters, shared memory takes over sooner."""
    if job.is_shifted:
        return (128 if _has_clusters(card) else 512) * _most_in_thread(job)
    if job.inputs == 2:
        return 2048 if _has_clusters(card) else 4096
    if job.dtype.itemsize == 2:
        return 2048 if _has_clusters(card) else 512 * 13
    return 512 * 16


def _in_one_block(job: Job) -> Plan:
    if job.rows <= SMALL_ROWS and job.columns <= 8 * SMALL_COLUMNS:  # again, fewer kernels to compile
        plan = in_registers(job, _lanes_in_block(job, 8 if job.vector == 4 and job.inputs == 1 else 4))
        return replace(plan, depth=power_of_two(plan.depth))
    plan = in_registers(job, _lanes_in_block(job, _most_in_thread(job)))
    # Left alone, nvcc spends a few registers too many for two such blocks to share a multiprocessor.
    is_tight = (
        plan.lanes == 512 and plan.vector == 8 and plan.depth <= 6 and job.inputs == 1 and not plan.shifted
    )
    return replace(plan, resident=2) if is_tight else plan


def _most_in_thread(job: Job) -> int:
    """In vectors. With fewer, merging and a row's edges are too large a part of a thread's work."""
    if job.inputs == 2:
        return 4
    return 7 if job.is_shifted else 6 if job.vector == 8 else 8


def _lanes_in_block(job: Job, depth: int) -> int:
    """A narrow row takes up to 8 lanes, so that each load fills a cache line; or 4, if 16-bit scores are that few."""
    vectors = vectors_in_row(job)
    if vectors > 512 and depth == 8:
        return 256 if vectors <= 3072 else 512
    fewest = min(power_of_two(vectors), 4 if job.vector == 8 and vectors <= 12 and not job.is_shifted else 8)
    return min(max(power_of_two(ceildiv(vectors, depth)), fewest), 512)


def _side_by_side(job: Job, card: Card) -> Plan:
    """Neighbours fill a cache line. Merging costs a thread as much for each of its rows, so it takes many scores."""
    size = job.dtype.itemsize
    line = _across(job, LINE_BYTES // (job.vector * size))
    # 16-bit scores are twice the merging for each byte. Where rows begin on a line, half of one is then faster.
    across = 8 if job.inner * size % LINE_BYTES == 0 else line
    lanes = power_of_two(ceildiv(job.columns, (16 if job.vector > 1 else 24) // job.inputs))
    if lanes * across <= (128 if (job.vector, size) == (4, 2) and _has_clusters(card) else 256):
        plan = in_registers(job, lanes, across)
        return replace(plan, resident=1024 // plan.threads) if job.vector == 2 else plan
    wider = _across(job, 2 * across)
    if size == 4 and job.columns * wider <= capacity(job, 256) * _MOST_BLOCKS:
        return _wide(job, card, wider)
    if job.columns * across <= capacity(job, 512) * _MOST_BLOCKS:
        return _wide(job, card, across)
    return _in_two_launches(job, line)


def _across(job: Job, wanted: int) -> int:
    """The neighbours in a team: half as many, if that leaves fewer idle at the end of the inner dimension."""
    vectors = job.inner // job.vector
    across = min(wanted, power_of_two(vectors), WARP, MOST_SIDE_BY_SIDE // job.vector)
    idle, idle_of_half = -vectors % across, -vectors % max(across // 2, 1)
    return across // 2 if idle > vectors / 2 and idle_of_half < idle else across


def _has_clusters(card: Card) -> bool:
    return card.capability[0] == 9 and card.multiprocessors >= _MOST_GROUPS


def _in_two_launches(job: Job, across: int) -> Plan:
    return in_stretches(job, "row_in_two_launches", 256 // across, 2 * stretch_depth(job), across=across)


def _wide(job: Job, card: Card, across: int) -> Plan:
    vectors = vectors_in_row(job) * across
    if not _has_clusters(card) or vectors > _LONGEST_FOR_A_CLUSTER:
        return _in_two_launches(job, across)
    teams = job.rows * ceildiv(job.inner, across * job.vector)
    threads, blocks = _cluster_for(job, vectors, few_rows=teams < FEW_ROWS)
    fitting = card.multiprocessors // _MOST_GROUPS * (1024 // threads)
    return across_cluster(job, threads, min(blocks, fitting), across)


def _cluster_for(job: Job, vectors: int, few_rows: bool) -> tuple[int, int]:
    """Threads and blocks. Small blocks overlap best, since a multiprocessor holds four of them."""
    needed = {threads: ceildiv(vectors, capacity(job, threads)) for threads in (256, 512)}
    if few_rows and needed[512] <= _MOST_BLOCKS:
        return 256 if vectors <= 256 * _MOST_BLOCKS * stretch_depth(job) else 512, _MOST_BLOCKS
    if vectors <= capacity(job, 128):
        return 128, 1
    threads = next((each for each in (256, 512) if needed[each] <= _MOST_BLOCKS), None)
    return (threads, needed[threads]) if threads else (1024, _MOST_BLOCKS)


def choose_for_loss(job: Job, kernel: str) -> Plan:
    """In the forward pass one block takes a whole row, so a few long rows get large blocks."""
    vector = 1 if job.columns < 4 * job.vector else job.vector
    vectors = job.columns // vector
    lanes = min(power_of_two(ceildiv(vectors, 4)), 128)
    if kernel == "cross_entropy":
        lanes = max(lanes, min(power_of_two(min(_LOSS_THREADS // job.rows, vectors // 16)), 1024))
    return in_stretches(job, kernel, lanes, 4, vector)
