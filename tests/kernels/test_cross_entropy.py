"""cross_entropy stands in for torch's, however PyTorch calls it."""

import math
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from against_torch import (
    DEVICE,
    DTYPES,
    as_module,
    assert_close,
    assert_stands_in,
    captured,
    compiled,
    like,
    needs_gpu,
    needs_two_gpus,
    numbers,
    on_a_busy_stream,
    value_and_gradient,
)
from autograd_uses import COMPILED_TRANSFORMS, USES, assert_backward_through_dual, assert_compiles, dual
from torch.func import grad, vmap

from softmax_lab import cross_entropy

every_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
smoothed_or_not = pytest.mark.parametrize("smoothing", [0.0, 0.1])


def classes(*values):
    return torch.tensor(values, dtype=torch.int64, device=DEVICE)


def targets(*shape, count=5):
    """Classes below `count`, with every fourth ignored."""
    steps = torch.arange(math.prod(shape), device=DEVICE)
    return (steps * 3 % count).masked_fill(steps % 4 == 1, -100).reshape(shape)


def both(target, **options):
    return [partial(function, target=target, **options) for function in (cross_entropy, F.cross_entropy)]


def check(logits, target, use=value_and_gradient, tolerance=None, **options):
    assert_stands_in(*both(target, **options), logits, use, tolerance)


@every_reduction
@smoothed_or_not
@pytest.mark.parametrize("shape", [(6, 37), (2, 5, 3, 2)], ids=str)
def test_values_and_gradients(shape, reduction, smoothing):
    target = targets(shape[0], *shape[2:], count=shape[1])
    check(numbers(*shape), target, reduction=reduction, label_smoothing=smoothing)


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_narrow_dtypes(dtype):
    check(numbers(6, 37, dtype=dtype), targets(6, count=37))


def test_a_mean_in_fp16_whose_sum_would_overflow():
    logits = torch.tensor([[0, 30_000, 0, 0, 0]] * 4, dtype=torch.float16, device=DEVICE)
    assert cross_entropy(logits, classes(0, 2, 3, 4)).item() == 30_000


@every_reduction
@pytest.mark.parametrize("target", [3, -100])
def test_one_row_without_a_batch(reduction, target):
    if (DEVICE, target, reduction) == ("cuda", -100, "mean"):
        pytest.skip("torch gives 0 here on a GPU, and NaN on a CPU and for a batch")
    check(numbers(5), classes(target)[0], reduction=reduction)


@every_reduction
@pytest.mark.parametrize("shape", [(1, 5), (3, 1), (2, 5, 1), (0, 5), (0, 5, 2), (2, 5, 0)], ids=str)
def test_small_and_empty_batches(shape, reduction):
    check(numbers(*shape), targets(shape[0], *shape[2:], count=shape[1]), reduction=reduction)


@smoothed_or_not
@pytest.mark.parametrize("ignored", [0, 4, 5, 255, -1, 2**32 + 1, -(2**63)])
def test_ignore_index(ignored, smoothing):
    check(numbers(4, 5), classes(1, ignored, 4, 0), ignore_index=ignored, label_smoothing=smoothing)


@every_reduction
@smoothed_or_not
def test_every_target_ignored(reduction, smoothing):
    check(numbers(3, 5), classes(-100, -100, -100), reduction=reduction, label_smoothing=smoothing)


@pytest.mark.parametrize("use", ["dual", "hessian", "reverse_of_reverse"])
def test_derivatives_with_every_target_ignored(use):
    check(numbers(3, 5), classes(-100, -100, -100), USES[use], reduction="sum")


@smoothed_or_not
@pytest.mark.parametrize("filler", [math.nan, -math.inf, math.inf])
@pytest.mark.parametrize(
    "use", [value_and_gradient, dual, USES["reverse_of_reverse"]], ids=["backward", "dual", "second"]
)
def test_an_ignored_row_may_hold_anything(use, filler, smoothing):
    """Here torch's gradient is NaN. Ours is zero, as if the row were finite."""
    ours, theirs = both(classes(0, -100, 4), label_smoothing=smoothing)
    logits = numbers(3, 5)
    expected = use(theirs, logits.double())
    logits[1] = filler
    assert_close(use(ours, logits), expected, 1e-5)


def test_an_ignored_row_gets_exactly_zero_whatever_flows_back():
    logits = numbers(3, 5).requires_grad_()
    losses = cross_entropy(logits, classes(0, -100, 4), reduction="none")
    losses.backward(torch.tensor([1, math.nan, 1], device=DEVICE))
    assert losses[1] == 0
    assert not logits.grad[1].any()


EXTREME_ROWS = {
    "masked": [1, -math.inf, 0, -math.inf, 2],
    "target_masked": [-math.inf, 1, 0, 3, 2],
    "all_masked": [-math.inf] * 5,
    "infinite": [0, math.inf, 1, 2, 3],
    "nan": [0, math.nan, 1, 2, 3],
    "large": [30_000.25, 30_001.125, 29_999.004, 30_000.5, 29_990.7],
    "very_negative": [-1e7, -1e7 + 1, -1e7 + 3, -1e7, -1e7 - 2],
    "huge": [1e38] * 5,
    "all_lowest": [torch.finfo().min] * 5,
    "outlier": [0, -1e30, 1, 2, 3],
}


@smoothed_or_not
@pytest.mark.parametrize("row", EXTREME_ROWS.values(), ids=EXTREME_ROWS)
def test_extreme_logits(row, smoothing):
    check(torch.tensor([row], device=DEVICE).float(), classes(0), reduction="none", label_smoothing=smoothing)


def test_full_smoothing():
    check(numbers(3, 5), targets(3), reduction="none", label_smoothing=1.0)


def test_a_confident_prediction_has_a_small_loss_and_no_negative_one():
    logits = 100 + numbers(4, 5)
    logits[:, 2] += torch.tensor([6, 10, 20, 40], device=DEVICE)
    losses, expected = (function(logits) for function in both(classes(2, 2, 2, 2), reduction="none"))
    assert (losses >= 0).all()
    torch.testing.assert_close(losses, expected, rtol=1e-5, atol=3e-7)


VIEWS = {
    "transposed": lambda: (numbers(5, 4).T, targets(4)),
    "padded_rows": lambda: (numbers(4, 8)[:, :5], targets(4)),
    "unaligned": lambda: (numbers(4, 6)[:, 1:], targets(5)[1:]),
    "stepped": lambda: (numbers(4, 10)[:, ::2], targets(12)[::3]),
    "broadcast": lambda: (numbers(5).expand(4, 5), classes(3).expand(4)),
    "next_token": lambda: (numbers(2, 4, 5)[:, :-1].mT, targets(2, 4)[:, 1:]),
    "transposed_targets": lambda: (numbers(2, 5, 3), targets(3, 2).T),
    "channels_last": lambda: (numbers(2, 3, 2, 5).permute(0, 3, 1, 2), targets(2, 2, 3).mT),
}


@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("view", VIEWS)
def test_views(view, reduction):
    check(*VIEWS[view](), reduction=reduction)


def test_targets_of_bytes():
    check(numbers(3, 5), classes(0, 255, 4).byte(), ignore_index=255)


@pytest.mark.parametrize(
    "shape, options",
    [((4, 5), {}), ((2, 5, 2), {"reduction": "none", "label_smoothing": 0.1})],
    ids=["mean", "inner_smoothed"],
)
@pytest.mark.parametrize("use", USES)
def test_autograd(use, shape, options):
    check(numbers(*shape), targets(shape[0], *shape[2:]), USES[use], 1e-5, **options)


def test_backward_through_a_dual():
    assert_backward_through_dual(*both(targets(4), label_smoothing=0.1), numbers(4, 5))


def test_incoming_gradient_is_broadcast():
    check(
        numbers(4, 5), targets(4), lambda f, x: value_and_gradient(lambda x: f(x).sum(), x), reduction="none"
    )


@pytest.mark.parametrize("use", ["dual", "hessian", "backward_of_vmap"])
def test_autograd_without_a_batch(use):
    check(numbers(5), classes(3)[0], USES[use], 1e-5)


@pytest.mark.parametrize("use", ["dual", "hessian", "reverse_of_reverse"])
def test_autograd_with_masked_classes(use):
    logits = numbers(4, 5)
    logits[:, 2] = -math.inf
    check(logits, classes(0, -100, 4, 1), USES[use], 1e-5)


@pytest.mark.parametrize("use", ["dual", "reverse_of_reverse"])
def test_autograd_in_bf16(use):
    check(numbers(4, 5, dtype=torch.bfloat16), targets(4), USES[use], 2**-6)


def check_wrapped(wrap, logits, target, **options):
    """`wrap` makes a new function of (logits, target) from each cross_entropy."""
    ours, theirs = (wrap(partial(function, **options)) for function in (cross_entropy, F.cross_entropy))
    assert_stands_in(lambda x: ours(x, target), lambda x: theirs(x, target), logits, tolerance=1e-5)


@every_reduction
@pytest.mark.parametrize(
    "logits, target, in_dims",
    [
        ((2, 3, 5), (2, 3), (0, 0)),
        ((3, 5, 2), (3, 2), (2, 1)),
        ((3, 2, 5), (3,), (1, None)),
        ((3, 5), (2, 3), (None, 0)),
        ((5, 3), (3,), (-1, 0)),
        ((3, 5), (), (0, None)),
        ((2, 3, 5, 2), (3, 2, 2), (0, 1)),
    ],
    ids=str,
)
def test_vmap(logits, target, in_dims, reduction):
    check_wrapped(lambda f: vmap(f, in_dims), numbers(*logits), targets(*target), reduction=reduction)


@every_reduction
def test_nested_vmap(reduction):
    def nested(function):
        return vmap(vmap(function, (None, 0)), (1, None))

    check_wrapped(nested, numbers(3, 2, 5), targets(4, 3), reduction=reduction)


def test_vmap_takes_each_mean_over_its_own_targets():
    check_wrapped(vmap, numbers(3, 2, 5), classes([1, 2], [-100, -100], [-100, 4]), label_smoothing=0.1)


def test_per_sample_gradients():
    features, target = numbers(4, 3, seed=2), targets(4)

    def per_sample(function, weight):
        def loss(weight, feature, target):
            return function((weight * feature).sum(-1)[None], target[None])

        return vmap(grad(loss), (None, 0, 0))(weight, features.to(weight.dtype), target)

    assert_stands_in(cross_entropy, F.cross_entropy, numbers(5, 3), lambda f, x: (per_sample(f, x),))


@every_reduction
def test_compile(reduction):
    ours, theirs = both(targets(2, 3), reduction=reduction, label_smoothing=0.1)
    assert_stands_in(compiled(ours), theirs, numbers(2, 3, 5).mT)


def test_compile_once_for_dynamic_shapes():
    function = compiled(lambda logits, target: cross_entropy(logits, target), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, count in [(3, 5), (4, 7), (6, 8)]:
            target = targets(rows).clone()
            ours = partial(function, target=target)
            assert_stands_in(ours, both(target)[1], numbers(rows, count).clone())


def test_compile_with_options_that_change():
    function, target = compiled(cross_entropy), classes(0, 1, 2, 3)
    for ignored, smoothing in [(0, 0.1), (1, 0.2), (2, 0.3)]:
        options = {"target": target, "ignore_index": ignored, "label_smoothing": smoothing}
        assert_stands_in(partial(function, **options), partial(F.cross_entropy, **options), numbers(4, 5))


@pytest.mark.parametrize("transform", COMPILED_TRANSFORMS.values(), ids=COMPILED_TRANSFORMS)
def test_compile_of_a_transform(transform):
    target = targets(4)
    assert_compiles(transform, lambda x: cross_entropy(x, target), both(target)[1], numbers(4, 5))


@needs_gpu
def test_inductor():
    def next_token_loss(function):
        return lambda x: 2 * function((3 * x)[:, :-1].mT, target[:, 1:])

    target = targets(2, 4)
    ours = compiled(next_token_loss(cross_entropy), "inductor")
    assert_stands_in(ours, next_token_loss(F.cross_entropy), numbers(2, 4, 5))


@pytest.mark.parametrize("strict", [False, True])
def test_export(strict):
    rows, count = torch.export.dims("rows", "count")
    program = torch.export.export(
        as_module(cross_entropy),
        ((numbers(3, 5), targets(3)),),
        dynamic_shapes=(({0: rows, 1: count}, {0: rows}),),
        strict=strict,
    )
    assert "softmax_lab.cross_entropy" in str(program.graph)
    target = targets(4)
    assert_stands_in(lambda x: program.module()((x, target)), both(target)[1], numbers(4, 7))


@needs_gpu
@every_reduction
def test_cuda_graph_counts_the_targets_anew_at_each_replay(reduction):
    logits, target = numbers(3, 5), targets(3)
    ours, theirs = both(target, reduction=reduction)
    graph, results = captured(ours, logits)
    for seed, values in enumerate([(4, 2, 0), (-100, -100, -100), (-100, 1, -100)], 2):
        logits.copy_(like(logits, seed))
        target.copy_(classes(*values))
        graph.replay()
        assert_close(results, value_and_gradient(theirs, logits.double()))


@needs_gpu
def test_stream():
    check(numbers(4, 5), targets(4), on_a_busy_stream)


@needs_two_gpus
def test_second_gpu():
    for index in (0, 1, 0):
        check(numbers(4, 5).to(f"cuda:{index}"), targets(4).to(f"cuda:{index}"))
        assert torch.cuda.current_device() == 0


@pytest.mark.parametrize("source", DTYPES, ids=str)
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
def test_autocast(narrow, source):
    logits, autocast = numbers(4, 5, dtype=source), torch.autocast(DEVICE, narrow)
    ours, theirs = both(targets(4))
    loss, gradient = value_and_gradient(autocast(ours), logits)
    assert (loss.dtype, gradient.dtype) == (autocast(theirs)(logits).dtype, source)
    assert_close((loss, gradient), value_and_gradient(theirs, logits.double()))


@pytest.mark.parametrize("wrap", [compiled, lambda f: lambda x: vmap(f)(x[None])[0]], ids=["compile", "vmap"])
def test_autocast_under_a_transform(wrap):
    """The reference is a plain call, because torch's own function escapes autocast under vmap."""
    ours, theirs = both(targets(4))
    with torch.autocast(DEVICE, torch.bfloat16):
        assert_stands_in(wrap(ours), theirs, numbers(4, 5, dtype=torch.bfloat16))


def test_a_scaled_loss_in_fp16_has_finite_gradients():
    """GradScaler starts at 65,536, which fp16 does not hold."""
    ours, theirs = both(targets(4))
    logits = numbers(4, 5, dtype=torch.float16)
    with torch.autocast(DEVICE, torch.float16):
        actual = grad(lambda x: 65_536 * ours(x))(logits)
    assert_close(actual, grad(lambda x: 65_536 * theirs(x))(logits.double()))


@every_reduction
def test_loss_may_change_in_place(reduction):
    def accumulating(function, logits):
        return value_and_gradient(lambda x: function(x).div_(4), logits)

    check(numbers(4, 5), targets(4), accumulating, reduction=reduction)


@pytest.mark.parametrize("changed", ["logits", "target"])
def test_backward_notices_an_input_changed_in_place(changed):
    inputs = {"logits": numbers(4, 5).requires_grad_().clone(), "target": targets(4)}
    loss = cross_entropy(**inputs)
    inputs[changed].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@every_reduction
def test_meta_tensors(reduction):
    logits = torch.empty(7, 50257, 3, dtype=torch.bfloat16, device="meta")
    actual, expected = (
        [(t.shape, t.dtype, t.device) for t in value_and_gradient(each, logits)]
        for each in both(targets(7, 3).to("meta"), reduction=reduction)
    )
    assert actual == expected


operator_cases = pytest.mark.parametrize(
    "view, reduction, smoothing",
    [("padded_rows", "mean", 0.0), ("transposed", "none", 0.1)],
)


@operator_cases
def test_opcheck(view, reduction, smoothing):
    logits, target = VIEWS[view]()
    arguments = (logits.requires_grad_(), target, -100, reduction, smoothing)
    torch.library.opcheck(torch.ops.softmax_lab.cross_entropy.default, arguments)


@operator_cases
def test_opcheck_of_backward(view, reduction, smoothing):
    logits, target = VIEWS[view]()
    loss, saved, _ = torch.ops.softmax_lab.cross_entropy(logits, target, -100, reduction, smoothing)
    arguments = (like(loss).requires_grad_(), logits.requires_grad_(), target, saved, -100, smoothing)
    torch.library.opcheck(torch.ops.softmax_lab.cross_entropy_backward.default, arguments)


@pytest.mark.parametrize("shape", [(3, 5), (1, 5, 3)], ids=str)
@pytest.mark.parametrize(
    "stray, ignored", [(5, -100), (-1, -100), (-100, 0), (2**32 + 1, -100), (2**32 - 100, -100)]
)
def test_a_target_out_of_range_on_the_cpu(stray, ignored, shape):
    target = torch.tensor([1, stray, 2]).reshape(shape[0], *shape[2:])
    with pytest.raises(IndexError, match=str(stray)):
        cross_entropy(numbers(*shape).cpu(), target, ignore_index=ignored)


@needs_gpu
@pytest.mark.parametrize("stray", [5, -1, 2**32 + 1])
def test_a_target_out_of_range_on_a_gpu(stray):
    """The assertion spoils the CUDA context, so it gets a process of its own."""
    script = f"""
import torch
from softmax_lab import cross_entropy
logits = torch.zeros(3, 5, device="cuda")
for target in (4, {stray}):
    print("loss", cross_entropy(logits, torch.tensor([1, target, 2], device="cuda")).item(), flush=True)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=180)
    assert ended.returncode != 0
    assert ended.stdout.count("loss 1.609") == 1
    assert "device-side assert" in ended.stderr


@pytest.mark.parametrize("where", [DEVICE, "meta"])
@pytest.mark.parametrize(
    "logits, target",
    [
        ((3, 5), (4,)),
        ((3, 5), (3, 1)),
        ((3, 5), ()),
        ((5,), (5,)),
        ((2, 5, 3), (3, 2)),
        ((2, 5, 3), (6,)),
        ((), ()),
    ],
    ids=str,
)
def test_shapes_that_do_not_fit_are_refused(logits, target, where):
    with pytest.raises(ValueError, match="shape|dim"):
        cross_entropy(numbers(*logits).to(where), targets(*target).to(where))


@pytest.mark.parametrize(
    "change, error, cause",
    [
        ({"reduction": "batchmean"}, ValueError, "batchmean"),
        ({"reduction": None}, (TypeError, ValueError, RuntimeError), "reduction"),
        ({"label_smoothing": 1.5}, ValueError, "label_smoothing"),
        ({"label_smoothing": -0.1}, ValueError, "label_smoothing"),
        ({"label_smoothing": math.nan}, ValueError, "label_smoothing"),
        ({"ignore_index": None}, (TypeError, RuntimeError), "ignore_index"),
        ({"weight": torch.ones(5)}, TypeError, "weight"),
        ({"logits": torch.ones(3, 5, dtype=torch.float64)}, TypeError, "float64"),
        ({"logits": torch.ones(3, 5, dtype=torch.int64)}, TypeError, "int64"),
        ({"logits": [[1.0] * 5] * 3}, TypeError, "(?i)tensor"),
        ({"logits": torch.ones(3, 0)}, (IndexError, ValueError), "class|[Tt]arget"),
        ({"target": [0, 1, 2]}, TypeError, "(?i)tensor"),
        ({"target": torch.full((3, 5), 0.2)}, (TypeError, ValueError), "probabilit|class"),
        ({"target": torch.ones(3)}, TypeError, "float32"),
        ({"target": torch.ones(3, dtype=torch.bool)}, TypeError, "bool"),
    ],
)
def test_unsupported_arguments_are_named(change, error, cause):
    arguments = {"logits": torch.ones(3, 5), "target": torch.tensor([0, 1, 2])} | change
    with pytest.raises(error, match=cause):
        cross_entropy(**arguments)


def test_class_weights_in_third_place_are_not_taken_for_ignore_index():
    with pytest.raises((TypeError, RuntimeError), match="weight|ignore_index"):
        cross_entropy(numbers(3, 5), targets(3), numbers(5))


@pytest.mark.parametrize("other", ["meta", pytest.param("cpu", marks=needs_gpu)])
def test_a_target_on_another_device_is_refused(other):
    with pytest.raises((ValueError, RuntimeError), match=f"device|{other}"):
        cross_entropy(numbers(3, 5), targets(3).to(other))


def test_numpys_numbers_as_settings_and_one_that_is_too_large():
    logits, target = numbers(3, 5), classes(0, 4, 2)
    settings = {"ignore_index": np.int32(4), "label_smoothing": np.float32(0.25)}
    assert_close(
        cross_entropy(logits, target, **settings), F.cross_entropy(logits.double(), target, **settings)
    )
    with pytest.raises(ValueError, match="ignore_index must fit in int64"):
        cross_entropy(logits, target, ignore_index=2**70)


def test_saved_states_that_a_hook_has_narrowed_are_refused():
    logits, target = numbers(3, 5).half().requires_grad_(), classes(0, 4, 2)
    cross_entropy(logits, target).backward()
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: x.half() if x.is_floating_point() else x, lambda x: x
    ):
        loss = cross_entropy(logits, target)
    with pytest.raises(ValueError, match="float32"):
        loss.backward()
