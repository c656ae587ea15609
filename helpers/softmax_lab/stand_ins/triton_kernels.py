"""A script's Triton kernels, often its reference or its rival, run in Triton's own interpreter."""

from contextlib import ExitStack

from triton import testing

from ..ninetoothed_bridge import triton_internals
from .benchmarks import untimed

_IN_FORCE = ExitStack()  # never closed


def install() -> None:
    _IN_FORCE.enter_context(triton_internals.without_a_card())
    _IN_FORCE.enter_context(triton_internals.interpreting())
    testing.do_bench = untimed(testing.do_bench)
    testing.do_bench_cudagraph = untimed(testing.do_bench_cudagraph)
