"""softmax and log_softmax stand in for torch's, however PyTorch calls them."""

import itertools
import math
from functools import partial

import pytest
import torch
from against_torch import (
    DEVICE,
    DTYPES,
    TOLERANCE,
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
from torch.func import vmap

import softmax_lab


@pytest.fixture(params=["softmax", "log_softmax"])
def name(request):
    return request.param


@pytest.fixture
def ours(name):
    return getattr(softmax_lab, name)


@pytest.fixture
def theirs(name):
    return getattr(torch, name)


def along(dim, function, **options):
    return lambda x: function(x, dim, **options)


@pytest.fixture
def check(ours, theirs):
    return lambda x, dim=-1, **how: assert_stands_in(along(dim, ours), along(dim, theirs), x, **how)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_values_and_gradients(check, dtype):
    check(numbers(3, 37, dtype=dtype))


def test_small_probabilities_are_right_to_their_own_size():
    x = 10 * numbers(3, 37)
    torch.testing.assert_close(softmax_lab.softmax(x, -1).double(), x.double().softmax(-1), rtol=1e-5, atol=0)


@pytest.mark.parametrize("dim", range(-3, 3))
def test_every_dim(check, dim):
    check(numbers(2, 5, 3), dim)


@pytest.mark.parametrize(
    "shape, dim", [((), 0), ((), -1), ((5,), 0), ((3, 1), 1), ((0, 5), 1), ((3, 0), 1), ((2, 5, 0), 1)]
)
def test_scalars_and_empty_tensors(check, shape, dim):
    check(numbers(*shape), dim)


VIEWS = {
    "transposed": lambda x: x.mT,
    "padded_rows": lambda x: x[..., :5],
    "unaligned": lambda x: x[..., 1:],
    "stepped": lambda x: x[..., ::2],
    "last_row_dropped": lambda x: x[:, :-1],
    "broadcast_rows": lambda x: x[:1].expand(2, 4, 8),
    "overlapping_rows": lambda x: x.flatten().unfold(0, 5, 2),
    "permuted": lambda x: x.permute(2, 0, 1),
}


@pytest.mark.parametrize("dim", [1, -1])
@pytest.mark.parametrize("view", VIEWS)
def test_views(check, view, dim):
    check(VIEWS[view](numbers(2, 4, 8)), dim)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    "row",
    [
        [-math.inf, 1, -math.inf, 0, 2],
        [-math.inf] * 5,
        [0, math.inf, 1, 2, 3],
        [0, math.nan, 1, 2, 3],
        [30_000, 30_001, 29_999, 30_000.5, 29_990],
        [torch.finfo().min] * 5,
    ],
    ids=["masked", "all_masked", "infinite", "nan", "large", "all_lowest"],
)
def test_extreme_scores(check, row, dim):
    x = numbers(3, 5)
    x[1] = torch.tensor(row)
    check(x if dim else x.T.contiguous(), dim)


@pytest.mark.parametrize("source, result", list(itertools.permutations(DTYPES, 2)), ids=str)
def test_dtype_casts_the_input_first(ours, theirs, source, result):
    # A third is exact in no dtype, so rounding the result alone would give other values.
    x = (numbers(3, 5) + 100 / 3).to(source)
    y, gradient = value_and_gradient(along(-1, ours, dtype=result), x)
    expected, expected_gradient = value_and_gradient(along(-1, theirs), x.to(result).double())
    assert (y.dtype, gradient.dtype) == (result, source)
    assert_close(y, expected)
    assert_close(gradient, expected_gradient, max(TOLERANCE[source], TOLERANCE[result]))


@pytest.mark.parametrize("source", [torch.int64, torch.uint8, torch.bool, torch.float64], ids=str)
def test_dtype_admits_other_inputs(ours, theirs, source):
    x = numbers(3, 5).abs().to(source)
    y = ours(x, -1, dtype=torch.float32)
    assert y.dtype == torch.float32
    assert_close(y, theirs(x, -1, dtype=torch.float64))


@pytest.mark.parametrize("use", ["dual", "reverse_of_reverse", "backward_of_vmap"])
def test_dtype_under_transforms(ours, theirs, use):
    x = numbers(3, 5, dtype=torch.bfloat16)
    actual, expected = (USES[use](along(-1, each, dtype=torch.float32), x) for each in (ours, theirs))
    assert [each.dtype for each in actual] == [each.dtype for each in expected]
    assert_close(actual, expected, 2 * TOLERANCE[torch.bfloat16])


@pytest.mark.parametrize("use", USES)
def test_autograd(check, use):
    check(numbers(3, 5), use=USES[use], tolerance=1e-5)


@pytest.mark.parametrize("use", ["dual", "hessian", "third_mixed", "backward_of_vmap_of_grad"])
def test_autograd_along_an_inner_dim(check, use):
    check(numbers(3, 5), 0, use=USES[use], tolerance=1e-5)


def test_backward_through_a_dual(ours, theirs):
    assert_backward_through_dual(along(-1, ours), along(-1, theirs), numbers(3, 5))


@pytest.mark.parametrize("after", [torch.t, partial(torch.sum, dim=0)], ids=["transposed", "broadcast"])
def test_incoming_gradient_is_a_view(check, after):
    check(numbers(3, 5), use=lambda f, x: value_and_gradient(lambda x: after(f(x)), x))


def test_tangents_of_masked_scores(check):
    x = numbers(3, 5)
    x[:, 1] = -math.inf
    check(x, use=dual)


@pytest.mark.parametrize("in_dim, dim", list(itertools.product([0, 1, -1], [0, 1, -1, -2])))
def test_vmap(check, in_dim, dim):
    check(numbers(2, 5, 3), dim, use=lambda f, x: value_and_gradient(vmap(f, in_dim, out_dims=1), x))


@pytest.mark.parametrize("dim", [0, -1])
def test_nested_vmap(check, dim):
    check(numbers(2, 3, 4, 5), dim, use=lambda f, x: value_and_gradient(vmap(vmap(f, 2), 1), x))


@pytest.mark.parametrize("dim", [0, -1])
def test_vmap_over_scalars(check, dim):
    check(numbers(5), dim, use=lambda f, x: value_and_gradient(vmap(f), x))


@pytest.mark.parametrize("dim", [1, -2])
def test_vmap_does_not_lend_its_dimension(ours, dim):
    with pytest.raises(IndexError):
        vmap(along(dim, ours))(numbers(3, 5))


def test_compile(ours, theirs):
    assert_stands_in(compiled(along(1, ours)), along(1, theirs), numbers(2, 3, 5).mT)


def test_compile_once_for_dynamic_shapes(ours, theirs):
    function = compiled(along(-1, ours), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in [(3, 5), (4, 7), (6, 8)]:
            assert_stands_in(function, along(-1, theirs), numbers(*shape).clone())


@pytest.mark.parametrize("transform", COMPILED_TRANSFORMS.values(), ids=COMPILED_TRANSFORMS)
def test_compile_of_a_transform(ours, theirs, transform):
    assert_compiles(transform, along(-1, ours), along(-1, theirs), numbers(3, 5))


@needs_gpu
def test_inductor():
    def layers(library):
        return lambda x: library.log_softmax(3 * library.softmax(x.T, -1).T, 0)[:, 1:] + 1

    assert_stands_in(compiled(layers(softmax_lab), "inductor"), layers(torch), numbers(3, 5))


@pytest.mark.parametrize("strict", [False, True])
def test_export(name, ours, theirs, strict):
    sizes = {0: torch.export.Dim("rows"), 1: torch.export.Dim("columns")}
    program = torch.export.export(
        as_module(along(-1, ours)), ((numbers(3, 5),),), dynamic_shapes=((sizes,),), strict=strict
    )
    assert f"softmax_lab.{name}" in str(program.graph)
    assert_stands_in(lambda x: program.module()((x,)), along(-1, theirs), numbers(4, 7))


@needs_gpu
@pytest.mark.parametrize("dim", [0, -1])
def test_cuda_graph(ours, theirs, dim):
    x = numbers(3, 5)
    graph, results = captured(along(dim, ours), x)
    for seed in (2, 3):
        x.copy_(like(x, seed))
        graph.replay()
        assert_close(results, value_and_gradient(along(dim, theirs), x.double()))


@needs_gpu
def test_stream(check):
    check(numbers(3, 5), use=on_a_busy_stream)


@needs_two_gpus
def test_second_gpu(check):
    for index in (0, 1, 0):
        check(numbers(3, 5).to(f"cuda:{index}"))
        assert torch.cuda.current_device() == 0


@pytest.mark.parametrize(
    "source, dtype", [(each, None) for each in DTYPES] + [(torch.bfloat16, torch.bfloat16)], ids=str
)
@pytest.mark.parametrize("narrow", [torch.float16, torch.bfloat16], ids=str)
def test_autocast(ours, theirs, narrow, source, dtype):
    x = numbers(3, 5, dtype=source)
    autocast = torch.autocast(DEVICE, narrow)
    y, gradient = value_and_gradient(autocast(along(-1, ours, dtype=dtype)), x)
    assert (y.dtype, gradient.dtype) == (autocast(theirs)(x, -1, dtype=dtype).dtype, source)
    assert_close((y, gradient), value_and_gradient(along(-1, theirs), x.double()))


@pytest.mark.parametrize("wrap", [compiled, vmap])
def test_autocast_under_a_transform(ours, theirs, wrap):
    x = numbers(3, 5, dtype=torch.bfloat16)
    with torch.autocast(DEVICE, torch.bfloat16):
        assert_stands_in(wrap(along(-1, ours)), along(-1, theirs), x)


@pytest.mark.parametrize("shape", [(3, 5), (3, 1), ()])
def test_result_is_a_tensor_of_its_own(check, shape):
    check(numbers(*shape), use=lambda f, x: (f(x).add_(1), f(x)))


def test_backward_notices_a_result_changed_in_place(ours):
    y = ours(numbers(3, 5).requires_grad_(), -1).mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_input_may_change_in_place_before_backward(check):
    def overwriting(function, x):
        scores = x.clone()
        y = function(scores)
        scores.zero_()
        return y

    check(numbers(3, 5), use=lambda f, x: value_and_gradient(partial(overwriting, f), x))


def test_no_graph_without_gradients(ours):
    assert not ours(numbers(3, 5), -1).requires_grad
    with torch.no_grad():
        assert not ours(numbers(3, 5).requires_grad_(), -1).requires_grad


def test_meta_tensors(ours, theirs):
    x = torch.empty(7, 50257, 3, dtype=torch.bfloat16, device="meta")
    actual, expected = (
        [(t.shape, t.dtype, t.device) for t in value_and_gradient(along(1, each, dtype=torch.float32), x)]
        for each in (ours, theirs)
    )
    assert actual == expected


@pytest.mark.parametrize("source, dim", [(torch.float32, 0), (torch.bfloat16, -1)], ids=str)
def test_opcheck(name, source, dim):
    x = numbers(5, 3, dtype=source).T.requires_grad_()
    torch.library.opcheck(getattr(torch.ops.softmax_lab, name).default, (x, dim, torch.float32))


def test_opcheck_of_backward(name, theirs):
    y = theirs(numbers(3, 5), 1).requires_grad_()
    incoming = numbers(5, 3, seed=1).T.requires_grad_()
    backward = getattr(torch.ops.softmax_lab, f"{name}_backward").default
    torch.library.opcheck(backward, (incoming, y, 1, torch.bfloat16))


@pytest.mark.parametrize("where", [DEVICE, "meta"])
@pytest.mark.parametrize(
    "source, dim, dtype, error, cause",
    [
        (torch.float64, -1, None, TypeError, "float64"),
        (torch.int64, -1, None, TypeError, "int64"),
        (torch.complex64, -1, None, TypeError, "complex64"),
        (torch.float32, -1, torch.float64, TypeError, "float64"),
        (torch.float32, -1, torch.int32, TypeError, "int32"),
        (torch.float32, -1, "float32", (TypeError, RuntimeError), "dtype"),
        (torch.float32, 2, None, IndexError, "(?i)dim"),
        (torch.float32, -3, None, IndexError, "(?i)dim"),
        (torch.float32, 1.5, None, (TypeError, RuntimeError), "dim"),
        (torch.float32, None, None, (TypeError, RuntimeError), "dim"),
    ],
)
def test_unsupported_arguments_are_named(ours, where, source, dim, dtype, error, cause):
    with pytest.raises(error, match=cause):
        ours(torch.ones(3, 5, dtype=source, device=where), dim, dtype)


def test_a_list_is_refused(ours):
    with pytest.raises(TypeError, match="(?i)tensor"):
        ours([1.0, 2.0], -1)


def test_a_sparse_tensor_is_refused(ours):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match="(?i)sparse"):
        ours(numbers(3, 5).to_sparse(), -1)


@pytest.mark.parametrize("shape, dtype", [((2, 5), torch.float32), ((3, 5), torch.int32)], ids=str)
def test_backward_refuses_a_gradient_that_does_not_fit(name, shape, dtype):
    backward = getattr(torch.ops.softmax_lab, f"{name}_backward")
    with pytest.raises((TypeError, ValueError, RuntimeError), match="shape|size|int32|dtype"):
        backward(numbers(*shape, dtype=dtype), numbers(3, 5), 1, torch.float32)


def test_no_gradient_stays_none(ours):
    class Stops(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, g: None)

    x = numbers(3, 5).requires_grad_()
    Stops.apply(ours(x, -1)).sum().backward()
    assert x.grad is None


def test_inference_mode_records_nothing_even_with_gradients_enabled(ours):
    x = numbers(3, 5).requires_grad_()
    with torch.inference_mode(), torch.enable_grad():
        inside = x.detach().clone().requires_grad_()
        assert not ours(x, -1).requires_grad
    assert not ours(inside, -1).requires_grad
