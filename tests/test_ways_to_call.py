"""Every way to write and call a kernel, in every function that takes one."""

import inspect
import json
import linecache
import subprocess
import sys
from functools import partial

import pytest
import tilelang
import tilelang.language as T
import torch

import calling_styles as styles
from softmax_lab import cli, cuda_source, device, profile, run, show_cuda, simulate, stages, step_through
from softmax_lab.errors import CannotRun, RunFailed
from softmax_lab.profiling.cards import cards
from softmax_lab.tilelang_bridge import AssumedCard, KernelCall, can_lower

X = torch.arange(64.0)
needs_cuda_passes = pytest.mark.skipif(not can_lower(), reason="this TileLang cannot generate CUDA")
without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="it is about machines with no GPU")

RETURNING = {
    "defaults": lambda use: use(styles.eager, X),
    "keywords": lambda use: use(styles.eager, threads=64, X=X, block=64),
    "constant by name": lambda use: use(styles.eager, X, N=64),
    "partial": lambda use: use(partial(styles.eager, threads=64), X),
    "closure with a dynamic size": lambda use: use(styles.closure(2), X),
    "scalar": lambda use: use(styles.with_scalar, X, factor=2),
    "scalar's default": lambda use: use(styles.with_scalar, X),
    "factory": lambda use: use(styles.factory, 64)(X),
    "factory with keywords": lambda use: use(styles.factory, n=64, threads=64)(X=X),
    "factory with a dynamic size": lambda use: use(styles.factory, styles.LENGTH)(X),
    "partial of a factory": lambda use: use(partial(styles.factory, 64))(X),
    "delegating factory": lambda use: use(styles.delegating_factory, 64)(X),
    "function that returns a kernel": lambda use: use(styles.closure, 2)(X),
    "optional tensor": lambda use: use(styles.optional_bias, 64, False)(X, None),
    "autotune": lambda use: use(styles.tuned_eager, X),
    "autotuned factory": lambda use: use(styles.tuned_factory, 64)(X),
    "compile": lambda use: use(styles.eager.compile(N=64), X),
    "called factory": lambda use: use(styles.factory(64), X),
    "tilelang.compile": lambda use: use(tilelang.compile(styles.plain_factory(64), out_idx=-1), X),
    "driver": lambda use: use(styles.persistent, 64, "driver")(X),
}
IN_PLACE = {
    "factory": lambda use, y: use(styles.factory_in_place, 64)(X, y),
    "plain factory": lambda use, y: use(styles.plain_factory, 64)(Y=y, X=X),
    "prim_func": lambda use, y: use(styles.plain_factory(64), X, y),
    "pointers": lambda use, y: use(styles.through_pointers)(X, y, 64),
    "eager pointers": lambda use, y: use(styles.eager_pointers, X, y, 64, torch.float32),
    "strides": lambda use, y: use(styles.strided, Y=y, X=X.repeat_interleave(3)[::3]),
}


@pytest.mark.parametrize("style", RETURNING)
def test_a_result_comes_back(style):
    assert torch.equal(RETURNING[style](run), 2 * X)


@pytest.mark.parametrize("style", IN_PLACE)
def test_an_output_is_written_in_place_through_a_view(style):
    rows = torch.zeros(2, 64)
    assert IN_PLACE[style](run, rows[1]) is None
    assert torch.equal(rows, torch.stack([0 * X, 2 * X]))


@needs_cuda_passes
@pytest.mark.parametrize(
    "call",
    [RETURNING[style] for style in ("keywords", "autotuned factory", "compile", "optional tensor")]
    + [partial(IN_PLACE[style], y=torch.zeros(64)) for style in ("prim_func", "pointers", "strides")],
)
def test_the_other_functions_take_the_same_calls(call):
    simulation = call(simulate)
    assert torch.equal(simulation.inputs_after[1] if simulation.result is None else simulation.result, 2 * X)
    assert "126" in repr(call(stages))
    history = call(step_through).history
    assert history.source[history.steps[0].line].strip().startswith("Y[")
    assert "__global__" in repr(call(show_cuda))
    assert call(profile).store_sectors == 8


def test_results_come_in_the_order_of_out_idx():
    total, twice = run(styles.two_results, 64)(X)
    assert total == X.sum() and torch.equal(twice, 2 * X)


def test_a_strided_output_leaves_its_gaps_alone():
    columns = torch.ones(64, 2)
    run(styles.strided, X[1:2].expand(64), columns[:, 1])
    assert columns.tolist() == [[1, 2]] * 64


def test_views_of_one_tensor_may_be_apart_or_the_same_but_not_overlap(capsys):
    columns = torch.ones(64, 2)
    run(styles.strided, columns[:, 0], columns[:, 1])
    run(styles.strided, columns[:, 1], columns[:, 1])
    assert columns.tolist() == [[1, 4]] * 64 and not capsys.readouterr().out
    line = torch.ones(65)
    with pytest.raises(CannotRun, match="writes Y, which overlaps another argument"):
        run(styles.strided, line[:-1], line[1:])
    assert (line == 1).all()


def test_a_tensor_that_is_given_twice_is_one_piece_of_memory():
    @tilelang.jit
    def halves(LEFT, RIGHT, X):
        LEFT: T.Tensor((4,), T.float32)
        RIGHT: T.Tensor((4,), T.float32)
        X: T.Tensor((4,), T.float32)
        with T.Kernel(1, threads=1):
            for i in T.Serial(2):
                LEFT[i] = X[i] + 10
                RIGHT[i + 2] = X[i + 2] + 20

    x = torch.arange(4.0)
    run(halves, x, x.view(4), X=x)
    assert x.tolist() == [10, 11, 22, 23]


def test_every_name_for_a_tensor_sees_what_was_stored_under_another():
    @tilelang.jit
    def running_sum(A, B, TOTALS):
        A: T.Tensor((4,), T.float32)
        B: T.Tensor((4,), T.float32)
        TOTALS: T.Tensor((4,), T.float32)
        with T.Kernel(1, threads=1):
            for i in T.Serial(3):
                TOTALS[i + 1] = A[i + 1] + B[i]

    x = torch.ones(4)
    run(running_sum, x, x, x)
    assert x.tolist() == [1, 2, 3, 4]


def test_a_kernel_can_read_a_dynamic_stride():
    assert torch.equal(run(styles.own_stride, X[::4]), 4 * X[::4])


@needs_cuda_passes
def test_a_profile_counts_the_gaps_of_a_meta_tensor():
    x, y = torch.empty(64, 8, device="meta")[:, 0], torch.empty(64, 2, device="meta")[:, 0]
    found = profile(styles.strided, x, y)
    assert (found.load_sectors, found.store_sectors) == (64, 16)


def test_a_size_may_be_a_formula():
    assert run(styles.differences, torch.tensor([0, 1, 4, 9], dtype=torch.int32)).tolist() == [1, 3, 5]


def test_a_keyword_is_the_kernels_unless_that_parameter_is_filled():
    assert "block 1 alone" not in repr(stages(styles.eager, X, block=1))
    assert "block 1 alone" in repr(stages(styles.eager, X, 16, block=1))
    assert "block 1 alone" in repr(stages(partial(styles.eager, block=16), X, block=1))
    assert "block 1 alone" in repr(stages(styles.factory, 64, block=16)(X, block=1))
    assert "block 1 alone" in repr(stages(styles.delegating_factory, 64, block=1)(X))
    assert step_through(styles.with_scalar, X, start=5).history.steps[0].stored["Y"][0] == 5
    assert str(inspect.signature(step_through)).startswith("(kernel, /, *args, block: int = 0")


@needs_cuda_passes
def test_threads_reach_the_kernel():
    assert "__launch_bounds__(256" in cuda_source(styles.eager, X, block=256, threads=256, arch="sm_80")


@pytest.mark.parametrize(
    ("call", "blocks", "said"),
    [
        (RETURNING["autotune"], 4, "the first of its 2 configurations: block=16, threads=32."),
        (lambda use: use(styles.tuned_eager, X, block=64), 1, "you gave: block=64, threads=32."),
        (lambda use: use(styles.tuned_factory, 64, 64)(X), 1, "you gave: block=64, threads=64."),
    ],
)
def test_an_autotuner_says_which_configuration_it_uses(call, blocks, said, capsys):
    assert call(simulate).blocks == blocks
    assert capsys.readouterr().out.count(said) == 1


@without_gpu
def test_an_autotuner_compiles_without_a_gpu(capsys):
    assert simulate(styles.tuned_factory(64), X).blocks == 4
    assert "the first of its 2 configurations" in capsys.readouterr().out
    assert simulate(styles.tuned_eager.compile(N=64, block=8), X).blocks == 8


@pytest.mark.parametrize("asking", styles.ASKING)
def test_a_kernel_learns_the_number_of_multiprocessors(asking):
    expected = device.gpu().multiprocessors if device.gpu() else 132
    assert simulate(styles.persistent, 64, asking)(X).blocks == expected
    assert simulate(styles.persistent(64, asking), X).blocks == expected


@without_gpu
def test_another_card_can_be_assumed_and_torch_is_left_as_it_was():
    before = torch.cuda.get_device_properties
    call = KernelCall(KernelCall.of(styles.persistent, 128, "imported"), (torch.empty(128),))
    assert "turn * 7" in call.trace(AssumedCard(multi_processor_count=7)).traced.function.script()
    assert torch.cuda.get_device_properties is before
    usual, model = AssumedCard(), cards()["H100"]
    assert (usual.multi_processor_count, usual.L2_cache_size) == (model.multiprocessors, model.l2_bytes)


@without_gpu
def test_a_direct_call_without_a_gpu_points_to_run():
    with pytest.raises(RuntimeError, match=r"no GPU here.*`run\(kernel"):
        styles.eager(X)


@needs_cuda_passes
def test_a_compiled_kernel_shows_its_cuda():
    assert "__launch_bounds__(64" in styles.factory(64, threads=64).get_kernel_source()


@needs_cuda_passes
@pytest.mark.parametrize(
    "words",
    [
        "eager X=64:float32 block=16",
        "factory 64 block=16 64:float32",
        "tuned_factory n=64 64:float32",
        "plain_factory 64 16 64:float32 Y=64:float32",
    ],
)
def test_the_profile_command_takes_keywords_and_factories(words, capsys):
    kernel, *args = words.split()
    assert cli.main(["profile", styles.__file__, *args, "--kernel", kernel, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["blocks"] == 4


@needs_cuda_passes
def test_an_assertion_stays_in_a_kernel_that_is_built_without_a_gpu():
    with pytest.raises(RunFailed, match="too large"):
        simulate(styles.only_small, X)


NOTEBOOK_CELL = """\
import tilelang.language as T

@T.prim_func
def total(X: T.Tensor((64,), "float32"), Y: T.Tensor((1,), "float32")):
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((64,), "float32")
        result = T.alloc_fragment((1,), "float32")
        T.copy(X, tile)
        T.reduce_sum(tile, result, dim=0)
        T.copy(result, Y)
"""


def cell(text, name, monkeypatch):
    """As a notebook runs it: the source is in no file."""
    filename, names = f"/no such folder/{name}.py", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, filename, (len(text), None, text.splitlines(True), filename))
    exec(compile(text, filename, "exec"), names)
    return names


def test_a_prim_func_from_a_notebook_keeps_its_lines(monkeypatch):
    kernel = cell(NOTEBOOK_CELL, "total", monkeypatch)["total"]
    history = step_through(kernel, X, torch.zeros(1)).history
    assert [step.line.text[:8] for step in history.steps] == ["T.copy(X", "T.reduce", "T.copy(r"]
    assert list(history.source) == list(range(3, 11))


POSTPONED_ANNOTATIONS = """\
from __future__ import annotations
import tilelang
import tilelang.language as T
import tilelang.language as T

DTYPE = "float32"

@tilelang.jit(out_idx=1)
def make(n):
    @T.prim_func
    def double(X: T.Tensor((n,), DTYPE), Y: T.Tensor((n,), DTYPE)):
        with T.Kernel(n, threads=32) as b:
            Y[b] = X[b] * 2
    return double
"""


def test_postponed_annotations_find_a_notebooks_names(monkeypatch):
    assert torch.equal(run(cell(POSTPONED_ANNOTATIONS, "make", monkeypatch)["make"], 64)(X), 2 * X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(styles.eager, X, thread=64), "has no parameter `thread`"),
        (lambda: run(styles.eager, X, N=32), r"shape \(32,\), but the tensor's is \(64,\)"),
        (lambda: run(styles.factory, 64, X), "second pair of brackets"),
        (lambda: run(styles.factory), "missing a required argument: 'n'"),
        (lambda: run(styles.factory, 64)(X, X), r"plain_factory\(X\) got 2 arguments"),
        (lambda: run(styles.factory, 32)(X), r"shape \(32,\)"),
        (lambda: run(styles.factory, 32)(X[::2]), r"\.contiguous\(\)"),
        (lambda: run(styles.factory, 64)(X.half()), "X as float32, but the tensor is float16"),
        (lambda: run(styles.factory, 64)([1.0]), "needs a torch tensor for X"),
        (lambda: run(styles.optional_bias, 64, True)(X, None), "uses Bias"),
        (lambda: run(styles.strided, X, torch.zeros(1).expand(64)), "writes Y, an expanded tensor"),
        (lambda: run(styles.eager, X.to("meta")), "got a meta tensor"),
        (lambda: run(styles.with_scalar, X, start=2**31), "int32, which cannot hold"),
        (lambda: run(styles.eager, None), "needs a torch tensor for X"),
        (lambda: run(styles.with_scalar, X, start=0.5), "start as a number of type int32, and got float"),
        (lambda: run(styles.through_pointers)(X, X.clone(), 65), r"shape \(65,\)"),
        (lambda: run(tilelang.jit(out_idx=2)(styles.plain_factory), 64)(X), "out_idx has 2"),
        (lambda: run(tilelang.autotune(configs=[])(styles.eager), X), "no configuration"),
        (lambda: simulate(abs, 3), "abs is not a TileLang kernel"),
    ],
)
def test_a_wrong_call_is_refused_by_name(call, message):
    with pytest.raises(RunFailed, match=message):
        call()


def test_importing_the_package_first_is_enough():
    code = (
        "import softmax_lab, sys; assert not {'torch', 'tilelang'} & {*sys.modules}\n"
        "from tilelang.carver.arch.driver import get_num_sms; print(get_num_sms())"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert int(printed.split()[-1]) == (device.card().multiprocessors if torch.cuda.is_available() else 132)
