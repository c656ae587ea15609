"""`profile` on kernels whose counts can be worked out by hand, and on some that a real card has counted."""

import json
import sys

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch

from fake_timer import FakeTimer
from places import ROOT
from softmax_lab import catalog, cli, device, profile
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.contract import meta
from softmax_lab.checking.verdict import judge
from softmax_lab.errors import InvalidLaunch, RunFailed
from softmax_lab.kernel_profile import as_profile
from softmax_lab.profiling import analysis
from softmax_lab.profiling.cards import cards, model_for
from softmax_lab.profiling.requests import IDLE, bank_passes
from softmax_lab.timing.one_kernel import measured

sys.path.append(str(ROOT / "benchmarks"))
from kernel_families.recorded import FOLDER, recorded_points  # noqa: E402

without_gpu = pytest.mark.skipif(bool(device.gpu()), reason="with a GPU the time is measured")


def quickly(kernel, *args, card="H200"):
    return as_profile(
        analysis.analyse(bridge.trace(kernel, *args), args, model_for(card), ask_compiler=False)
    )


@tilelang.jit
def every_other(A, STRIDE, threads):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N // STRIDE,), T.float32)
    with T.Kernel(N // STRIDE // threads, threads=threads) as block:
        at = block * threads + T.get_thread_binding()
        B[at] = A[at * STRIDE]
    return B


@pytest.mark.parametrize(("stride", "sectors"), [(1, 4), (2, 8), (8, 32), (64, 32)])
def test_sectors_follow_the_stride(stride, sectors):
    found = quickly(every_other, meta(2**26), stride, 256)
    warps = 2**26 // stride // 32
    assert (found.load_requests, found.load_sectors) == (warps, warps * sectors)
    assert (found.store_requests, found.store_sectors) == (warps, warps * 4)
    if stride >= 8:
        assert found.bottleneck == "uncoalesced" and "A[at * STRIDE]" in found.verdict.line.text


@pytest.mark.parametrize(
    ("size", "threads", "bottleneck"), [(1024, 256, "launch"), (2**24, 32, "tiny_blocks")]
)
def test_too_little_work_is_named(size, threads, bottleneck):
    assert quickly(every_other, meta(size), 1, threads).bottleneck == bottleneck


@pytest.mark.parametrize(
    ("addresses", "width", "passes"),
    [
        (np.arange(32) * 4, 4, (1, 1)),
        (np.zeros(32, int), 4, (1, 1)),  # one word goes to all
        (np.arange(32) * 8, 4, (2, 1)),
        (np.arange(32) * 128, 4, (32, 1)),
        (np.arange(32) * 132, 4, (1, 1)),
        (np.arange(32) * 2, 2, (1, 1)),
        (np.arange(32) * 16, 16, (4, 4)),
        (np.arange(32) * 128, 16, (32, 4)),
        (np.where(np.arange(32) < 3, np.arange(32) * 128, IDLE), 4, (3, 1)),
    ],
)
def test_passes_over_the_banks(addresses, width, passes):
    assert tuple(int(each[0]) for each in bank_passes(addresses[None], width)) == passes


@tilelang.jit
def grid_stride(A, BLOCKS):
    N = T.dynamic("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(BLOCKS, threads=128) as block:
        at = T.alloc_var(T.int32, init=block * 128 + T.get_thread_binding())
        while at < N:
            B[at] = A[at] + 1
            at += BLOCKS * 128
    return B


def test_a_long_while_loop_over_a_dynamic_size_is_counted_whole():
    found = quickly(grid_stride, meta(2**27), 2)
    assert (found.load_requests, found.bottleneck) == (2**22, "too_few_blocks")


def test_a_small_ragged_launch_is_counted_one_by_one():
    found = quickly(grid_stride, meta(1001), 2)
    assert (found.sampled, found.store_requests, found.store_sectors) == (False, 32, 126)


@tilelang.jit
def sums_of_lengths(A, LENGTHS):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    LENGTHS: T.Tensor((N,), T.int32)
    B = T.empty((N, 32), T.float32)
    with T.Kernel(N, threads=32) as row:
        t, total = T.get_thread_binding(), T.alloc_var(T.float32)
        for k in T.serial(LENGTHS[row]):
            total += A[row, k * 32 + t]
        B[row, t] = total
    return B


@without_gpu
def test_a_length_that_depends_on_data_gets_counts_and_no_time_until_the_data_is_given():
    found = profile(sums_of_lengths, meta(64, 4096), meta(64, dtype=torch.int32))
    assert (found.time_us, found.bottleneck, found.store_requests) == (None, None, 64)
    assert "depends on the data" in repr(found) and "no estimate" in found._repr_html_()
    found = profile(sums_of_lengths, meta(64, 4096), torch.full((64,), 100, dtype=torch.int32))
    assert found.time_us and found.load_requests == 64 * 101


@tilelang.jit
def one_total(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(N // 128, threads=128) as block:
        T.atomic_add(B[0], A[block * 128 + T.get_thread_binding()])
    return B


def test_many_atomics_get_no_time():
    found = quickly(one_total, meta(2**24))
    assert found.time_us is None and "atomic" in repr(found)


@tilelang.jit
def in_two_launches(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    W, B = T.empty((N,), T.float32), T.empty((N,), T.float32)
    with T.Kernel(N // 1024, threads=256) as block:
        for i in T.Parallel(1024):
            W[block * 1024 + i] = A[block * 1024 + i] * 2
    with T.Kernel(N // 1024, threads=256) as block:
        for i in T.Parallel(1024):
            B[block * 1024 + i] = W[block * 1024 + i] + 1
    return W, B


def test_two_launches_add_up_and_the_copy_does_not():
    found = quickly(in_two_launches, meta(2**26))
    assert found.load_sectors == 2 * 2**26 // 8 and found.useful_bytes == 2 * 4 * 2**26
    assert found.time_us == pytest.approx(2 * found.copy_us, rel=0.15)


@tilelang.jit
def doubled_twice(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        for k in T.serial(M // 1024):
            for j in T.Parallel(1024):
                B[row, k * 1024 + j] = A[row, k * 1024 + j] * 2
        for k in T.serial(M // 1024):
            for j in T.Parallel(1024):
                B[row, k * 1024 + j] *= 2
    return B


def test_reading_its_own_result_does_not_lengthen_the_copy_that_a_kernel_is_held_to():
    found = quickly(doubled_twice, meta(4096, 32768))
    assert found.useful_bytes == 2 * 4 * 4096 * 32768 and found.bottleneck == "repeated_reads"


@without_gpu
def test_an_estimate_is_labelled_wherever_it_shows():
    kernel = catalog.course_answer("two_pass_kernel")
    tall, wide = (profile(kernel, meta(8192, 4096), *tile, card="h200") for tile in ((16, 256), (1, 4096)))
    assert (tall.bottleneck, wide.bottleneck) == ("repeated_reads", "memory_bandwidth")
    assert not tall.measured and tall.registers and tall.spill_bytes == 0
    for shown in (repr(tall), tall._repr_html_(), tall.beside(wide).text, tall.beside(wide).html):
        assert "estimated for an H200; typical error" in shown
    assert all("estimated" in line for line in repr(tall).splitlines() if "µs" in line)


def test_a_measured_time_replaces_the_estimate():
    kernel, args = catalog.course_answer("two_pass_kernel"), (meta(8, 64), 1, 64)
    timer = FakeTimer()
    found = as_profile(measured(quickly(kernel, *args), bridge.trace(kernel, *args), args, timer))
    assert found.measured and found.time_us == found.copy_us == timer.reading
    assert f"measured on {timer.card.name}" in repr(found) and "estimated" not in repr(found)


def test_without_the_compiler_it_says_which_figures_are_missing(monkeypatch):
    monkeypatch.setattr(analysis, "compiler_figures", lambda *_: None)
    args = meta(2**20), 1, 256
    found = as_profile(analysis.analyse(bridge.trace(every_other, *args), args, model_for()))
    assert (found.registers, found.spill_bytes) == (None, None) and found.time_us
    assert "Registers and spills are missing" in repr(found)


@pytest.mark.parametrize(
    ("call", "error", "said"),
    [
        (lambda: profile(torch.softmax, meta(4, 4)), RunFailed, "not a TileLang kernel"),
        (lambda: profile(every_other, meta(1024)), RunFailed, "got 1 arguments"),
        (
            lambda: profile(every_other, meta(1024, dtype=torch.float16), 1, 32),
            RunFailed,
            "declares A as float32",
        ),
        (lambda: profile(every_other, meta(4096), 1, 2048), InvalidLaunch, "2,048 threads"),
        (lambda: profile(every_other, meta(8), 1, 32), RunFailed, "no blocks"),
        (lambda: profile(every_other, meta(1024), 1, 32, card="B200"), ValueError, "Choose from H100, H200"),
    ],
)
def test_bad_input_is_named(call, error, said):
    with pytest.raises(error, match=said):
        call()


def test_the_command_takes_shapes_or_an_exercises_own(capsys):
    path = str(catalog.solution_path("two_pass_kernel"))
    assert cli.main(["profile", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["blocks"] == 512
    assert cli.main(["profile", path, "64x4096", "16", "256"]) == 0
    assert "too_few_blocks" in capsys.readouterr().out
    for words, said in ((["64x4096:half8", "1", "1"], "no type"), (["--kernel", "other"], "tl_softmax")):
        assert cli.main(["profile", path, *words]) == 2
        assert said in capsys.readouterr().err


def test_a_passing_report_ends_with_its_speed():
    report = judge(catalog.find("two_pass_kernel"), catalog.course_answer("two_pass_kernel"))
    assert (
        report.passed
        and report.notes[-1].startswith("Speed at 8192×4096")
        and "estimated" in report.notes[-1]
    )


@pytest.mark.parametrize(
    "exercise",
    [each for each in catalog.all_exercises().values() if each.kind == "kernel"],
    ids=lambda each: each.id,
)
def test_the_courses_kernels_get_an_estimate_at_full_size(exercise):
    found = quickly(catalog.course_answer(exercise.id), *exercise.full_size)
    assert found.time_us >= found.copy_us


def one_of_each_family(path):
    return {point.family.name: (point, row) for point, row in reversed(recorded_points(path))}


def test_counts_and_times_agree_with_an_h200_on_one_point_of_each_family():
    counted, ratios = one_of_each_family(FOLDER / "H200" / "counters.json"), []
    for family, (point, row) in one_of_each_family(FOLDER / "H200" / "timings.json").items():
        traced, nsight = point.trace(), counted[family][1]
        assert traced.fingerprint == row["fingerprint"], f"{point.name} has changed since it was recorded"
        found = analysis.analyse(traced, point.arguments(), model_for("H200"), ask_compiler=False)
        assert (found.blocks, found.threads) == (row["blocks"], row["threads"])
        assert found.store_sectors == pytest.approx(nsight["store_sectors"], rel=0.05), point.name
        # nvcc may drop more repeated loads than the count does.
        assert found.load_sectors * nsight["load_requests"] == pytest.approx(
            nsight["load_sectors"] * found.load_requests, rel=0.1
        ), point.name
        ratios.append(found.time_us / row["time_us"])
    assert np.median(np.abs(np.array(ratios) - 1)) < 0.2


def test_each_card_says_whether_it_was_fitted_to_a_recording_of_its_own():
    for name, card in cards().items():
        path = FOLDER / name / "timings.json"
        assert card.recorded == (
            json.loads(path.read_text())["provenance"]["date"] if path.exists() else None
        )
