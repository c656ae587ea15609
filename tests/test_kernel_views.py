import math

import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch

from softmax_lab import tilelang_bridge as bridge
from softmax_lab.errors import CannotRun, RunFailed
from softmax_lab.execution import watching
from softmax_lab.figures.fragments import draw_step
from softmax_lab.kernel_views import show_cuda, stages, step_through
from softmax_lab.lessons.breaking_the_kernel.faulty_kernels import tl_taught
from softmax_lab.lessons.breaking_the_kernel.solutions.robust_kernel import tl_softmax
from softmax_lab.tilelang_bridge import KernelCall

MASKED = torch.tensor([[0.0] * 4 + [-math.inf] * 4])
SPIKE = torch.tensor([[100.0] + [0.0] * 7])


@tilelang.jit
def tl_log_of_inverse(A):
    """Rows past the end are read as 0, so they make +inf and NaN, which nothing stores."""
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=32):
        inverse = T.alloc_fragment((4,), T.float32)
        one = T.alloc_fragment((4,), T.float32)
        for i in T.Parallel(4):
            inverse[i] = 1 / A[i]  # <script>
        for i in T.Parallel(4):
            one[i] = inverse[i] * A[i]
        for i in T.Parallel(4):
            B[i] = T.log(one[i] * inverse[i])
    return B


def blamed_code(kernel, *args):
    return [line.text for line, _ in watching.survey(KernelCall(kernel, args), None).blamed]


def test_a_nan_is_traced_to_its_first_line():
    assert blamed_code(tl_taught, MASKED, 1, 4) == ["tile[i, j] = T.exp2(tile[i, j] - t[i])"]


def test_an_infinity_that_ends_as_zeros_is_traced():
    (code,) = blamed_code(tl_taught, SPIKE, 1, 4)
    assert code.startswith("lse[i] = t[i]")


def test_padding_and_masks_are_not_blamed():
    survey = watching.survey(KernelCall(tl_log_of_inverse, (torch.ones(3),)), None)
    assert [(stage.plus_infs, stage.nans) for stage in survey.stages] == [(1, 0), (0, 1), (0, 0)]
    assert survey.blamed == []
    assert blamed_code(tl_softmax, MASKED, 2, 4) == []


def test_a_nan_in_the_input_is_named_as_such():
    assert "already holds NaN" in repr(stages(tl_softmax, SPIKE * math.nan, 1, 4))


def test_the_table_gives_one_blocks_range_and_merges_long_loops():
    x = torch.arange(400.0).reshape(2, 200)
    load = next(
        stage
        for stage in watching.survey(KernelCall(tl_softmax, (x, 1, 4)), 1).stages
        if stage.buffer == "tile"
    )
    assert (load.when, load.low, load.high) == ("every k", 200, 399)


def test_source_text_is_escaped():
    x = torch.ones(3)
    for html in (stages(tl_log_of_inverse, x).html, step_through(tl_log_of_inverse, x).view.html):
        assert "&lt;script&gt;" in html and "<script>" not in html


def test_a_recording_holds_the_chosen_blocks_values():
    x = torch.arange(16.0).reshape(2, 8)
    recording = watching.record_block(KernelCall(tl_softmax, (x, 1, 4)), 1)
    assert recording.steps[2].stored["tile"].tolist() == [[8, 9, 10, 11]]
    assert np.allclose(recording.steps[-1].stored["B"], x.softmax(1)[1:, 4:])


def test_the_buttons_step_and_stop_at_the_ends():
    stepper = step_through(tl_taught, MASKED, 1, 4)
    stepper.back.click()
    assert "step 1 of" in stepper.screen.value and "tile: not yet written" in stepper.view.text
    for _ in range(8):
        stepper.forward.click()
    assert "tile: 4 × NaN" in stepper.view.text and "t: 1 × -inf" in stepper.view.text


@pytest.mark.parametrize("limit", ["MAX_STEPS", "MAX_VALUES"])
def test_truncation_is_stated(monkeypatch, limit):
    monkeypatch.setattr(watching, limit, 5)
    recording = watching.record_block(KernelCall(tl_softmax, (SPIKE, 1, 4)), 0)
    assert len(recording.steps) <= 5 and "Only the first" in draw_step(recording, 0).text


def test_a_wide_tile_is_drawn_in_colours():
    recording = watching.record_block(KernelCall(tl_taught, (torch.zeros(2, 1500), 2, 2048)), 0)
    assert '<img alt="0 to 0, 1,096 × -inf"' in draw_step(recording, 1).html


@pytest.mark.parametrize("tool", [stages, step_through])
def test_bad_input_is_explained(tool):
    for block in (-1, 1):
        with pytest.raises(CannotRun, match=f"no block {block}"):
            tool(tl_taught, SPIKE, 1, 4, block=block)
    with pytest.raises(RunFailed, match="not a TileLang kernel"):
        tool(torch.softmax, SPIKE)


def test_cuda_starts_at_the_kernel():
    if not bridge.can_lower():
        pytest.skip("TileLang cannot generate CUDA on this platform")
    view = show_cuda(tl_softmax, torch.zeros(1, 512), 1, 256)
    assert view.text.startswith('extern "C"') and "exp2f" in view.text and "#include" not in view.text
    assert "&lt;" in view.html
