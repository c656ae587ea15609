"""Taking a serial loop many steps at a time changes nothing that a simulation reports."""

# ruff: noqa: F842
import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus import CORPUS
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.execution.launching import simulate_traced
from softmax_lab.simulator import forecast, loop_batching
from softmax_lab.simulator.interpreter import Options


@tilelang.jit
def walk(A, how, dtype):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 4), threads=32) as block:
        total = T.alloc_fragment((4,), dtype)
        staged = T.alloc_shared((4, M), T.float32)
        if how != "uninitialised":
            T.clear(total)
        for i in T.Parallel(4):
            row = block * 4 + i
            for c in T.Serial(T.min(M, 40 + 9 * row) if how == "ragged" else M):
                if how == "staged":
                    staged[i, c] = T.exp(A[row, c])
                    total[i] += staged[i, c]
                elif how == "past the end":
                    total[i] += A[row, c + 20]
                elif how == "branches":
                    if A[row, c] > total[i]:
                        total[i] = A[row, c] - total[i] * 0.3
                    else:
                        total[i] = T.if_then_else(total[i] > 1 and c % 3 == 0, -total[i], total[i] * 0.9)
                elif how == "one address":
                    total[i] = total[i] * 0.5 + A[0, 0] * A[row, c]
                elif how == "chases":
                    total[i] += A[row, T.cast(T.abs(total[i]) * 7, T.int32) % M]
                else:
                    total[i] += A[row, c]
                B[row, c] = total[i]
    return B


@tilelang.jit
def steps_that_meet(A, how):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=1) as row:
        B[row, 0] = A[row, 0]
        for c in T.Serial(M - 1):
            if how == "running sum":
                B[row, c + 1] = B[row, c] + A[row, c + 1]
            elif how == "total in global memory":
                B[row, 0] += A[row, c + 1]
            else:
                B[0, (c + 5 * row) % M] = A[row, c]
    return B


@tilelang.jit
def one_stray_read(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=32):
        total = T.alloc_fragment((N,), T.float32)
        T.clear(total)
        for c in T.Serial(M):
            for i in T.Parallel(N):
                total[i] += A[i, T.if_then_else(c == 70, M, c)]
        T.copy(total, B)
    return B


def everything(simulation):
    result = simulation.result.float().nan_to_num(12345).numpy().tobytes()
    counts = [each.tobytes() for kind in ("reads", "writes") for each in getattr(simulation, kind).values()]
    hazards = sorted(
        (each.kind, each.buffer, each.line, each.reaches_output, each.count * each.kind.startswith("out_of"))
        for each in simulation.hazards
    )
    return result, counts, hazards


def steps_batched(kernel, *args):
    """Also asserts that batching and stepping agree."""
    traced, run_batch, batched = bridge.trace(kernel, *args), loop_batching.LoopBatcher.run_batch, []

    def counted(self, first):
        batched.append(run_batch(self, first))
        return batched[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop_batching.LoopBatcher, "run_batch", counted)
        stepping = simulate_traced(traced, args, Options(batch_loops=False))
        assert not batched
        assert everything(simulate_traced(traced, args, Options())) == everything(stepping)
    return sum(batched)


def scores(n, m):
    return torch.randn(n, m, generator=torch.Generator().manual_seed(n * m))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    "how", ["sum", "uninitialised", "ragged", "staged", "past the end", "branches", "one address"]
)
def test_a_batch_is_the_same_as_its_steps(how, dtype):
    assert steps_batched(walk, scores(7, 150), how, dtype) >= 70


def test_a_stray_read_midway_is_followed_to_the_output():
    assert steps_batched(one_stray_read, scores(4, 150)) == 148
    (hazard,) = simulate_traced(bridge.trace(one_stray_read, scores(4, 150)), (scores(4, 150),)).hazards
    assert (hazard.element, hazard.count, hazard.reaches_output) == ("A[0, 150]", 4, True)


def test_a_loop_longer_than_one_batch(monkeypatch):
    monkeypatch.setattr(loop_batching, "MOST_STEPS", 40)
    assert steps_batched(walk, scores(5, 205), "branches", "float32") == 200


@pytest.mark.parametrize("how", ["running sum", "total in global memory", "blocks overwrite each other"])
def test_steps_that_share_an_element_are_taken_one_by_one(how):
    assert steps_batched(steps_that_meet, scores(3, 100), how) == 0


def test_a_loop_that_cannot_be_forecast_is_stepped_through():
    assert steps_batched(walk, scores(7, 150), "chases", "float32") == 0


def test_only_the_steps_before_a_wrong_guess_are_kept(monkeypatch):
    honest = forecast.Forecast.trails

    def off_by_one_bit(self, body, running):
        trails = honest(self, body, running)
        for trail in trails.values():
            late = np.moveaxis(trail, self.axis, 0)[50:51]
            late[...] = np.nextafter(late, np.float32(np.inf))
        return trails

    monkeypatch.setattr(forecast.Forecast, "trails", off_by_one_bit)
    assert steps_batched(walk, scores(4, 120), "sum", "float32") == 100


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["thread_per_row_with_vars", "element_by_element_online", "raw_exp_into_uncleared_sum"]),
    st.integers(1, 20),
    st.integers(40, 200),
    st.sampled_from([0.0, 200.0, -torch.inf, torch.inf, torch.nan]),
)
def test_element_by_element_softmaxes(name, n, m, planted):
    x = scores(n, m)
    x[x > 1.5] = planted
    kernel = next(entry.answer for entry in CORPUS if entry.name == name)
    assert steps_batched(kernel, x, 16, 256) >= m - 1
