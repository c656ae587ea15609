"""`softmax`: brings any tensor into rows, and hands them to the kernel that `plans` picks."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

from .. import device, host
from .. import tilelang_bridge as bridge
from ..simulator.record import Simulation
from ..simulator.simulate import simulate_program
from .gradient import SoftmaxGradient
from .plans import Plan, choose
from .preparing import aligned, compiled, program

SIMULATOR_LIMIT = 2**22  # elements of a CPU tensor
SIMULATED_CARD = device.Card("the simulator", (9, 0), 132)
SIDE_LIMIT = 2**31 - 2**24  # a row and a column are counted in 32 bits, an address in 64
_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def softmax(x: torch.Tensor, dim: int = -1) -> torch.Tensor:
    """A stand-in for torch.softmax, for fp32, fp16 and bf16. A CPU tensor runs the same kernels in the simulator."""
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"softmax needs a torch tensor, and got {type(x).__name__}.")
    if x.dtype not in _DTYPES:
        raise TypeError(
            f"softmax takes float32, float16 or bfloat16, and got {x.dtype}. Convert it with .float()."
        )
    if not isinstance(dim, int):
        raise TypeError(f"dim must be an integer, and is {dim!r}.")
    rank = x.ndim or 1
    if not -rank <= dim < rank:
        raise IndexError(f"dim is {dim}, but for this tensor it must lie between {-rank} and {rank - 1}.")
    if x.requires_grad and torch.is_grad_enabled():
        return along(x, dim, Softmax.apply)
    return along(x, dim, softmax_of_rows)


class Softmax(torch.autograd.Function):
    """The softmax of each row of a matrix."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        y = softmax_of_rows(x)
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, g: torch.Tensor) -> Any:
        return SoftmaxGradient.apply(*ctx.saved_tensors, g)


def along(x: torch.Tensor, dim: int, of_rows: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    if x.ndim == 2 and dim in (1, -1):  # the usual case: each view below costs a microsecond
        return of_rows(x)
    if x.numel() == 0 or x.ndim == 0:
        return of_rows(x.reshape(x.numel(), 1)).view(x.shape)
    moved = x.movedim(dim, -1)
    return of_rows(moved.reshape(-1, moved.shape[-1])).view(moved.shape).movedim(-1, dim).contiguous()


def softmax_of_rows(x: torch.Tensor) -> torch.Tensor:
    rows, columns = x.shape
    if rows == 0 or columns == 0:
        return x.new_empty(x.shape)
    if x.requires_grad:
        x = x.detach()
    if not x.is_cuda:
        result: torch.Tensor = simulated(x).result
        return result
    x = aligned(x)
    if rows > SIDE_LIMIT or columns > SIDE_LIMIT:
        raise ValueError(
            f"softmax takes up to {SIDE_LIMIT:,} rows, and as many columns; this is {rows:,}×{columns:,}."
        )
    index = x.get_device()
    plan = choose(rows, columns, x.dtype, device.card(index))
    result = compiled(traced(plan), index)(*arguments(x, plan))
    return result


def simulated(x: torch.Tensor, plan: Plan | None = None) -> Simulation:
    if x.device.type != "cpu":
        raise ValueError(f"softmax runs on CUDA and CPU tensors, and this one is on {x.device.type}.")
    if x.numel() > SIMULATOR_LIMIT:
        raise ValueError(
            f"A CPU tensor runs in the simulator, which takes up to {SIMULATOR_LIMIT:,} elements. This one has "
            f"{x.numel():,}: move it to a GPU, or use torch.softmax."
        )
    plan = plan or choose(x.shape[0], x.shape[1], x.dtype, SIMULATED_CARD)
    return simulate_program(program(traced(plan)), arguments(x, plan))


def arguments(x: torch.Tensor, plan: Plan) -> tuple[torch.Tensor, ...]:
    if plan.kernel in ("rows_in_registers", "rows_through_shared"):
        return (x,)
    rows, columns = x.shape
    return x, x.new_empty((rows * plan.partials_per_row(columns), 2), dtype=torch.float32)


@cache
def traced(plan: Plan) -> bridge.Traced:
    from . import forward

    example = torch.empty(1, plan.vector, dtype=getattr(torch, plan.dtype), device="meta")
    return bridge.trace(getattr(forward, plan.kernel), *arguments(example, plan), plan)


def precompile(shapes: Iterable[tuple[int, int, torch.dtype]]) -> None:
    """Compile, in parallel, the kernels that these (rows, columns, dtype) will need."""
    index = torch.cuda.current_device()
    plans = {choose(*shape, device.card(index)) for shape in shapes}
    with ThreadPoolExecutor(host.cores()) as pool:
        list(pool.map(lambda plan: compiled(traced(plan), index), plans))


def fingerprint(rows: int, columns: int, dtype: torch.dtype, card: device.Card) -> str:
    return traced(choose(rows, columns, dtype, card)).fingerprint
