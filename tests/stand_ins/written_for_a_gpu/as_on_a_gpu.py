"""Tests that pass on a GPU, and so must under `softmax-lab simulate -m pytest`."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import doubling
import pytest
import tilelang
import tilelang.testing
import torch
from tilelang.autotuner import AutoTuner
from tilelang.carver.arch import driver
from torch.utils.checkpoint import checkpoint

GPU = torch.device("cuda", 0)
CONFIGS = [
    {"block": 32, "padding": 4096},
    {"block": 32, "padding": 1},
]  # the first needs too much shared memory


def loaded(tensor):
    torch.save(tensor, file := io.BytesIO())
    file.seek(0)
    return torch.load(file, map_location="cuda")


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(3, device="cuda"),
        lambda: torch.ones(3, device="cuda:0"),
        lambda: torch.ones(3, device=0),
        lambda: torch.ones(3, device=torch.device(torch.cuda.current_device())),
        lambda: torch.ones(3).cuda(),
        lambda: torch.ones(3, pin_memory=True).pin_memory().to("cuda", non_blocking=True),
        lambda: torch.ones(3).to(device=GPU, dtype=torch.half),
        lambda: torch.ones(3).to(torch.ones(1).cuda()),
        lambda: torch.ones(3).type_as(torch.ones(1).cuda()),
        lambda: torch.as_tensor(torch.ones(3).numpy(), device="cuda"),
        lambda: torch.ones_like(torch.zeros(3, device="cuda")).half()[:].to(torch.float),
        lambda: torch.cat([torch.ones(1).cuda(), torch.ones(2).cuda()]).sort().values,
        lambda: copy.deepcopy(torch.ones(3).cuda()),
        lambda: loaded(torch.ones(3)),
        lambda: torch.nn.LayerNorm(3).cuda().weight,
        lambda: torch.nn.LayerNorm(3).to("cuda", torch.half).weight,
        lambda: ThreadPoolExecutor().submit(torch.ones, 3, device="cuda").result(),
    ],
)
def test_a_tensor_gets_to_the_gpu(make):
    x = make()
    assert (x.is_cuda, x.is_cpu, x.device, x.get_device(), x.tolist()) == (True, False, GPU, 0, [1, 1, 1])
    assert x.cuda() is x and x.cpu().device.type == x.to("cpu").device.type == "cpu"


def test_a_move_makes_a_copy():
    x = torch.zeros(3)
    y = x.cuda().add_(1)
    y.cpu().add_(1)
    assert (x.is_cuda, x.tolist(), y.tolist()) == (False, [0] * 3, [1] * 3)
    assert not x.copy_(y).is_cuda and not torch.zeros_like(y, device="cpu").is_cuda


def test_the_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and torch.nn.Linear(2, 2).weight.is_cuda
    torch.set_default_device("cuda")
    try:
        x = torch.randn(64)
        assert x.is_cuda and not x.cpu().is_cuda and not torch.ones(1, device="cpu").is_cuda
        assert torch.equal(doubling.eager(x), 2 * x)
    finally:
        torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


def test_seeds_repeat():
    def draws():
        torch.cuda.manual_seed(1)
        generator = torch.Generator(device="cuda").manual_seed(2)
        assert generator.device.type == "cuda" and isinstance(torch.default_generator, torch.Generator)
        return torch.rand(2, device="cuda").tolist(), torch.rand(
            2, device="cuda", generator=generator
        ).tolist()

    assert draws() == draws()


def test_the_card():
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    assert torch.cuda.is_available() and torch.cuda.get_device_capability() == (card.major, card.minor)
    assert card.multi_processor_count == driver.get_num_sms()
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="cuda:9")


def test_streams():
    stream, x = torch.cuda.Stream(), torch.randn(64, device="cuda")
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.device(x.device), torch.cuda.stream(stream):
        y = doubling.eager(x)
    stream.record_event().synchronize()
    assert torch.equal(y, 2 * x)


def test_division_by_a_number_multiplies_by_its_reciprocal():
    x = torch.arange(1.0, 100, device="cuda")
    assert torch.equal(x / 448, x * (1 / 448)) and not torch.equal((x / 448).cpu(), x.cpu() / 448)


def test_a_triton_kernel_runs():
    pytest.importorskip("triton")
    from triton_doubling import double

    x = torch.randn(64, device="cuda")
    double[(2,)](x, y := torch.empty_like(x), 32)
    assert y.is_cuda and torch.equal(y, doubling.eager(x))


def test_autocast():
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float16 and torch.is_autocast_enabled("cuda")
    with torch.autocast("cuda", torch.bfloat16):
        assert (x @ x).dtype == torch.bfloat16
    assert (x @ x).dtype == torch.float32


@tilelang.testing.requires_cuda
@tilelang.testing.requires_cuda_compute_version_ge(8)
@pytest.mark.parametrize(
    "build",
    [
        lambda: doubling.eager,
        lambda: lambda x: doubling.eager(X=x, block=32),
        lambda: doubling.eager.compile(N=64),
        lambda: doubling.factory(64),
        lambda: doubling.factory.par_compile([{"n": 64}])[0],
        lambda: tilelang.compile(doubling.program(64), out_idx=-1, target="cuda"),
        lambda: tilelang.autotune(configs=CONFIGS)(tilelang.jit(out_idx=[1])(doubling.program))(64),
    ],
)
def test_a_way_to_call(build):
    x = torch.randn(64, device="cuda")
    torch.testing.assert_close(build()(x), 2 * x)


def test_the_tuner_holds_configurations_to_the_reference():
    def build(n=None):
        return doubling.program(n)

    def reference(x):
        return 2 * x if len(x) == 64 else x

    tuner = AutoTuner.from_kernel(build, [{"n": 32}, {"n": 64}]).set_compile_args(out_idx=[1])
    assert tuner.set_profile_args(ref_prog=reference, cache_input_tensors=False).run().config == {"n": 64}


def test_a_compiled_kernel_has_its_source_and_its_profiler():
    kernel = doubling.factory(64)
    assert "__global__" in kernel.get_kernel_source()
    kernel.get_profiler().assert_allclose(lambda x: 2 * x)
    with pytest.raises(AssertionError):
        kernel.get_profiler().assert_allclose(lambda x: 3 * x)
    with pytest.raises(RuntimeError):
        kernel(torch.ones(64, dtype=torch.half, device="cuda"))


def test_a_kernel_writes_its_arguments():
    x, rows = torch.ones(64, device="cuda"), torch.zeros(2, 64, device="cuda")
    doubling.twice_over(x, rows[1])
    doubling.twice_over(rows[1], rows[0])
    doubling.twice_over(x, x)
    assert (rows[:, 0].tolist(), x.tolist()) == ([9, 3], [4] * 64)


def test_a_repeated_call_sees_what_has_changed():
    x = torch.ones(64, device="cuda")
    doubling.eager(x).zero_()
    assert doubling.eager(x)[0] == 2 and doubling.eager(x.add_(1))[0] == 4


class Double(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return doubling.eager(x)

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda and torch.ones(1, device=gradient.device).is_cuda
        return doubling.eager(gradient.contiguous())


def test_a_kernel_trains():
    weights = torch.nn.Parameter(torch.zeros(64, device="cuda"))
    optimiser = torch.optim.SGD([weights], lr=1)
    Double.apply(weights).sum().backward()
    optimiser.step()
    assert weights.grad.is_cuda and weights.tolist() == [-2] * 64


def test_a_checkpoint():
    x = torch.zeros(64, device="cuda", requires_grad=True)
    checkpoint(lambda x: Double.apply(x).exp(), x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [2] * 64


def test_a_custom_operator_has_a_kernel_for_each_device():
    @torch.library.custom_op("written_for_a_gpu::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return doubling.eager(x) + torch.zeros(1, device="cuda") * x.is_cuda

    double.register_kernel("cpu")(lambda x: -x)
    assert (double(torch.ones(64).cuda())[0], double(torch.ones(64))[0]) == (2, -1)
