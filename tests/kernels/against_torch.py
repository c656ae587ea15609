"""Holds a stand-in for one of torch's functions to torch's own result in float64."""

import pytest
import torch

from softmax_lab import device

DEVICE = "cuda" if device.gpu() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE != "cuda", reason="it needs a GPU")
needs_two_gpus = pytest.mark.skipif(
    DEVICE != "cuda" or torch.cuda.device_count() < 2, reason="it needs a second GPU"
)

# A few roundings in fp32; one in the narrow types, whose arithmetic is fp32.
TOLERANCE = {torch.float32: 4e-6, torch.float16: 2**-10, torch.bfloat16: 2**-7}
DTYPES = list(TOLERANCE)


def numbers(*shape, seed=0, dtype=torch.float32):
    """Values from -2 to 2 that every dtype holds exactly. They are not random, so vmap and compile take them."""
    steps = torch.arange(torch.Size(shape).numel(), dtype=torch.float64, device=DEVICE)
    return ((64 * torch.sin((steps + 1 + seed / 7) ** 2)).round() / 32).reshape(shape).to(dtype)


def like(tensor, seed=1):
    return numbers(*tensor.shape, seed=seed, dtype=tensor.dtype).to(tensor.device)


def assert_close(actual, expected, tolerance=None):
    """The error is relative to each value and, since gradients cancel, to the largest finite one too."""
    if isinstance(expected, tuple | list):
        for one, other in zip(actual, expected, strict=True):
            assert_close(one, other, tolerance)
        return
    tolerance = tolerance or TOLERANCE[actual.dtype]
    finite = expected[expected.isfinite()].abs()
    floor = tolerance * finite.max().item() / 2 if finite.numel() else 0
    torch.testing.assert_close(actual.double(), expected.double(), rtol=tolerance, atol=floor, equal_nan=True)


def value_and_gradient(function, x):
    x = x.detach().requires_grad_()
    y = function(x)
    (gradient,) = torch.autograd.grad(y, x, like(y))
    return y.detach(), gradient


def assert_stands_in(ours, theirs, x, use=value_and_gradient, tolerance=None):
    """`use(function, x)` gives tensors: ours have torch's dtypes, and the values that torch gives in float64."""
    before = x.clone()
    actual = use(ours, x)
    assert [each.dtype for each in actual] == [each.dtype for each in use(theirs, x)]
    assert_close(actual, use(theirs, x.double()), tolerance)
    torch.testing.assert_close(x, before, rtol=0, atol=0, equal_nan=True)


def compiled(function, backend="aot_eager", **options):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, backend=backend, **options)


def as_module(function):
    class Module(torch.nn.Module):
        def forward(self, inputs):
            return function(*inputs)

    return Module()


def on_a_busy_stream(function, x):
    """The input arrives late, so a kernel launched on any other stream reads zeros."""
    value_and_gradient(function, x)
    late = torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        results = value_and_gradient(function, late.copy_(x))
    torch.cuda.synchronize()
    return results


def captured(function, x):
    """A CUDA graph of the forward and backward passes, and the tensors that each replay fills."""
    on_a_busy_stream(function, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = value_and_gradient(function, x)
    return graph, results
