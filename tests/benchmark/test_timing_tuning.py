"""The tuner's plans give right answers, so that a GPU's time goes on timing them."""

from dataclasses import replace

import pytest

from fake_timer import FakeTimer
from softmax_lab.benchmark.problems import planned_launch
from softmax_lab.benchmark.results import FLOOR, Problem
from softmax_lab.benchmark.tuning import alternatives, time_plans
from softmax_lab.kernels.launches import SIMULATED_CARD as HOPPER
from softmax_lab.kernels.running import run


def time_simulated(problem, plans):
    def kernel(plan):
        return lambda *arguments: run(planned_launch(problem, HOPPER, plan)._replace(arguments=arguments))

    return time_plans(problem, {plan: kernel(plan) for plan in plans}, OneCallTimer())


class OneCallTimer(FakeTimer):
    def device_time(self, call, samples):
        return self.reading


@pytest.mark.parametrize(
    "problem",
    [
        Problem(9, 17, "bf16"),
        Problem(2, 40_001, "fp32"),
        Problem(2, 21, "fp32", "softmax backward", inner=16),
    ],
    ids=str,
)
def test_every_alternative_is_right(problem):
    plans = alternatives(problem, HOPPER)
    assert plans[0] == planned_launch(problem, HOPPER).plan and len(set(plans)) == len(plans) >= 3
    assert {found.outcome for found in time_simulated(problem, plans).values()} == {"correct"}


def test_a_cluster_of_just_enough_blocks_is_offered():
    others = alternatives(Problem(1, 263_001, "bf16"), HOPPER)[1:]
    assert any((plan.threads, plan.cluster) == (256, 9) for plan in others)


def test_a_card_without_clusters_is_offered_none():
    older = replace(HOPPER, capability=(8, 0))
    assert all(plan.cluster == 1 for plan in alternatives(Problem(1, 32768, "fp32"), older))
    assert any(plan.cluster > 1 for plan in alternatives(Problem(1, 32768, "fp32"), HOPPER))


def test_a_plan_that_is_wrong_gets_no_time():
    problem = Problem(3, 1024, "fp32")
    right = alternatives(problem, HOPPER)[0]
    too_shallow = replace(right, depth=right.depth - 1)
    results = time_simulated(problem, [right, too_shallow])
    assert (results[right].outcome, results[right].device_us, results[FLOOR].device_us) == ("correct", 10, 10)
    assert (results[too_shallow].outcome, results[too_shallow].device_us) == ("wrong answer", None)
