"""The benchmark of the rest of a training step: its checks, its targets and its recordings."""

from dataclasses import replace

import pytest
import torch

from fake_timer import FakeTimer
from made_up_results import made_up, timed
from softmax_lab.benchmark import programs
from softmax_lab.benchmark.drawn import DRAWN, drawn_table
from softmax_lab.benchmark.language_model import ModelSize
from softmax_lab.benchmark.methods import training_methods
from softmax_lab.benchmark.problems import check, new_inputs
from softmax_lab.benchmark.programs import ProgramResults, measure_step, programs_fingerprint
from softmax_lab.benchmark.results import EAGER, FLOOR, OURS, QUACK, Problem
from softmax_lab.benchmark.running import measure_problem
from softmax_lab.benchmark.targets import training_targets
from softmax_lab.benchmark.training import GROUPS, TRAINING, recorded_training
from softmax_lab.timing.harness import MethodResult

OPERATIONS = [
    f"{name}{way}" for name in ("softmax", "log_softmax", "cross_entropy") for way in ("", " backward")
]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_torchs_result_passes_and_one_that_is_a_quarter_off_does_not(operation, precision):
    problem = Problem(5, 3001, precision, operation, pitch=3008)
    inputs = new_inputs(problem, "cpu", torch.Generator().manual_seed(0))
    right = training_methods(problem)[EAGER].make()(*inputs)
    assert check(problem, right, *inputs).outcome == "correct"
    assert check(problem, right * 1.25, *inputs).outcome == "wrong answer"
    if operation != "cross_entropy":
        assert check(problem, right.double(), *inputs).outcome == "wrong answer"


def test_a_wide_fp16_gradient_is_held_to_the_digits_that_fp16_has():
    problem = Problem(8, 250_000, "fp16", "softmax backward")
    x, g = inputs = new_inputs(problem, "cpu", torch.Generator().manual_seed(0))
    y = x.softmax(1).double()
    right = (y * (g - (y * g).sum(1, keepdim=True))).half()
    assert check(problem, right, *inputs).outcome == "correct"
    assert check(problem, right * 1.05, *inputs).outcome == "wrong answer"


def test_a_loss_gradient_that_is_right_only_at_the_targets_does_not_pass():
    problem = Problem(5, 3001, "bf16", "cross_entropy backward")
    inputs = new_inputs(problem, "cpu", torch.Generator().manual_seed(0))
    right = training_methods(problem)[EAGER].make()(*inputs)
    assert check(problem, right.clamp(max=0), *inputs).outcome == "wrong answer"


def test_a_backward_pass_follows_its_inputs():
    problem = Problem(3, 40, "fp32", "softmax backward")
    methods = {name: training_methods(problem)[name] for name in (EAGER, FLOOR)}
    assert {found.outcome for found in measure_problem(problem, methods, FakeTimer()).values()} == {"correct"}
    backward = methods[EAGER].make()
    for _ in range(2):
        inputs = new_inputs(problem, "cpu")
        assert check(problem, backward(*inputs), *inputs).outcome == "correct"


@pytest.mark.parametrize(
    ("group", "change", "missed"),
    [
        ("Forward", {}, []),
        ("Forward", {QUACK: timed(101)}, ["Forward ÷ QuACK"]),
        ("Padded rows", {OURS: timed(116)}, ["Padded rows ÷ floor"]),
        ("An inner dimension", {OURS: timed(129)}, []),
        ("Cross-entropy", {OURS: timed(105, extra_bytes=10**8)}, ["Extra memory ÷ input"]),
    ],
)
def test_each_target_is_judged_on_its_own(group, change, missed):
    changes = {each: {FLOOR: timed(100), QUACK: timed(104)} for each in TRAINING}
    changes[GROUPS[group][1][0]] |= change
    found = training_targets(made_up(changes, TRAINING))
    assert [target.measure for target in found if target.verdict != "met"] == missed


def step_is_correct():
    recorded = ProgramResults.replay().recording
    rows = measure_step(
        FakeTimer(), ModelSize(layers=1, width=16, heads=2, vocabulary=101, batch=2, tokens=8)
    )
    return ProgramResults(replace(recorded, tables={"step": rows})).correct


def test_a_training_step_gives_torchs_loss_and_gradients(monkeypatch):
    assert step_is_correct()
    softmax, loss = programs.FUNCTIONS[EAGER]
    monkeypatch.setitem(programs.FUNCTIONS, OURS, (lambda x, dim: softmax(x * 1.001, dim), loss))
    assert not step_is_correct()


def test_the_recorded_programs_are_correct_and_of_todays_kernels():
    recorded = ProgramResults.replay()
    assert recorded.correct
    assert recorded.recording.fingerprint == programs_fingerprint(ModelSize(), recorded_training().card)


def test_a_drawn_shape_that_is_slow_wrong_or_missing_counts_as_a_miss():
    slow, wrong, missing = DRAWN[:3]
    changes = {each: {FLOOR: timed(100)} for each in DRAWN}
    changes[slow][OURS], changes[wrong][OURS] = timed(111), MethodResult("wrong answer")
    table = drawn_table(made_up(changes, [each for each in DRAWN if each != missing]))
    assert [row[2] for row in table.rows[1:]] == ["6 of 9", *["9 of 9"] * (len(GROUPS) - 1)]
