# mypy: ignore-errors
# (TileLang reads annotations as declarations, which a type checker cannot follow.)
"""The softmax's gradient: y * (g - d), where d is the row's sum of y * g. N and M are run-time sizes."""

import tilelang
import tilelang.language as T

from .forward import OPTIONS, flat, stretch
from .pieces import load, locate, merge_in_block, store
from .plans import Plan


@tilelang.jit(pass_configs=OPTIONS)
def gradient_in_registers(Y, G, plan: Plan):
    """A row fits in one block, or several rows do: each input is read once."""
    N, M = T.dynamic("N, M")
    Y: T.Tensor((N, M), plan.dtype)
    G: T.Tensor((N, M), plan.dtype)
    GRADIENT = T.empty((N, M), plan.dtype)
    rows_per_block = plan.threads // plan.lanes
    with T.Kernel(T.ceildiv(N, rows_per_block), threads=plan.threads) as block:
        y = T.alloc_local((plan.held,), plan.dtype)
        g = T.alloc_local((plan.held,), plan.dtype)
        total = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        lane = thread % plan.lanes
        at = locate(block * rows_per_block + thread // plan.lanes, N, M, plan)

        load(y, flat(Y), at, lane, plan)
        load(g, flat(G), at, lane, plan)
        add_products(total, y, g, plan)
        merge_in_block(total, thread, plan)
        store(flat(GRADIENT), gradient(y, g, total[1]), at, lane, plan)
    return GRADIENT


@tilelang.jit(pass_configs=OPTIONS)
def gradient_in_two_launches(Y, G, partials, plan: Plan):
    """Any width: a block for each stretch of a row, and each input is read twice."""
    N, M, P = T.dynamic("N, M, P")
    Y: T.Tensor((N, M), plan.dtype)
    G: T.Tensor((N, M), plan.dtype)
    partials: T.Tensor((P,), T.float32)
    GRADIENT = T.empty((N, M), plan.dtype)
    with T.Kernel(P, threads=plan.threads) as block:
        y = T.alloc_local((plan.held,), plan.dtype)
        g = T.alloc_local((plan.held,), plan.dtype)
        total = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        part = T.alloc_var(T.int32, init=block % (P // N))
        at = stretch(locate(block // (P // N), N, M, plan), part, plan)

        load(y, flat(Y), at, thread, plan)
        load(g, flat(G), at, thread, plan)
        add_products(total, y, g, plan)
        merge_in_block(total, thread, plan)
        if thread == 0:
            partials[block] = total[1]

    with T.Kernel(P, threads=plan.threads) as block:
        y = T.alloc_local((plan.held,), plan.dtype)
        g = T.alloc_local((plan.held,), plan.dtype)
        total = T.alloc_local((2,), T.float32)
        thread = T.get_thread_binding()
        parts = T.alloc_var(T.int32, init=P // N)
        row = T.alloc_var(T.int32, init=(P - 1 - block) // parts)  # backwards, for the cache
        part = T.alloc_var(T.int32, init=(P - 1 - block) % parts)
        at = stretch(locate(row, N, M, plan), part, plan)

        load(y, flat(Y), at, thread, plan)
        load(g, flat(G), at, thread, plan)
        start_sum(total)
        for k in T.Serial(T.ceildiv(parts, plan.threads)):
            if k * plan.threads + thread < parts:
                total[1] += partials[row * parts + k * plan.threads + thread]
        merge_in_block(total, thread, plan)
        store(flat(GRADIENT), gradient(y, g, total[1]), at, thread, plan)
    return GRADIENT


@T.macro
def start_sum(total):
    """`total` is a pair (m, s) whose m is 0 in every thread, so that merging pairs only adds their sums."""
    total[0] = 0
    total[1] = 0


@T.macro
def add_products(total, y, g, plan: Plan):
    start_sum(total)
    for i in T.unroll(plan.held):
        weight = T.cast(y[i], T.float32)
        # `load` pads with -inf, and no weight is negative.
        total[1] += T.if_then_else(weight < 0, 0.0, weight * T.cast(g[i], T.float32))


def gradient(y, g, d):
    return lambda i: T.cast(y[i], T.float32) * (T.cast(g[i], T.float32) - d)
