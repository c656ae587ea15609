"""What a check learns from a kernel's CUDA, where there is no GPU to run it."""

import pytest

from edited_answers import edited
from softmax_lab import catalog, device
from softmax_lab.checking.examination import examine
from softmax_lab.execution.answer_file import AnswerFile
from softmax_lab.execution.candidate import in_this_process
from softmax_lab.tilelang_bridge import compiling

pytestmark = pytest.mark.skipif(bool(device.gpu()), reason="with a GPU the kernel is run instead")

ROW_SUMS = """\
import tilelang
import tilelang.language as T
@tilelang.jit
def kernel(A, BLOCK_N, BLOCK_M):
    N, M = T.dynamic("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        staged = T.alloc_shared((BLOCK_N, BLOCK_M), T.float32)
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        T.clear(total)
        for k in T.Pipelined(T.ceildiv(M, BLOCK_M), num_stages=2):
            T.copy(A[block * BLOCK_N, k * BLOCK_M], staged)
            T.copy(staged, tile)
            T.reduce_sum(tile, total, dim=1, clear=False)
        T.copy(total, B[block * BLOCK_N])
    return B
"""
NO_BULK_COPY = ("], staged)", "], staged, disable_tma=True)")


@pytest.fixture
def report_on(tmp_path):
    def report(*edits):
        source = edited(ROW_SUMS, edits, everywhere=True)
        path = tmp_path / f"answer_{abs(hash(source))}.py"
        return examine(
            catalog.find("row_sum_kernel"), in_this_process(AnswerFile(str(path), source, "kernel").load), 0
        )

    return report


def test_a_copy_that_hopper_would_refuse_fails(report_on):
    report = report_on()
    assert report.mistake == "invalid_launch" and "H100 or H200" in report.text(), report.text()
    assert "T.copy" in report.finding.line.text


@pytest.mark.parametrize("cure", [("T.dynamic", "T.const"), NO_BULK_COPY])
def test_either_cure_that_the_report_names_ends_it(report_on, cure):
    report = report_on(cure)
    assert report.passed and "H100" not in report.text(), report.text()


def test_a_second_write_to_a_pipelined_tile_is_explained(report_on):
    doubling = "for i, j in T.Parallel(BLOCK_N, BLOCK_M): staged[i, j] = staged[i, j] * 2\n"
    halving = "T.copy(staged, tile)\n            for i, j in T.Parallel(BLOCK_N, BLOCK_M): tile[i, j] /= 2"
    report = report_on(("T.dynamic", "T.const"), ("T.copy(staged, tile)", f"{doubling}            {halving}"))
    assert report.mistake == "does_not_compile" and "second buffer" in report.text(), report.text()


def test_a_kernel_is_lowered_again_only_when_it_has_changed(report_on, monkeypatch):
    lower, lowered = compiling.lower_fully, []
    monkeypatch.setattr(compiling, "lower_fully", lambda *args: lowered.append(args) or lower(*args))
    for stages, count in ((3, 1), (3, 1), (4, 2)):
        assert report_on(NO_BULK_COPY, ("num_stages=2", f"num_stages={stages}")).passed
        assert len(lowered) == count


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        ([("threads=128", "threads=2048")], "2,048 threads"),
        ([("threads=128", "threads=(32, 64)")], "2,048 threads"),
        ([("threads=128", "threads=(1, 1, 128)")], "third size of its block is 128"),
        (
            [("threads=128) as block", "65536, threads=128) as (block, _)")],
            "second size of its grid is 65,536",
        ),
        ([("threads=128) as block", "1, 70000, threads=128) as (block, _, _)")], "third size of its grid"),
        ([NO_BULK_COPY, ("num_stages=2", "num_stages=16")], "262,656 bytes of shared memory"),
        (
            [
                NO_BULK_COPY,
                ("shared((BLOCK_N, BLOCK_M), T.float32", 'shared((BLOCK_N, BLOCK_M), T.float32, "shared"'),
                ("num_stages=2", "num_stages=4"),
            ],
            "49,152",
        ),
        ([("threads=128", "threads=1024")], "adds 128 threads"),
    ],
)
def test_a_launch_that_cuda_refuses_fails(report_on, edits, said):
    report = report_on(*edits)
    assert report.mistake == "invalid_launch" and said in report.finding.headline, report.text()
    assert "T.Kernel" in report.finding.line.text


def test_a_launch_at_the_limits_passes(report_on):
    report = report_on(NO_BULK_COPY, ("threads=128", "threads=1024"), ("num_stages=2", "num_stages=13"))
    assert report.passed, report.text()


HANDED_ON = """\
import tilelang
import tilelang.language as T
@tilelang.jit
def kernel(A, BLOCK_N, BLOCK_M):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    W = T.alloc_global((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=64) as block:
        m, s = T.alloc_var(T.float32), T.alloc_var(T.float32)
        # ANNOTATION
        for i in T.Serial(BLOCK_N):
            row = block * BLOCK_N + i
            if T.get_thread_binding() == 0:
                m = -T.infinity(T.float32)
                s = 0.0
                for j in T.Serial(M):
                    m = T.max(m, A[row, j])
                for j in T.Serial(M):
                    s += T.exp(A[row, j] - m)
                W[block] = m + T.log(s)
            T.sync_threads()
            for j in T.Parallel(M):
                B[row, j] = T.exp(A[row, j] - W[block])
            T.sync_threads()
    return B
"""


@pytest.mark.parametrize("annotation", ["pass", "T.annotate_restrict_buffers(W)"])
def test_a_read_that_the_compiler_moves_before_its_barrier_fails_until_it_is_annotated(annotation, tmp_path):
    answer = AnswerFile(str(tmp_path / "answer.py"), HANDED_ON.replace("# ANNOTATION", annotation), "kernel")
    report = examine(catalog.find("two_pass_kernel"), in_this_process(answer.load), 0)
    if annotation == "pass":
        assert report.mistake == "data_race" and "W[block])" in report.finding.line.text, report.text()
        assert "annotate_restrict_buffers(W)" in report.finding.evidence
    else:
        assert report.passed and "nvcc" not in report.text(), report.text()
