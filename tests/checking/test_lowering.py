"""What a check learns from a kernel's CUDA, where there is no GPU to run it."""

import pytest

from edited_answers import edited
from softmax_lab import catalog, device
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.examination import examine
from softmax_lab.execution.answer_file import AnswerFile
from softmax_lab.execution.candidate import in_this_process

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


@pytest.fixture
def report_on(tmp_path):
    def report(*edits):
        source = edited(ROW_SUMS, edits, everywhere=True)
        path = tmp_path / f"answer_{abs(hash(source))}.py"
        return examine(
            catalog.find("row_sum_kernel"), in_this_process(AnswerFile(str(path), source, "kernel").load), 0
        )

    return report


def test_a_copy_that_hopper_would_refuse_passes_with_a_warning(report_on):
    report = report_on()
    assert report.passed and any("H100 or H200 would refuse" in note for note in report.notes), report.text()


@pytest.mark.parametrize("cure", [("T.dynamic", "T.const"), ("], staged)", "], staged, disable_tma=True)")])
def test_either_cure_that_the_warning_names_ends_it(report_on, cure):
    report = report_on(cure)
    assert report.passed and "H100" not in report.text(), report.text()


def test_a_second_write_to_a_pipelined_tile_is_explained(report_on):
    doubling = "for i, j in T.Parallel(BLOCK_N, BLOCK_M): staged[i, j] = staged[i, j] * 2\n"
    halving = "T.copy(staged, tile)\n            for i, j in T.Parallel(BLOCK_N, BLOCK_M): tile[i, j] /= 2"
    report = report_on(("T.dynamic", "T.const"), ("T.copy(staged, tile)", f"{doubling}            {halving}"))
    assert report.mistake == "does_not_compile" and "second buffer" in report.text(), report.text()


def test_a_kernel_is_lowered_again_only_when_it_has_changed(report_on, monkeypatch):
    lower, lowered = bridge.lower_to_cuda, []
    monkeypatch.setattr(bridge, "lower_to_cuda", lambda *args: lowered.append(args) or lower(*args))
    for stages, count in ((3, 1), (3, 1), (4, 2)):
        assert report_on(("num_stages=2", f"num_stages={stages}")).passed
        assert len(lowered) == count
