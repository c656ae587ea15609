from .checking.report import CheckFailed
from .execution.packed_answer import unpack_answer
from .execution.running import cuda_source, run, simulate
from .kernel_profile import profile
from .kernel_views import show_cuda, stages, step_through
from .kernels.dispatch import cross_entropy, log_softmax, softmax
from .ninetoothed_bridge.library import rebuild_kernel
from .tutor.checks import check, hint, load_answer, solution
from .tutor.own_kernels import verify
from .tutor.progress_log import progress

__all__ = [
    "CheckFailed",
    "check",
    "cross_entropy",
    "cuda_source",
    "hint",
    "load_answer",
    "log_softmax",
    "profile",
    "progress",
    "rebuild_kernel",
    "run",
    "show_cuda",
    "simulate",
    "softmax",
    "solution",
    "stages",
    "step_through",
    "unpack_answer",
    "verify",
]
