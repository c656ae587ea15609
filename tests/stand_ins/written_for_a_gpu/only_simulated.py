"""Tests of what `softmax-lab simulate` does where it cannot do what a GPU does."""

import math
import statistics
import time
import timeit

import doubling
import pytest
import tilelang
import torch
from tilelang.profiler import do_bench

from softmax_lab.stand_ins import installing, launches
from softmax_lab.stand_ins.settings import KEEP_GOING_VARIABLE
from softmax_lab.stand_ins.stopping import ArbitraryResult, NotSimulated


def ones(n=64):
    return torch.ones(n, device="cuda")


def by_events(work):
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    work()
    end.record()
    return start.elapsed_time(end)


def by_clock(clock):
    def measure(work):
        start = clock()
        work()
        torch.cuda.synchronize()
        return (clock() - start) / 100

    return measure


def by_profiler(work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
    assert "simulated" in profile.key_averages().table(sort_by="cuda_time_total")
    return sum(each.self_device_time_total for each in profile.key_averages())


@pytest.mark.parametrize("subject", [doubling.eager, torch.exp])
@pytest.mark.parametrize(
    "measure",
    [
        do_bench,
        lambda work: do_bench(work, quantiles=[0.5, 0.8], backend="cupti")[1],
        lambda work: pytest.importorskip("triton.testing").do_bench(work),
        lambda work: timeit.timeit(work, number=2),
        by_events,
        by_profiler,
        by_clock(lambda: time.perf_counter()),
        by_clock(lambda: time.time() * 1000),
        by_clock(lambda: time.monotonic_ns()),
    ],
)
def test_no_time_is_given(measure, subject):
    x = ones()
    assert math.isnan(measure(lambda: subject(x)))


def test_times_can_be_summed_up():
    times = [by_events(ones) * 1000 for _ in range(3)]
    assert all(
        math.isnan(each(times)) for each in (statistics.mean, statistics.median, statistics.stdev, min)
    )
    assert sum(times) / 3 > 0 and not times[0] / times[1] > 1 and not times[0] > times[1]


def test_nor_by_a_tuner_or_a_kernels_profiler():
    kernel = tilelang.autotune(configs=[{"block": 32}, {"block": 64}])(doubling.factory)(64)
    assert kernel.config == {"block": 32}
    assert math.isnan(kernel.latency) and math.isnan(kernel.get_profiler().do_bench())


def test_the_clock_is_true_of_other_work_and_waiting_for_it_ends():
    assert by_clock(time.perf_counter)(lambda: torch.ones(3).exp()) >= 0
    start = time.time()
    ones()
    assert time.time() - start > 1000 and not time.time() - start < 1000


def test_a_benchmarks_loop_is_simulated_once(monkeypatch):
    calls, simulate = [], launches.simulate_program
    monkeypatch.setattr(launches, "simulate_program", lambda *args: calls.append(1) or simulate(*args))
    x = torch.randn(64, device="cuda")
    results = [doubling.eager(x) for _ in range(100)]
    assert len(calls) == 1 and torch.equal(results[-1], 2 * x)


@pytest.mark.parametrize(
    ("work", "stop", "words"),
    [
        (
            lambda: doubling.eager(ones(), slip="external"),
            NotSimulated,
            r"(?s)does not support.*Line \d+:.*cbrtf",
        ),
        (lambda: doubling.eager(ones().cumsum(0), slip="race"), ArbitraryResult, r"several \w+ use Y\[0\]"),
        (lambda: doubling.eager(ones(), slip="unfilled"), ArbitraryResult, r"read tile\[0\] before"),
        (lambda: doubling.eager(ones(70), slip="tail"), ArbitraryResult, r"6 of the 70 .* at Y\[64\]"),
        (lambda: doubling.reverse_without_barrier(ones(128)), ArbitraryResult, "no barrier"),
        (lambda: doubling.twice_over((x := ones())[1:], x[:-1]), NotSimulated, "X and Y share"),
        (lambda: doubling.repeated(ones(2**16), 2**17), NotSimulated, "8,589,934,592 values.*limit is"),
        (
            lambda: doubling.repeated(torch.empty(2**26, device="cuda"), 1),
            NotSimulated,
            "limit is 33,554,432",
        ),
        (lambda: torch.randn(2**20, 2**20, device="cuda"), NotSimulated, "limit is 268,435,456"),
        (lambda: torch.empty(2**29).cuda(), NotSimulated, "limit is 268,435,456"),
        (lambda: torch.cuda.CUDAGraph(), NotSimulated, "CUDA graphs"),
    ],
)
def test_it_stops_past_any_fallback(work, stop, words):
    with pytest.raises(stop, match=words) as stopped:
        work()
    assert not isinstance(stopped.value, Exception)


def test_what_nothing_wrote_is_never_right_by_luck(monkeypatch):
    assert torch.empty_like(ones()).isnan().all()
    monkeypatch.setenv(KEEP_GOING_VARIABLE, "1")
    with pytest.warns(match="never written"):
        y = doubling.eager(ones(70), slip="tail")
    assert y[:64].eq(2).all() and y[64:].isnan().all()


def test_a_race_can_be_a_warning(monkeypatch):
    monkeypatch.setenv(KEEP_GOING_VARIABLE, "1")
    with pytest.warns(match="no barrier"):
        assert doubling.reverse_without_barrier(ones(128).cumsum(0))[0] == 128


def test_another_card_can_be_compiled_for():
    installing.show_card("sm_80")
    try:
        kernel = tilelang.compile(doubling.program(64), out_idx=[1])
        assert torch.cuda.get_device_capability() == (8, 0) and kernel.target.attrs["arch"] == "sm_80"
        assert kernel(ones()).eq(2).all()
    finally:
        installing.show_card("sm_90")


def test_a_cpu_tensor_is_warned_of():
    with pytest.warns(match="a GPU would refuse"):
        assert doubling.eager(torch.ones(64)).tolist() == [2] * 64
