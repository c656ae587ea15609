"""Three ways to see inside a kernel. Each is called like `run`, and none needs a GPU."""

from typing import Any

from .execution.launching import moved
from .execution.running import cuda_source, in_worker
from .execution.watching import record_block, survey
from .figures.cuda_listing import cuda_listing
from .figures.markup import View
from .figures.stage_table import stage_table
from .widgets.kernel_stepper import KernelStepper


def stages(kernel: Any, *args: Any, block: int | None = None) -> View:
    """Each statement's range and its NaNs and infinities, and where those that matter began.

    The table covers every block, or only `block`.
    """
    return stage_table(in_worker(survey, kernel, moved(args, "cpu"), block))


def step_through(kernel: Any, *args: Any, block: int = 0, start: int = 1) -> KernelStepper:
    """Watch one block's fragments, a statement at a time, beginning at step `start`.

    It keeps the first 1,000 steps or 4 million values, and says so when there were more.
    """
    if not isinstance(block, int):
        raise TypeError(f"block must be a block's number, not {block!r}.")
    return KernelStepper(in_worker(record_block, kernel, moved(args, "cpu"), block), start)


def show_cuda(kernel: Any, *args: Any, arch: str = "sm_90") -> View:
    """The CUDA that TileLang generates for these arguments."""
    return cuda_listing(cuda_source(kernel, *args, arch=arch))
