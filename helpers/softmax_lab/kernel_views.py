"""Three ways to see inside a kernel. Each is called like `run`, and none needs a GPU."""

from .execution.calling import in_worker, on_device, takes_a_kernel
from .execution.running import cuda_of
from .execution.watching import record_block, survey
from .figures.cuda_listing import cuda_listing
from .figures.markup import View
from .figures.stage_table import stage_table
from .tilelang_bridge import KernelCall
from .widgets.kernel_stepper import KernelStepper


@takes_a_kernel
def stages(call: KernelCall, *, block: int | None = None) -> View:
    """Each statement's range and its NaNs and infinities, and where those that matter began.

    The table covers every block, or only `block`.
    """
    return stage_table(in_worker(survey, on_device(call, "cpu"), block))


@takes_a_kernel
def step_through(call: KernelCall, *, block: int = 0, start: int = 1) -> KernelStepper:
    """Watch one block's fragments, a statement at a time, beginning at step `start`.

    It keeps the first 1,000 steps or 4 million values, and says so when there were more.
    """
    if not isinstance(block, int):
        raise TypeError(f"block must be a block's number, not {block!r}.")
    return KernelStepper(in_worker(record_block, on_device(call, "cpu"), block), start)


@takes_a_kernel
def show_cuda(call: KernelCall, *, arch: str = "sm_90") -> View:
    """The CUDA that TileLang generates for these arguments."""
    return cuda_listing(cuda_of(call, arch))
