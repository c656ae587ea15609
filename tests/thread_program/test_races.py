"""Missing barriers are found in the generated program, and a kernel that has its barriers is not blamed."""

import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import run, simulate
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.errors import InvalidLaunch
from softmax_lab.execution.generated_code import simulate_with_barriers


def races(kernel, *args):
    simulation = simulate_with_barriers(bridge.trace(kernel, *args), args)
    return [each for each in simulation.hazards if each.kind == "data_race" and each.makes_result_arbitrary]


@tilelang.jit
def shares_through_global(A, barrier):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B, S = T.empty((N, M), T.float32), T.empty((N,), T.float32)
    with T.Kernel(1, threads=128):
        tile, s = T.alloc_fragment((N, M), T.float32), T.alloc_fragment((N,), T.float32)
        T.copy(A, tile)
        T.reduce_sum(tile, s, dim=1)
        for i in T.Parallel(N):
            S[i] = s[i]
        if barrier == "block":
            T.sync_threads()
        elif barrier == "warp":
            T.sync_warp()
        elif barrier == "a reduction's":
            T.reduce_max(tile, s, dim=1)
        for i, j in T.Parallel(N, M):
            B[i, j] = tile[i, j] / S[i]
    return B, S


@pytest.mark.parametrize(
    ("barrier", "races_expected"), [("none", 1), ("warp", 1), ("block", 0), ("a reduction's", 0)]
)
def test_global_scratch_needs_a_barrier_of_the_block(barrier, races_expected):
    assert len(races(shares_through_global, torch.rand(1, 1024), barrier)) == races_expected


def test_simulate_and_run_name_both_lines(capsys):
    (hazard,) = simulate(shares_through_global, torch.rand(1, 1024), "none").hazards
    assert "tile[i, j] / S[i]" in hazard.line.text and "thread 0 writes S[0]" in str(hazard)
    if not torch.cuda.is_available():
        run(shares_through_global, torch.rand(1, 1024), "none")
        assert "no barrier" in capsys.readouterr().out


@tilelang.jit
def scan(A, in_two_steps):
    A: T.Tensor((256,), T.float32)
    B = T.empty((256,), T.float32)
    with T.Kernel(1, threads=256):
        t = T.get_thread_binding()
        s, left = T.alloc_shared((256,), T.float32), T.alloc_var(T.float32)
        s[t] = A[t]
        for d in T.serial(8):
            if in_two_steps:
                left = T.if_then_else(t >= (1 << d), s[t - (1 << d)], 0.0)
                s[t] += left
            elif t >= (1 << d):
                s[t] += s[t - (1 << d)]
        B[t] = s[t]
    return B


def test_no_barrier_comes_inside_a_statement_but_one_comes_between_two():
    assert races(scan, torch.rand(256), False)
    assert not races(scan, torch.rand(256), True)


@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def tree_sum(A, threads, barrier):
    A: T.Tensor((threads,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=threads):
        t = T.get_thread_binding()
        s, half = T.alloc_shared((threads,), T.float32), T.alloc_var(T.int32, init=threads // 2)
        s[t] = A[t]
        while half > 0:
            if barrier == "block":
                T.sync_threads()
            elif barrier == "warp":
                T.sync_warp()
            if t < half:
                s[t] += s[t + half]
            half = half // 2
        if t == 0:
            B[0] = s[0]
    return B


@pytest.mark.parametrize(
    ("threads", "barrier", "safe"),
    [(128, "block", True), (128, "warp", False), (32, "warp", True), (128, "none", False)],
)
def test_a_warps_barrier_serves_one_warp(threads, barrier, safe):
    assert (not races(tree_sum, torch.rand(threads), threads, barrier)) == safe


@tilelang.jit
def less_one_at_target(A, TARGET, barrier):
    N, M = T.dynamic("N, M")
    A: T.Tensor((N, M), T.float32)
    TARGET: T.Tensor((N,), T.int32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        for j in T.Parallel(256):
            B[row, j] = A[row, j]
        if barrier:
            T.sync_threads()
        if T.get_thread_binding() == 0:
            B[row, TARGET[row]] -= 1
    return B


def test_an_address_may_come_from_an_integer_input():
    args = torch.rand(2, 256), torch.tensor([0, 201], dtype=torch.int32)
    assert "B[1, 201]" in str(races(less_one_at_target, *args, False)[0])
    assert not races(less_one_at_target, *args, True)


@tilelang.jit
def one_value_from_every_thread(A, turns):
    A: T.Tensor((4,), T.float32)
    B, S = T.empty((4, 128), T.float32), T.empty((1,), T.float32)
    with T.Kernel(1, threads=128):
        for k in T.serial(turns):
            S[0] = A[k]
            for j in T.Parallel(128):
                B[k, j] = S[0]
    return B, S


def test_threads_may_read_back_a_value_that_each_stored_unless_another_follows():
    assert not races(one_value_from_every_thread, torch.rand(4), 1)
    assert races(one_value_from_every_thread, torch.rand(4), 4)


@tilelang.jit
def cleared_then_added_to(A, barrier):
    A: T.Tensor((128,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=128):
        t = T.get_thread_binding()
        if t == 0:
            B[0] = 0.0
        if barrier:
            T.sync_threads()
        T.atomic_add(B[0], A[t])
    return B


def test_atomics_need_no_order_among_themselves_but_do_after_a_store():
    assert races(cleared_then_added_to, torch.rand(128), False)
    assert not races(cleared_then_added_to, torch.rand(128), True)


@tilelang.jit
def rows_moved_up(A, by):
    A: T.Tensor((9, 128), T.float32)
    with T.Kernel(8, threads=128) as row:
        tile = T.alloc_fragment((128,), T.float32)
        T.copy(A[row + by, :], tile)
        T.sync_threads()
        T.copy(tile, A[row, :])


def test_a_block_may_not_replace_what_another_reads():
    assert "Blocks run in no order" in str(races(rows_moved_up, torch.rand(9, 128), 1)[0])
    assert not races(rows_moved_up, torch.rand(9, 128), 0)


@tilelang.jit
def doubled_through_a_pipeline(A, from_scratch):
    A: T.Tensor((8, 512), T.float32)
    B, S = T.empty((8, 512), T.float32), T.empty((8, 512), T.float32)
    with T.Kernel(1, threads=128):
        staged = T.alloc_shared((8, 64), T.float32)
        for i, j in T.Parallel(8, 512):
            S[i, j] = A[i, j]
        for k in T.Pipelined(8, num_stages=2):
            T.copy((S if from_scratch else A)[0, k * 64], staged)
            for i, j in T.Parallel(8, 64):
                B[i, k * 64 + j] = staged[i, j] * 2
    return B, S


def test_a_pipeline_fetches_before_the_stores_above_it_are_done():
    assert races(doubled_through_a_pipeline, torch.rand(8, 512), True)
    assert not races(doubled_through_a_pipeline, torch.rand(8, 512), False)


@tilelang.jit
def through_shared(A):
    M = T.const("M")
    A: T.Tensor((M,), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(1, threads=128):
        row = T.alloc_shared((M,), T.float32)
        T.copy(A, row)
        T.copy(row, B)
    return B


def test_the_simulator_refuses_more_shared_memory_than_any_card_has():
    fits = torch.rand(227 * 256)
    assert torch.equal(simulate(through_shared, fits).result, fits)
    with pytest.raises(InvalidLaunch, match="no card gives more than 232,448"):
        simulate(through_shared, torch.rand(228 * 256))


@tilelang.jit
def halving(A, barrier_under_the_if):
    A: T.Tensor((128,), T.float32)
    with T.Kernel(1, threads=128):
        t = T.get_thread_binding()
        for level in T.serial(7):
            if t < (64 >> level):
                A[t] += A[t + (64 >> level)]
                if barrier_under_the_if:
                    T.sync_threads()
            T.sync_threads()


def test_every_thread_must_get_to_a_barrier():
    assert "of a block's 128 threads get to the barrier" in str(races(halving, torch.rand(128), True)[0])
    assert not races(halving, torch.rand(128), False)


@tilelang.jit
def one_buffer_for_all_turns(A):
    A: T.Tensor((4, 128), T.float32)
    B, S = T.empty((4, 128), T.float32), T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        t = T.get_thread_binding()
        for k in T.serial(4):
            S[t] = A[k, t]
            T.sync_threads()
            B[k, t] = S[127 - t]
    return B, S


def test_a_race_with_the_next_turn_is_told_in_its_order():
    (race,) = races(one_buffer_for_all_turns, torch.rand(4, 128))
    assert (
        "reads S[" in str(race) and "in a later turn of the loop" in str(race) and "S[t] =" in race.line.text
    )
