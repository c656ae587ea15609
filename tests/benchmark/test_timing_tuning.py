"""The tuner's plans give right answers, so that a GPU's time goes on timing them."""

from dataclasses import replace

import pytest
import torch

from fake_timer import SimulatedTimer
from softmax_lab.benchmark.results import Problem
from softmax_lab.benchmark.tuning import alternatives, time_plans
from softmax_lab.kernels import dispatch
from softmax_lab.kernels.plans import choose
from softmax_lab.timing.accuracy import check_softmax

HOPPER = dispatch.SIMULATED_CARD


@pytest.mark.parametrize(
    "problem", [Problem(9, 17, "bf16"), Problem(2, 4096, "fp32"), Problem(2, 40_001, "fp32")], ids=str
)
def test_every_alternative_is_a_softmax(problem):
    plans = alternatives(problem, HOPPER)
    assert plans[0] == choose(*problem[:2], problem.dtype, HOPPER) and len(set(plans)) == len(plans) >= 3
    scores = torch.randn(problem[:2], generator=torch.Generator().manual_seed(0)).to(problem.dtype)
    for plan in plans:
        assert check_softmax(dispatch.simulated(scores, plan).result, scores).outcome == "correct", plan


def test_a_cluster_of_just_enough_blocks_is_offered():
    others = alternatives(Problem(1, 263_001, "bf16"), HOPPER)[1:]
    assert any((plan.threads, plan.cluster, plan.parked) == (256, 9, 3) for plan in others)


def test_a_card_without_clusters_is_offered_none():
    older = replace(HOPPER, capability=(8, 0))
    assert all(plan.cluster == 1 for plan in alternatives(Problem(1, 32768, "fp32"), older))
    assert any(plan.cluster > 1 for plan in alternatives(Problem(1, 32768, "fp32"), HOPPER))


def test_a_plan_that_is_wrong_gets_no_time():
    problem = Problem(3, 256, "fp32")
    right = alternatives(problem, HOPPER)[0]
    too_shallow = replace(right, depth=right.depth - 1)
    copy, results = time_plans(problem, [right, too_shallow], SimulatedTimer())
    assert (results[right].outcome, results[right].device_us, copy) == ("correct", 10, 10)
    assert (results[too_shallow].outcome, results[too_shallow].device_us) == ("wrong answer", None)


def test_a_plan_with_a_workspace_is_given_one():
    problem = Problem(2, 40_001, "fp32")
    plan = next(each for each in alternatives(problem, HOPPER) if each.cluster > 1)
    assert time_plans(problem, [plan], SimulatedTimer())[1][plan].device_us == 10
