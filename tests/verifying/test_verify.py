import os
import subprocess
import sys
from pathlib import Path

import nbformat
import own_kernels as kernels
import pytest
import tilelang
import tilelang.language as T
import torch
from nbclient import NotebookClient
from own_calls import CALLS, normal, of_layer_norm, of_matmul, of_rms_norm, of_row_max, of_tree_sum

from softmax_lab import CheckFailed, verify

HERE = Path(__file__).parent


def failure_of(call):
    with pytest.raises(CheckFailed) as caught:
        call()
    return caught.value


def shown(capsys):
    return " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", CALLS)
def test_a_right_kernel_passes_and_a_wrong_one_is_told_its_mistake(name, capsys):
    call, mistake = CALLS[name]
    if mistake:
        assert failure_of(call).mistake == mistake
    else:
        assert call() is None
        assert shown(capsys).startswith("✓")


def test_a_failure_is_shrunk_and_has_its_line_and_is_not_printed_as_well(capsys):
    failure = failure_of(of_row_max("padding"))
    assert failure.report.finding.evidence.startswith("On A = [[-")
    assert failure.report.finding.line.text == "x[j] = A[b, column]"
    assert "hint(" not in str(failure)
    assert not shown(capsys)


def test_the_report_says_which_shapes_the_kernel_rules_out(capsys):
    of_layer_norm()()
    assert "Not tried: axis 1 of A above 256" in shown(capsys)
    of_matmul(size=64, slip="asserts")()
    assert "`assert K % depth == 0`" in shown(capsys)


def test_an_assertion_in_the_reference_rules_values_out(capsys):
    def of_positive_values(x):
        assert (x >= 0).all()
        return x.amax(1)

    of_row_max("padding", of_positive_values)()
    assert "because the reference stops at line" in shown(capsys)


def test_a_large_example_is_cut_down_and_the_report_says_so(capsys):
    of_rms_norm(shape=(4096, 2048))()
    assert "too large to simulate" in shown(capsys)


def test_a_kernel_that_the_simulator_refuses_is_not_verified():
    @tilelang.jit
    def calls_c(A):
        A: T.Tensor((32,), "float32")
        B = T.empty((32,), "float32")
        with T.Kernel(1, threads=32):
            for i in T.Parallel(32):
                B[i] = T.call_extern("float32", "my_own_function", A[i])
        return B

    assert failure_of(lambda: verify(calls_c, torch.exp, normal(32))).report.status == "unchecked"


def test_a_reference_that_does_not_run_is_not_held_against_the_kernel():
    failure = failure_of(of_tree_sum(reference=lambda x: x.sum(5)))
    assert failure.report.status == "unchecked"
    assert "The reference did not run" in str(failure)


def test_misplaced_arguments_are_named():
    with pytest.raises(TypeError, match="second argument is of type Tensor"):
        verify(kernels.tree_sum, normal(2, 3))
    with pytest.raises(ValueError, match="meta"):
        verify(kernels.tree_sum, torch.sum, torch.empty(2, 3, device="meta"))


def test_it_stores_nothing_and_leaves_the_example_as_it_was():
    x, total = normal(256), torch.zeros(1)
    verify(kernels.total, torch.sum, x, total)
    assert total.item() == 0
    assert not list(Path(os.environ["SOFTMAX_LAB_HOME"]).iterdir())


@pytest.mark.slow
def test_a_notebook_shows_each_report_once():
    cells = ["from own_calls import of_row_max\nof_row_max()()", "of_row_max('padding')()"]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, allow_errors=True, resources={"metadata": {"path": str(HERE)}}).execute()
    passed, failed = (str(cell.outputs) for cell in notebook.cells)
    assert passed.count("'text/html'") == failed.count("'text/html'") == 1
    assert notebook.cells[1].outputs[-1].traceback == [
        "row_max has not passed yet. The report above says why."
    ]


@pytest.mark.slow
def test_a_failure_reads_well_in_pytest_under_simulate(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import torch\nfrom own_kernels import row_max\nfrom softmax_lab import verify\n\n"
        "x = torch.rand(4, 256, device='cuda')\n\n"
        "def reference(x):\n    return x.amax(1)\n\n"
        "def test_right():\n    verify(row_max, reference, x, BLOCK_M=128)\n\n"
        "def test_wrong():\n    verify(row_max, reference, x, BLOCK_M=128, slip='padding')\n"
    )
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "softmax_lab", "simulate", "-m", "pytest", "-q"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": path, "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert "1 failed, 1 passed" in done.stdout, done.stdout + done.stderr
    assert "Places past the end of a tensor were counted as 0." in done.stdout
    assert "own_kernels.py:" not in done.stdout and "calling.py" not in done.stdout
