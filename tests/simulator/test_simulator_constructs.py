"""The constructs of real kernels: their values, and the hazards that are followed through them."""

import pytest
import tilelang
import tilelang.language as T
import torch

from corpus.constructs import CONSTRUCTS
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.execution.generated_code import launchable, missing_barriers, simulate_with_barriers
from softmax_lab.execution.launching import simulate_traced
from softmax_lab.execution.watching import record_block, survey
from softmax_lab.simulator import printing
from softmax_lab.simulator.barriers import Deadlock
from softmax_lab.simulator.program import SimulationError, Unsupported
from softmax_lab.simulator.undefined import cautions


def simulate(kernel, *args):
    return simulate_traced(bridge.trace(kernel, *args), args)


def variant(name, which):
    construct = CONSTRUCTS[name]
    return simulate(construct.kernel, *construct.args[:-1], which)


def arbitrary(simulation):
    return [(each.kind, each.line.text) for each in simulation.hazards if each.makes_result_arbitrary]


@pytest.mark.parametrize("name", CONSTRUCTS)
def test_each_construct_gives_torchs_answer_and_no_alarm(name):
    construct = CONSTRUCTS[name]
    simulation = simulate(construct.kernel, *construct.args)
    outcome = construct.outcome(simulation.result, simulation.inputs_after)
    construct.assert_close(outcome, construct.expected(*construct.args))
    assert not arbitrary(simulation) and not simulation.unwritten()


HANDING_ON = [
    "producer_and_consumer-right",
    "asynchronous_copy_to_a_barrier",
    "named_barrier",
    "barrier_of_the_grid",
    "blocks_in_a_chain",
    "tickets",
    "compare_and_swap",
    "bulk_copy_of_a_view",
    "product_of_int4",
    "shared_memory_used_twice",
]


@pytest.mark.skipif(not bridge.can_lower(), reason="TileLang cannot generate CUDA here")
@pytest.mark.parametrize("name", HANDING_ON)
def test_the_thread_program_finds_no_race_where_data_is_handed_on_rightly(name):
    kernel, args = CONSTRUCTS[name].kernel, CONSTRUCTS[name].args
    assert not missing_barriers(launchable(bridge.trace(kernel, *args), args))


@pytest.mark.skipif(not bridge.can_lower(), reason="TileLang cannot generate CUDA here")
def test_two_threads_that_store_the_halves_of_one_byte_race():
    construct = CONSTRUCTS["narrowed-float4_e2m1fn-64"]
    for threads, hazards in ((64, []), (256, [("data_race", "B[i] = A[i]")])):
        args = (*construct.args[:-1], threads)
        assert arbitrary(simulate_with_barriers(bridge.trace(construct.kernel, *args), args)) == hazards


@pytest.mark.parametrize(
    "name, buffer",
    [
        ("producer_and_consumer-right", "total"),
        ("running_sum-1-False", "tile"),
        ("reducer-sum", "partial"),
        ("narrowed-float4_e2m1fn-64", "B"),
        ("product_by_one_warp", "total"),
    ],
)
def test_stages_and_steps_show_what_a_construct_stores(name, buffer):
    call = bridge.KernelCall.of(CONSTRUCTS[name].kernel, *CONSTRUCTS[name].args)
    assert buffer in {stage.buffer for stage in survey(call, None).stages}
    assert any(buffer in step.stored for step in record_block(call, 0).steps)


@pytest.mark.parametrize(
    "name, which, kind, line",
    [
        ("producer_and_consumer-right", "early", "data_race", "T.tma_copy("),
        ("producer_and_consumer-right", "full", "uninitialised_read", "total[i, j] += stages"),
        ("copy_to_the_next_block-right", "no wait", "data_race", "B[b, t] = given[t]"),
        ("barrier_of_a_cluster_in_halves-right", "relaxed", "data_race", "B[b, t] = A[1 - b, t]"),
        ("bulk_copy-right", "no wait", "data_race", "T.copy(tile, B)"),
        ("asynchronous_copies-right", "no wait", "undefined", "T.ptx_cp_async("),
        ("asynchronous_product-right", "no wait", "undefined", "T.wgmma_gemm(a, b, total, transpose_B=True)"),
    ],
)
def test_a_missing_wait_is_found_at_its_line(name, which, kind, line):
    ((found_kind, found_line),) = arbitrary(variant(name, which))
    assert found_kind == kind and found_line.startswith(line)


def test_a_barrier_that_counts_too_many_is_a_deadlock():
    with pytest.raises(Deadlock, match="has had 128 of its 129 arrivals") as raised:
        variant("producer_and_consumer-right", "count")
    assert raised.value.line.text.startswith("T.mbarrier_wait_parity(full")


def test_bytes_that_never_come_are_a_deadlock():
    with pytest.raises(Deadlock, match=f"expects {128 * 64} more bytes"):
        variant("bulk_copy-right", "bytes")


def test_a_tile_that_tilelang_shares_among_absent_threads_is_refused():
    with pytest.raises(Unsupported, match="shares among 128 threads"):
        variant("tiles_in_teams-False", True)


def test_blocks_that_signal_each_other_are_said_not_to_be_followed():
    construct = CONSTRUCTS["blocks_in_a_chain"]
    (caution,) = cautions(simulate(construct.kernel, *construct.args))
    assert "races between blocks are not looked for" in caution


@tilelang.jit
def taking_over(A):
    A: T.Tensor((2,), T.int32)
    with T.Kernel(2, threads=1) as b:
        answer, answered = T.alloc_shared((4,), T.uint32), T.alloc_barrier(1)
        T.mbarrier_arrive_expect_tx(answered, 16)
        T.clc_try_cancel(answer, answered)
        T.mbarrier_wait_parity(answered, 0)
        A[b] = T.clc_is_canceled(answer)


def test_no_block_is_cancelled_and_that_is_said():
    simulation = simulate(taking_over, torch.ones(2, dtype=torch.int32))
    assert simulation.inputs_after[0].tolist() == [0, 0]
    assert "that always fails" in cautions(simulation)[0]


def test_an_asynchronous_copy_counts_as_reads():
    assert (variant("asynchronous_copies-right", "right").reads["A"] == 1).all()


@tilelang.jit
def slip(A, which):
    A: T.Tensor((64,), T.float32)
    B = T.empty((64,), T.float32)
    with T.Kernel(1, threads=64):
        t, row = T.get_thread_binding(), T.alloc_shared((64,), T.float32)
        counter, bytes_of_row = T.alloc_shared((1,), T.int32), T.view(row, (256,), T.uint8)
        if which == "scan":
            T.copy(A[0:63], row[0:63])
            T.cumsum(row, reverse=True)
            B[t] = row[0]
        if which == "half an element":
            bytes_of_row[4 * t] = 0
            B[t] = row[t]
        if which == "outside a view":
            T.copy(A, row)
            B[t] = bytes_of_row[4 * t + 4]
        if which == "counter":
            B[t] = T.atomic_add(counter[0], 1, return_prev=True)
        if which == "atomic on a tile":
            T.copy(A, row)
            T.atomic_add(B, row)
        if which == "mask":
            B[t] = T.shfl_xor(A[t], 16, mask=0xFFFF)
        if which == "vote" and t < 16:
            B[t] = T.ballot(A[t] > 0)
        if which == "misaligned":
            T.atomic_addx2(A[2 * (t // 4) + 1], A[0])
        if which == "assertion":
            T.call_intrin("void", tilelang.tvm.ir.Op.get("tl.device_assert_with_msg"), A[t] < 63, "too large")
        if which == "choice":
            B[t] = T.if_then_else(A[t] > 0, T.atomic_add(A[0], 1, return_prev=True), 0)
        if which == "layout":
            T.annotate_layout({B: T.Layout((64,), lambda i: [i % 8, i // 8])})
            T.copy(A, row)
            T.copy(row, B)
        if which == "fp8 sum":
            B[t] = T.cast(A[t], T.float8_e4m3fn) + T.cast(A[0], T.float8_e4m3fn)
    return B


@pytest.mark.parametrize(
    "which, kind, line",
    [
        ("scan", "uninitialised_read", "T.cumsum("),
        ("half an element", "uninitialised_read", "B[t] = row[t]"),
        ("outside a view", "out_of_bounds_read", "B[t] = bytes_of_row"),
        ("counter", "uninitialised_read", "B[t] = T.atomic_add("),
        ("atomic on a tile", "uninitialised_read", "T.atomic_add(B, row)"),
        ("mask", "undefined", "B[t] = T.shfl_xor("),
        ("vote", "undefined", "B[t] = T.ballot("),
    ],
)
def test_a_hazard_is_followed_through_a_construct(which, kind, line):
    ((found_kind, found_line),) = arbitrary(simulate(slip, torch.arange(64.0), which))
    assert found_kind == kind and found_line.startswith(line)


@pytest.mark.parametrize(
    "which, words",
    [
        ("misaligned", "A GPU would stop this kernel.*from no multiple of 2"),
        ("assertion", "A GPU would stop this kernel.*fails its assertion: too large"),
        ("choice", "does not support an atomic .* in one side of a choice"),
        ("layout", "does not support T.annotate_layout on B together with a copy to or from shared memory"),
        ("fp8 sum", "does not support arithmetic in float8_e4m3fn"),
    ],
)
def test_what_gives_no_result_is_named(which, words):
    with pytest.raises(SimulationError, match=words):
        simulate(slip, torch.arange(64.0), which)


def test_print_gives_the_lines_that_a_gpu_does():
    construct = CONSTRUCTS["printed"]
    assert simulate(construct.kernel, *construct.args).printed == [
        "msg='{tile}' BlockIdx=(1, 0, 0), ThreadIdx=(0, 0, 0): buffer=tile, index=0, dtype=float value=2.000000",
        "msg='{tile}' BlockIdx=(1, 0, 0), ThreadIdx=(0, 0, 0): buffer=tile, index=1, dtype=float value=3.000000",
        "msg='sum' BlockIdx=(0, 0, 0), ThreadIdx=(5, 0, 0): dtype=int value=5",
        "msg='sum' BlockIdx=(1, 0, 0), ThreadIdx=(5, 0, 0): dtype=int value=6",
        "msg='step' BlockIdx=(0, 0, 0), ThreadIdx=(1, 0, 0): dtype=bool value=true",
        "msg='step' BlockIdx=(1, 0, 0), ThreadIdx=(1, 0, 0): dtype=bool value=false",
    ]


def test_a_long_printout_is_cut_short(monkeypatch):
    monkeypatch.setattr(printing, "MOST_LINES", 2)
    construct = CONSTRUCTS["printed"]
    assert simulate(construct.kernel, *construct.args).printed[2:] == ["... and 4 more lines."]
