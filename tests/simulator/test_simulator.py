import inspect

import pytest
import tilelang
import tilelang.language as T
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kernel_zoo import ZOO
from softmax_lab import catalog, device
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.softmax_cases import level_1_tolerance
from softmax_lab.execution.answer_file import load_file
from softmax_lab.execution.launching import launch_on_gpu, simulate_traced
from softmax_lab.simulator.program import TooLarge, Unsupported

two_pass = load_file(catalog.solution_path("two_pass_kernel"), "tl_softmax")


def simulate(kernel, *args):
    return simulate_traced(bridge.trace(kernel, *args), args)


def arbitrary(simulation):
    return [(hazard.kind, hazard.line.text) for hazard in simulation.hazards if hazard.makes_result_arbitrary]


@pytest.mark.parametrize("name", ZOO)
def test_each_construct_gives_torchs_answer(name):
    kernel, args, expected, tolerance = ZOO[name]
    simulation = simulate(kernel, *args)
    torch.testing.assert_close(simulation.result, expected(*args), **tolerance)
    assert not arbitrary(simulation)


@pytest.mark.skipif(not device.gpu(), reason="needs a GPU")
@pytest.mark.parametrize("name", ZOO)
def test_each_construct_gives_the_gpus_answer(name):
    kernel, args, _, tolerance = ZOO[name]
    on_gpu, _ = launch_on_gpu(bridge.trace(kernel, *args), args)
    torch.testing.assert_close(simulate(kernel, *args).result, on_gpu, **tolerance)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 40), st.integers(1, 300), st.sampled_from([1, 2, 4, 16]), st.sampled_from([8, 32, 256]))
def test_two_pass_kernel_over_shapes_and_block_sizes(n, m, block_n, block_m):
    x = 5 * torch.randn(n, m, generator=torch.Generator().manual_seed(n * m))
    simulation = simulate(two_pass, x, block_n, block_m)
    torch.testing.assert_close(simulation.result, x.softmax(1), rtol=level_1_tolerance(x).relative, atol=0)
    assert (simulation.reads["A"] == 2).all() and (simulation.writes["B"] == 1).all()
    assert (simulation.bytes_read, simulation.bytes_written) == (2 * x.nbytes, x.nbytes)
    assert simulation.blocks == -(-n // block_n)
    assert (simulation.written_by["B"][:, 0] == torch.arange(n).numpy() // block_n).all()
    assert not arbitrary(simulation)


@tilelang.jit
def slip(A, which):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(2 if which == "blocks" else 1, threads=128) as block:
        tile = T.alloc_fragment((N, M), T.float32)
        total = T.alloc_fragment((N,), T.float32)
        unused = T.alloc_fragment((N,), T.float32)
        shared = T.alloc_shared((N,), T.float32)
        running = T.alloc_var(T.float32)
        T.copy(A, tile)
        if which != "uninitialised":
            T.clear(total)
        T.reduce_sum(tile, unused, dim=1, clear=False)
        T.reduce_sum(tile, total, dim=1, clear=False)
        T.copy(total, shared)
        if which == "threads":
            for i, j in T.Parallel(N, M):
                total[i] += tile[i, j]
        if which == "variable":
            for j in T.Parallel(M):
                running += A[0, j]
        if which == "everyone":
            shared[0] += 1
        if which == "external":
            T.call_extern("int32", "clock")
        for i in T.Parallel(N):
            B[i] = total[i] + shared[i + (1 if which == "shared" else 0)] + running + block + A[i + N, 0]
    return B


@pytest.mark.parametrize(
    "which, kind, line",
    [
        ("uninitialised", "uninitialised_read", "T.reduce_sum(tile, total"),
        ("threads", "data_race", "total[i] += tile"),
        ("variable", "data_race", "for j in T.Parallel(M)"),
        ("everyone", "data_race", "shared[0] += 1"),
        ("blocks", "data_race", "B[i] ="),
        ("shared", "out_of_bounds_read", "B[i] ="),
    ],
)
def test_a_hazard_that_reaches_the_output_is_found_at_its_line(which, kind, line):
    ((found_kind, found_line),) = arbitrary(simulate(slip, torch.randn(16, 256), which))
    assert found_kind == kind and found_line.startswith(line)


def test_harmless_hazards_are_recorded_but_not_blamed():
    simulation = simulate(slip, torch.randn(16, 256), "none")
    assert not arbitrary(simulation)
    found = {hazard.kind: hazard for hazard in simulation.hazards}
    assert not found["uninitialised_read"].reaches_output
    outside = found["out_of_bounds_read"]
    assert (outside.element, outside.count, outside.reaches_output) == ("A[16, 0]", 16, True)
    lines, first = inspect.getsourcelines(bridge.plain_function(slip))
    assert outside.line == first + len(lines) - 2


@tilelang.jit
def guarded_bias(A, Bias):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    Bias: T.Tensor((N,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(1, threads=128):
        for i, j in T.Parallel(N, 64):
            if j < M:
                B[i, j] = A[i, j] + Bias[i]
    return B


@pytest.mark.parametrize("columns", [64, 50])
def test_a_load_that_a_row_shares_counts_once_whether_or_not_the_tile_is_full(columns):
    reads = simulate(guarded_bias, torch.zeros(2, columns), torch.zeros(2)).reads
    assert reads["Bias"].tolist() == [1, 1] and (reads["A"] == 1).all()


def test_a_missing_construct_is_named():
    with pytest.raises(Unsupported, match="the external function clock") as raised:
        simulate(slip, torch.randn(16, 256), "external")
    assert raised.value.line.text == 'T.call_extern("int32", "clock")'


def test_a_huge_fragment_is_refused():
    with pytest.raises(TooLarge, match="limit is 33,554,432"):
        simulate(two_pass, torch.randn(3, 7), 2**14, 2**14)


def test_fingerprint_follows_the_code_and_not_its_spelling(tmp_path):
    source = catalog.solution_path("two_pass_kernel").read_text()

    def fingerprint(text, **options):
        (tmp_path / "k.py").write_text(text)
        kernel = load_file(tmp_path / "k.py", "tl_softmax")
        return bridge.trace(kernel, torch.empty(64, 512, device="meta"), 16, 256, **options).fingerprint

    assert fingerprint("# a comment\n" + source.replace("BLOCK_N", "ROWS")) == fingerprint(source)
    assert fingerprint(source.replace("T.exp2", "T.exp")) != fingerprint(source)
    assert fingerprint(source, threads=256) != fingerprint(source)


robust = load_file(catalog.solution_path("robust_kernel"), "tl_softmax")


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.integers(1, 20),
    st.integers(1, 200),
    st.sampled_from([(1, 8), (4, 32), (16, 256)]),
    st.sampled_from([-torch.inf, -1e4, -1e9]),
    st.sampled_from(["causal", "left", "random"]),
    st.integers(0, 200),
)
def test_robust_kernel_over_masks(n, m, block_sizes, fill, pattern, reach):
    generator = torch.Generator().manual_seed(n * m)
    edge = torch.arange(m) - torch.arange(n)[:, None] - reach
    masks = {
        "causal": edge > 0,
        "left": edge < 0,
        "random": torch.rand(n, m, generator=generator) < reach / 200,
    }
    x = (5 * torch.randn(n, m, generator=generator)).masked_fill(masks[pattern], fill)
    result = simulate(robust, x, *block_sizes).result
    torch.testing.assert_close(result, x.double().softmax(1).float(), rtol=5e-5, atol=2e-38, equal_nan=True)


@tilelang.jit
def each_threads_own(A, steps):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128, 128), T.float32)
    total = T.empty((1,), T.float32)
    with T.Kernel(1, threads=128):
        t, own = T.get_thread_binding(), T.alloc_var(T.float32)
        gathered, summed = T.alloc_fragment((128,), T.float32), T.alloc_fragment((1,), T.float32)
        own = A[t]
        for j in T.Parallel(128):
            gathered[j] = own
        T.reduce_sum(gathered, summed, dim=0)
        total[0] = summed[0]
        for k in T.Parallel(steps):
            B[t, k] = own
    return B, total


def test_an_iteration_of_a_parallel_loop_sees_the_values_of_the_thread_that_takes_it():
    x = torch.arange(128.0)
    simulation = simulate_traced(bridge.trace(each_threads_own, x, 8), (x, 8))
    assert simulation.result[1] == x.sum()
    assert simulation.writes["B"].sum() == 8  # not 8 for each thread
