"""Whatever an answer does, there is a report, and the next check works."""

import os
import signal
import sys
import threading

import psutil
import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import CheckFailed, catalog, check, device, run, steps
from softmax_lab.checking.verdict import judge
from softmax_lab.errors import DoesNotCompile, RunFailed, TimedOut, WorkerDied
from softmax_lab.execution import worker
from softmax_lab.execution.running import cuda_source
from softmax_lab.tilelang_bridge.compiling import without_long_unrolls


@pytest.fixture(autouse=True)
def the_next_check_works():
    yield
    check("naive_softmax", lambda x: x.exp() / x.exp().sum(1, keepdim=True))


def report_on(answer, exercise="naive_softmax"):
    with pytest.raises(CheckFailed) as raised:
        check(exercise, answer)
    return raised.value.report


def forever(x):
    return forever(x)


@pytest.mark.parametrize(
    "answer, words",
    [
        (lambda x: sys.exit(3), "tried to exit"),
        (lambda x: os._exit(3), "exit status 3"),
        (lambda x: os.abort(), "ended"),
        (lambda x: torch.zeros(10**15), "more memory than there is"),
        (lambda x: input(), "EOFError"),
        (lambda x: 1 / 0, "divided by zero"),
        (forever, "RecursionError"),
    ],
)
def test_a_disaster_gives_a_report(answer, words):
    assert words in report_on(answer).finding.headline


def test_a_step_that_never_ends_is_stopped():
    def spin():
        steps.step("spinning", seconds=0.5)
        while True:
            pass

    with pytest.raises(TimedOut, match="spinning"):
        worker.call(spin)


def test_memory_that_keeps_growing_is_stopped():
    def hoard():
        kept = []
        while True:
            kept.append(torch.ones(2**20))

    with pytest.raises(WorkerDied, match="memory"):
        worker.call(hoard, memory=2**28)


def test_a_crash_while_compiling_is_blamed_on_the_compiler():
    def crash():
        steps.step("lowering to CUDA", compiling=True)
        os.write(2, b"Check failed: something")
        os.abort()

    with pytest.raises(DoesNotCompile) as raised:
        worker.call(crash)
    assert "Check failed" in raised.value.original


@pytest.mark.skipif(sys.platform == "win32", reason="sends itself a POSIX signal")
def test_an_interrupt_stops_the_worker():
    def spin():
        steps.step("spinning")
        while True:
            pass

    def interrupt(step):
        if step == "spinning":
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()

    process = worker.call(os.getpid)
    with pytest.raises(KeyboardInterrupt):
        worker.call(spin, on_progress=interrupt)
    assert not psutil.pid_exists(process)


def test_endless_printing_is_cut(capsys):
    report_on(lambda x: print("a" * 10**6) or x)
    assert len(capsys.readouterr().out) < 10**4


def test_the_learners_text_stays_text():
    def answer(x):
        raise ValueError("<script>alert(1)</script>")

    page = report_on(answer).html()
    assert "<script" not in page and "&lt;script&gt;" in page


def test_a_global_that_cannot_travel_is_explained():
    lock = threading.Lock()
    report = judge(catalog.find("naive_softmax"), lambda x: lock and x)
    assert report.status == "unchecked" and "global variable" in report.text()


@tilelang.jit
def refused(A, BLOCK_N, BLOCK_M, which):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(1, threads=128):
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        top = T.alloc_fragment((BLOCK_N,), T.float32)
        T.copy(A[0, 0], tile)
        T.reduce_max(tile, top, dim=1)
        if which == "rebind":
            best = top[0]
            for k in T.Serial(2):
                best = T.max(best, A[0, k])
            B[0, 0] = best
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            if which == "transposed":
                B[i, j] = tile[i, j] + tile[j, i]
            elif which == "builtin":
                B[i, j] = max(tile[i, j], 0.0)
            else:
                B[i, j] = tile[i, j] - top[i]
    return B


@pytest.mark.parametrize(
    "sizes, which, words",
    [
        ((1, 96), "", "It can with `"),
        ((32, 32), "transposed", "divide your fragments"),
        ((16, 256), "rebind", "T.alloc_var"),
        ((16, 256), "builtin", "T.max"),
    ],
)
def test_tilelangs_errors_become_a_sentence(sizes, which, words):
    with pytest.raises(DoesNotCompile, match=words) as raised:
        cuda_source(refused, torch.zeros(32, 512), *sizes, which)
    assert raised.value.original


@tilelang.jit
def wild_write(A):
    N = T.const("N")
    A: T.Tensor((N,), T.int32)
    B = T.empty((N,), T.int32)
    with T.Kernel(1, threads=32):
        shared = T.alloc_shared((32,), T.int32)
        for i in T.Parallel(32):
            shared[A[i]] = i
        for i in T.Parallel(32):
            B[i] = shared[31 - i]
    return B


def test_a_wild_write_is_reported(capsys):
    far = torch.arange(32, dtype=torch.int32) + 10**6
    if device.gpu():
        with pytest.raises(RunFailed, match="invalid memory access"):
            run(wild_write, far)
    else:
        run(wild_write, far)
        assert "outside shared" in capsys.readouterr().out
    assert run(wild_write, far - 10**6).tolist() == list(range(31, -1, -1))


def test_a_check_does_not_ask_nvcc_to_unroll_thousands_of_iterations():
    loop = "#pragma unroll\n  for (int i_8 = 0; i_8 < {}; ++i_8) {{"
    assert without_long_unrolls(loop.format(32)) == loop.format(32)
    assert without_long_unrolls(loop.format(2048)).startswith("#pragma unroll 1\n")
