"""softmax_lab.softmax under autograd, held to torch's gradients: on the GPU if there is one."""

import math

import pytest
import torch

from softmax_lab import device, softmax
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.kernels import gradient

DEVICE = "cuda" if device.gpu() else "cpu"
DTYPES = [torch.float32, torch.float16, torch.bfloat16]
WIDEST_IN_REGISTERS = 8192  # in fp32


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(DEVICE, dtype)


def assert_gradient_is_torchs(x, dim=-1, g=None):
    """Within a few roundings of the two terms, y * g and y * d, whose difference the gradient is."""
    g = normal(*x.shape, dtype=x.dtype, seed=1) if g is None else g
    x, exact = x.detach().requires_grad_(), x.detach().double().requires_grad_()
    (got,) = torch.autograd.grad(softmax(x, dim), x, g)
    y = torch.softmax(exact, dim)
    (expected,) = torch.autograd.grad(y, exact, g.double())
    assert (got.shape, got.dtype, got.device) == (x.shape, x.dtype, x.device)
    kind = torch.finfo(x.dtype)
    size = g.abs() + (y * g.abs()).sum(dim, keepdim=True)
    allowed = max(2 * kind.eps, 1e-5) * y * size + kind.tiny * kind.eps * (1 + size)
    assert torch.equal(got.isnan(), expected.isnan())
    assert not ((got - expected).abs() > allowed).any()
    return got


@pytest.mark.parametrize(
    ("dtype", "columns"),
    [
        *((torch.float32, columns) for columns in (1, 7, 9, 64, 1001, 8192, 8197)),
        *((dtype, columns) for dtype in DTYPES[1:] for columns in (17, 1024, 50_257)),
    ],
    ids=str,
)
def test_any_width_and_dtype(dtype, columns):
    # The offset makes d large, so that a stretch left out of it would show.
    g = normal(3, columns, dtype=dtype, seed=1) + 2
    assert_gradient_is_torchs(normal(3, columns, dtype=dtype) * 2, g=g)


def test_a_row_with_more_stretches_than_a_block_has_threads():
    columns = 256 * 4096 + 4101
    y, g = normal(1, columns).softmax(1), normal(1, columns, seed=1) + 2
    expected = y * (g - (y.double() * g).sum()).float()
    assert ((gradient.gradient_of_rows(y, g) - expected).abs() <= 1e-5 * y).all()


@pytest.mark.parametrize("dim", [0, 1, 2, -1, -3])
def test_any_dim(dim):
    assert_gradient_is_torchs(normal(7, 9, 7), dim)


@pytest.mark.parametrize("shape", [(), (7,), (0, 10), (10, 0), (2, 0, 3)], ids=str)
def test_scalars_vectors_and_empty_tensors(shape):
    assert_gradient_is_torchs(normal(*shape))


VIEWS = {
    "transposed": lambda seed: normal(64, 5, seed=seed).T,
    "sliced": lambda seed: normal(5, 128, seed=seed)[:, ::2],
    "unaligned": lambda seed: normal(321, seed=seed)[1:].view(5, 64),
    "expanded": lambda seed: normal(1, 64, seed=seed).expand(5, 64),
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_as_the_input_and_as_the_gradient(view):
    assert_gradient_is_torchs(VIEWS[view](0), g=VIEWS[view](1))


@pytest.mark.parametrize("columns", [1001, 8197])
def test_masked_scores_get_no_gradient_and_a_nan_stays_in_its_row(columns):
    x = normal(4, columns)
    x[0, :600] = x[1, 1:] = x[2] = -math.inf
    got = assert_gradient_is_torchs(x)
    assert (got[0, :600] == 0).all() and got[2].isnan().all() and got[3].isfinite().all()


def test_gradients_of_gradients_are_torchs():
    def second_order(function):
        x = normal(3, 9).requires_grad_()
        (first,) = torch.autograd.grad(
            (function(x, 1) ** 2 * normal(3, 9, seed=1)).sum(), x, create_graph=True
        )
        return torch.autograd.grad((first * normal(3, 9, seed=2)).sum(), x)[0]

    torch.testing.assert_close(second_order(softmax), second_order(torch.softmax), rtol=1e-4, atol=1e-6)


def test_no_graph_is_built_unless_one_is_wanted():
    x = normal(3, 9)
    assert not softmax(x).requires_grad
    with torch.no_grad():
        assert not softmax(x.requires_grad_()).requires_grad


def test_changing_the_result_in_place_is_noticed():
    y = softmax(normal(3, 9).requires_grad_())
    with pytest.raises(RuntimeError, match="inplace"):
        y.mul_(2).sum().backward()


def test_a_new_row_count_needs_no_new_kernel():
    assert_gradient_is_torchs(normal(3, 64))
    known = gradient.traced.cache_info().currsize
    assert_gradient_is_torchs(normal(70, 64))
    assert gradient.traced.cache_info().currsize == known


@pytest.mark.parametrize(("columns", "reads"), [(1001, 1), (WIDEST_IN_REGISTERS, 1), (8197, 2)])
def test_the_kernels_touch_only_what_they_should(columns, reads):
    y, g = normal(5, columns).cpu().softmax(1), normal(5, columns, seed=1).cpu()
    simulation = gradient.simulated(y, g, gradient.choose(columns, y.dtype))
    assert not simulation.hazards
    assert (simulation.reads["Y"] == reads).all() and (simulation.reads["G"] == reads).all()
    assert (simulation.writes["GRADIENT"] == 1).all()


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize("columns", [1001, 50_257])
def test_the_kernels_lower_to_cuda(columns, arch):
    if not bridge.can_lower():
        pytest.skip("TileLang cannot generate CUDA on this platform")
    assert "uint4" in bridge.lower_to_cuda(gradient.traced(gradient.choose(columns, torch.bfloat16)), arch)
