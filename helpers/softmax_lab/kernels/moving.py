# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""How one thread finds its share of a row, and moves it between memory and registers.

A tensor is one long line of 16-byte vectors. `lanes` threads share a row, and lane number `lane` holds vectors
lane, lane + lanes, lane + 2 * lanes, ... so that neighbours read neighbouring memory. A row of odd width begins and
ends inside a vector; those few scores are its edges, and are moved one at a time.

Along an inner dimension, a vector holds one score from each of several rows that lie side by side. Then
`plan.across` neighbours take neighbouring vectors, and a row's next vector is a `step` further on.
"""

from dataclasses import dataclass, replace
from typing import Any

import tilelang.language as T

from .plans import Plan


@dataclass(frozen=True)
class Layout:
    """The tensors' sizes, which are given at run time, so that one kernel serves many shapes."""

    N: Any  # rows; along an inner dimension, the groups of rows that lie side by side
    M: Any  # scores in a row
    inner: Any = 1  # from one score of a row to its next
    pitch: Any = None  # from one row of the input to its next; None if the input lies as the result does
    offset: Any = 0  # of the input's first score


@dataclass(frozen=True)
class Row:
    """Where a row lies in the flat result."""

    start: Any  # in scores
    first: Any  # its first whole vector
    vectors: Any  # how many whole vectors it has
    head: Any = 0  # scores before the first of them
    edges: Any = 0  # scores outside them, at both ends
    step: Any = 1  # from one of its vectors to the next
    skew: Any = 0  # how many scores further on it lies in the input


def locate(row: Any, thread: Any, layout: Layout, plan: Plan) -> Row:
    """A row past the last is empty."""
    if plan.inner:
        return _side_by_side(row, thread, layout, plan)
    start = T.cast(row, T.int64) * layout.M
    skew = 0 if layout.pitch is None else T.cast(row, T.int64) * layout.pitch + layout.offset - start
    return span(start, T.if_then_else(row < layout.N, layout.M, 0), skew, plan)


@T.macro
def span(position: Any, length: Any, further: Any, plan: Plan) -> Row:
    """These are variables because TileLang copies a formula into its every use."""
    V = plan.vector
    spare = V if plan.shifted else 0  # a shifted load reads a little more on both sides
    start = T.alloc_var(T.int64, init=position)
    skew = 0 if isinstance(further, int) else T.alloc_var(T.int64, init=further)
    width = T.alloc_var(T.int32, init=length)
    head = T.alloc_var(
        T.int32, init=T.cast((-start - spare) % plan.alignment, T.int32) + spare if plan.ragged else 0
    )
    first = T.alloc_var(T.int64, init=(start + head) // V)
    vectors = T.alloc_var(T.int32, init=T.max(width - head - spare, 0) // V)
    return Row(start, first, vectors, head, width - vectors * V, skew=skew)


@T.macro
def _side_by_side(group: Any, thread: Any, layout: Layout, plan: Plan) -> Row:
    step = T.alloc_var(T.int32, init=layout.inner // plan.vector)
    groups = T.alloc_var(T.int32, init=T.ceildiv(step, plan.across))  # in one matrix
    column = T.alloc_var(T.int32, init=group % groups * plan.across + thread % plan.across)
    first = T.alloc_var(T.int64, init=T.cast(group // groups, T.int64) * layout.M * step + column)
    vectors = T.alloc_var(T.int32, init=T.if_then_else(group < layout.N and column < step, layout.M, 0))
    return Row(first * plan.vector, first, vectors, step=T.cast(step, T.int64))


def stretch(whole: Row, k: Any, plan: Plan) -> Row:
    """Stretch number k of a row, as long as the lanes can hold at once. The edges go with stretch 0."""
    skipped = k * plan.reach
    edges = T.if_then_else(k == 0, whole.edges, 0)
    return replace(
        whole, first=whole.first + skipped * whole.step, vectors=whole.vectors - skipped, edges=edges
    )


def edge_position(at: Row, edge: Any, plan: Plan) -> Any:
    return at.start + (edge + T.if_then_else(edge < at.head, 0, at.vectors * plan.vector))


def registers(plan: Plan) -> list[Any]:
    """Room for a thread's share of each input."""
    return [T.alloc_local((plan.held,), plan.dtype) for _ in range(plan.inputs)]


def load(held: list[Any], inputs: list[Any], at: Row, lane: Any, plan: Plan) -> None:
    for scores, A in zip(held, inputs, strict=True):
        if plan.shifted:
            _load_shifted(scores, A, at, lane, plan)
        else:
            _load_vectors(scores, A, at, lane, plan)
            _load_edges(scores, A, at, lane, plan)


@T.macro
def _load_vectors(scores: Any, A: Any, at: Row, lane: Any, plan: Plan) -> None:
    V = plan.vector
    own = T.alloc_var(T.int64, init=at.first + at.skew // V + lane * at.step)
    for k in T.unroll(plan.depth):
        if k * plan.lanes + lane < at.vectors:
            for e in T.vectorized(V):
                scores[k * V + e] = A[(own + k * plan.lanes * at.step) * V + e]
        else:
            for e in T.vectorized(V):
                scores[k * V + e] = T.cast(plan.padding, plan.dtype)


@T.macro
def _load_shifted(scores: Any, A: Any, at: Row, lane: Any, plan: Plan) -> None:
    """Each vector of the result lies across two of the input. Load both: the cache makes the second one cheap."""
    V = plan.vector
    left = T.alloc_local((plan.depth * V,), plan.dtype)
    right = T.alloc_local((plan.depth * V,), plan.dtype)
    _load_vectors(left, A, at, lane, plan)
    _load_vectors(right, A, replace(at, first=at.first + 1), lane, plan)
    _load_edges(scores, A, at, lane, plan)  # before the splicing, which waits for memory
    for k in T.unroll(plan.depth):
        splice(left, right, k, at, plan)
        for e in T.vectorized(V):
            scores[k * V + e] = left[k * V + e]


def _words(scores: Any) -> Any:
    return T.Tensor((scores.shape[0] * scores.dtype.bits // 32,), T.uint32, scores.data, scope="local")


@T.macro
def splice(left: Any, right: Any, k: Any, at: Row, plan: Plan) -> None:
    """Vector k of `left` becomes the one that lies across it and that of `right`.

    Registers have no run-time index, so the shift is made in steps of 8, 4 and 2 bytes.
    """
    size = left.dtype.bits // 8
    shift, W = T.cast(at.skew % plan.vector, T.int32) * size, plan.vector * size // 4  # in bytes; in words
    left_words, right_words, words = _words(left), _words(right), T.alloc_local((2 * W,), T.uint32)
    for i in T.unroll(W):
        words[i] = left_words[W * k + i]
        words[i + W] = right_words[W * k + i]
    if W == 4:
        for i in T.unroll(W + 2):
            words[i] = T.Select(shift & 8 != 0, words[i + 2], words[i])
    for i in T.unroll(W + 1):
        words[i] = T.Select(shift & 4 != 0, words[i + 1], words[i])
    for i in T.unroll(W):
        pair = T.cast(words[i + 1], T.uint64) << 32 | T.cast(words[i], T.uint64)
        left_words[W * k + i] = T.cast(pair >> T.cast((shift & 2) * 8, T.uint64), T.uint32)


@T.macro
def _load_edges(scores: Any, A: Any, at: Row, lane: Any, plan: Plan) -> None:
    for k in T.unroll(plan.edge_depth):
        edge = k * plan.lanes + lane
        scores[plan.depth * plan.vector + k] = T.cast(plan.padding, plan.dtype)
        if edge < at.edges:
            scores[plan.depth * plan.vector + k] = A[edge_position(at, edge, plan) + at.skew]


@T.macro
def store(B: Any, value: Any, at: Row, lane: Any, plan: Plan) -> None:
    """The mirror of `load`. `value(i)` is the result for this thread's score number i."""
    V = plan.vector
    rounded = T.alloc_local((V,), B.dtype)
    # Given this sum as a formula, nvcc 13 splits each thread's first vector into four narrow stores.
    own = T.alloc_var(T.int64, init=at.first + lane * at.step)
    for k in T.unroll(plan.depth):
        for e in T.unroll(V):
            rounded[e] = value(k * V + e)
        if k * plan.lanes + lane < at.vectors:
            for e in T.vectorized(V):
                B[(own + k * plan.lanes * at.step) * V + e] = rounded[e]
    for k in T.unroll(plan.edge_depth):
        edge = k * plan.lanes + lane
        if edge < at.edges:
            B[edge_position(at, edge, plan)] = value(plan.depth * V + k)


@T.macro
def move(target: Any, to: Any, source: Any, start: Any, count: Any, thread: Any, plan: Plan) -> None:
    """target[to : to + count] = source[start : start + count], where both begin on a whole vector."""
    V = plan.vector
    moving = T.alloc_local((plan.held,), source.dtype)
    load([moving], [source], Row(start, start // V, count // V, edges=count % V), thread, plan)
    store(target, lambda i: moving[i], Row(to, to // V, count // V, edges=count % V), thread, plan)


def shared_memory(size: int, plan: Plan) -> list[Any]:
    return [T.alloc_shared((size,), plan.dtype) for _ in range(plan.inputs)]
