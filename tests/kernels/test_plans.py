"""The rule's plans: that they hold their rows, touch only what they should, and lower to CUDA without a race."""

import pytest
import torch
from comparing import CARDS, DTYPES
from hypothesis import given, settings
from hypothesis import strategies as st

from softmax_lab import device
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.benchmark.problems import check, launch_for, new_inputs, planned_launch
from softmax_lab.benchmark.results import Problem
from softmax_lab.execution.generated_code import missing_barriers
from softmax_lab.kernels.choosing import choose
from softmax_lab.kernels.launches import loss_launch
from softmax_lab.kernels.plans import Job, vectors_in_row
from softmax_lab.kernels.running import simulated, traced

FORMULAS = ["softmax", "log_softmax", "softmax backward", "log_softmax backward"]
MANY = 10**5


def plan_of_many(problem, card):
    return planned_launch(problem._replace(rows=MANY), card).plan


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([*FORMULAS, "cross_entropy", "cross_entropy backward"]),
    st.tuples(st.integers(1, 9), st.integers(1, 17), st.integers(-9, 9)),
    st.sampled_from([(1, 0), (1, 0), (1, 3), (1, 8), (3, 0), (12, 0), (49, 0), (64, 0)]),
    st.sampled_from(["fp32", "bf16"]),
    st.sampled_from(list(CARDS)),
)
def test_nothing_outside_is_touched_and_each_result_is_written_once(
    operation, sizes, layout, precision, arch
):
    (rows, power, offset), (inner, padding) = sizes, layout
    inner = 1 if "entropy" in operation else inner
    columns = max(2**power // inner + offset, 9 if "backward" in operation else 1)
    problem = Problem(rows, columns, precision, operation, inner, padding and columns + padding)
    inputs = new_inputs(problem, "cpu", torch.Generator().manual_seed(0))
    simulation = simulated(launch_for(problem, inputs, CARDS[arch], plan_of_many(problem, CARDS[arch])))
    name = "LOSS" if operation == "cross_entropy" else "B"
    result = simulation.inputs_after[simulation.input_names.index(name)]
    assert check(problem, result.view(() if name == "LOSS" else problem.shape), *inputs).outcome == "correct"
    assert (simulation.writes[name] == 1).all()
    # A cluster sends each (m, s) as a whole vector, whose spare places nothing fills or uses.
    harmless = ("uninitialised_read", "parts", False)
    assert {(each.kind, each.buffer, each.reaches_output) for each in simulation.hazards} <= {harmless}


@pytest.mark.parametrize("operation", ["softmax", "softmax backward", "cross_entropy backward"])
@pytest.mark.parametrize(("columns", "inner"), [(17, 1), (4097, 1), (151_937, 1), (21, 64)])
def test_each_score_is_read_once(operation, columns, inner):
    problem = Problem(2, columns, "fp32", operation, 1 if "entropy" in operation else inner)
    plan = plan_of_many(problem, CARDS["sm_90"])
    launch = launch_for(problem, new_inputs(problem, "cpu"), CARDS["sm_90"], plan)
    assert (simulated(launch).reads["A"] == 1).all()


@pytest.mark.parametrize("operation", ["softmax", "log_softmax", "cross_entropy", "cross_entropy backward"])
def test_padded_rows_are_not_copied(operation):
    problem = Problem(3, 1001, "bf16", operation, pitch=1024)
    inputs = new_inputs(problem, "cpu")
    assert launch_for(problem, inputs, CARDS["sm_90"]).arguments[0].data_ptr() == inputs[0].data_ptr()


@pytest.mark.parametrize("formula", ["softmax", "softmax_backward"])
@pytest.mark.parametrize("multiprocessors", [7, 16, 78, 114, 132])  # from a slice of a card to a whole one
def test_every_plan_holds_its_row_and_fits_the_card(multiprocessors, formula):
    card = device.Card("a Hopper", (9, 0), multiprocessors)
    jobs = (
        Job(formula, rows, int(1.13**power), dtype, dtype, inner, offset=offset)
        for rows in (1, MANY)
        for power in range(125)
        for dtype in (torch.float32, torch.bfloat16)
        for inner, offset in ((1, 0), (1, formula == "softmax"), (3, 0), (6, 0), (49, 0), (72, 0), (1024, 0))
    )
    for job in jobs:
        plan = choose(job, card)
        assert plan.threads <= 1024 and plan.cluster <= 16 and plan.held <= 105
        if plan.team > 32:  # then each of the rows that lie side by side may be merged by a thread of its own
            assert plan.across * plan.side_by_side <= min(plan.team, plan.threads)
        if plan.kernel != "row_in_two_launches" and not plan.rereads:
            assert plan.reach * (1 + plan.parked) >= vectors_in_row(job, plan.vector)
        if plan.kernel == "row_across_cluster":
            assert plan.cluster / plan.resident <= multiprocessors / 8
            parked = plan.parked * plan.depth * plan.vector * plan.inputs * job.dtype.itemsize
            assert parked * plan.threads * plan.resident <= 192 * 1024


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_decoders_first_widths_share_one_kernel(dtype):
    jobs = (
        Job("softmax", rows, columns, dtype, dtype) for rows in (1, 32, 8192) for columns in range(1, 513)
    )
    assert len({choose(job, CARDS["sm_90"]) for job in jobs}) == 1


def test_row_counts_share_kernels():
    for columns in (1001, 4096, 50_257, 151_936):
        jobs = (Job("softmax", rows, columns, torch.float32, torch.float32) for rows in (64, 77, 4096, MANY))
        assert len({choose(job, CARDS["sm_90"]) for job in jobs}) == 1


def assert_lowers_without_a_race(launch, arch):
    lowered = bridge.lowered(traced(launch), (*launch.arguments, launch.plan, *launch.settings), arch)
    assert "float4*)(A" in lowered.source or "uint4*)(A" in lowered.source
    assert missing_barriers(lowered) == []


@pytest.mark.skipif(not bridge.can_lower(), reason="TileLang cannot generate CUDA here")
@pytest.mark.parametrize("arch", CARDS)
def test_every_kernel_lowers_with_vector_loads_and_no_race(arch):
    problems = [
        Problem(200, 17, "fp16", "log_softmax backward"),
        Problem(2, 4097, "bf16", "log_softmax"),
        Problem(2, 151_937, "bf16", "softmax backward"),
        Problem(2, 50_257, "bf16", pitch=50_304),
        Problem(2, 1000, "fp32", inner=8),
        Problem(2, 4099, "fp32", inner=100),
        Problem(2, 4097, "fp16", "cross_entropy backward"),
    ]
    plans = [plan_of_many(problem, CARDS[arch]) for problem in problems]
    assert len({plan.kernel for plan in plans}) == 4
    assert any(plan.cluster > 1 for plan in plans) == (arch == "sm_90")
    for problem, plan in zip(problems, plans, strict=True):
        assert_lowers_without_a_race(launch_for(problem, new_inputs(problem, "cpu"), CARDS[arch], plan), arch)
    logits, target = new_inputs(Problem(2, 4097, "bf16", "cross_entropy"), "cpu")
    assert_lowers_without_a_race(loss_launch(logits, target, -100, "mean", 0.1, logits.dtype), arch)
