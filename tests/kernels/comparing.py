"""The shipped kernels beside torch in float64: on CUDA tensors where there is a GPU, and otherwise in the simulator."""

import math

import pytest
import torch

from softmax_lab import device, log_softmax, softmax
from softmax_lab.checking.compare import mismatches
from softmax_lab.checking.contract import TOLERANCES, Tolerance
from softmax_lab.checking.softmax_cases import LEVEL_2_TOLERANCE
from softmax_lab.kernels import choosing, launches, softmax_operators

WHERE = "cuda" if device.gpu() else "cpu"
DTYPES = [torch.float32, torch.float16, torch.bfloat16]
CARDS = {
    arch: device.Card(arch, capability, 132)
    for arch, capability in [("sm_75", (7, 5)), ("sm_80", (8, 0)), ("sm_90", (9, 0))]
}
TORCHS = {softmax: torch.softmax, log_softmax: torch.log_softmax}
needs_gpu = pytest.mark.skipif(WHERE == "cpu", reason="needs a GPU")


def scores(*shape, dtype=torch.float32, seed=0):
    return (3 * torch.randn(shape, generator=torch.Generator().manual_seed(seed))).to(WHERE, dtype)


def hard_rows(columns, dtype):
    x = scores(9, columns, dtype=dtype)
    x[1, columns // 2 :] = x[2, : columns - 1] = x[3] = -math.inf
    x[4, -1], x[5, 0], x[6, 0] = math.nan, math.inf, 100
    x[7] = torch.finfo(dtype).min
    return x


def plan_as_if_large(monkeypatch, arch="sm_90"):
    """A few rows then get the plan that very many would get on that card."""
    if WHERE == "cuda" and CARDS[arch].capability > device.card().capability:
        pytest.skip("this card has no clusters")
    monkeypatch.setattr(launches, "_planned", launches._planned.__wrapped__)  # without its cache
    monkeypatch.setattr(softmax_operators, "_MET", {})
    monkeypatch.setattr(
        launches, "choose", lambda job, _: choosing.choose(job._replace(rows=10**6), CARDS[arch])
    )


def assert_right(y, x, dim=-1, function=softmax):
    tolerance = LEVEL_2_TOLERANCE if y.dtype == torch.float32 else TOLERANCES[y.dtype]
    if function is log_softmax:
        tolerance = Tolerance(tolerance.relative, 1e-6)
    assert (y.shape, y.device, y.is_contiguous()) == (x.shape, x.device, True)
    assert not mismatches(y, TORCHS[function](x.double(), dim), tolerance).any()


def check(x, dim=-1, function=softmax):
    before = x.clone()
    y = function(x, dim)
    assert y.dtype == x.dtype
    assert_right(y, x, dim, function)
    torch.testing.assert_close(x, before, rtol=0, atol=0, equal_nan=True)


def check_gradient(x, dim=-1, g=None, function=softmax):
    """Within a few roundings of the two terms whose difference the gradient is."""
    # The offset makes the row's sum large, so that a stretch left out of it would show.
    g = scores(*x.shape, dtype=x.dtype, seed=1) + 2 if g is None else g
    x = x.detach().requires_grad_()
    result = function(x, dim)
    (got,) = torch.autograd.grad(result, x, g)
    assert (got.shape, got.dtype, got.device) == (x.shape, x.dtype, x.device)
    y, g = result.detach().double(), g.double()
    if function is softmax:
        first, second, size = y * g, y * (y * g).sum(dim, True), y * (y * g.abs()).sum(dim, True)
    else:
        first, second, size = g, y.exp() * g.sum(dim, True), y.exp() * g.abs().sum(dim, True)
    kind = torch.finfo(x.dtype)
    allowed = max(kind.eps, 1e-5) * (first.abs() + size) + max(kind.tiny * kind.eps, 1e-30)
    assert torch.equal(got.isnan(), (first - second).isnan())
    assert not ((got - (first - second)).abs() > allowed).any()
    return got
