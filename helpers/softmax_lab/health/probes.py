"""Each thing that the course needs, tried for real. `examine` runs these in a process that may crash."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import Any

from .. import device, host

REINSTALL = "Delete .venv and run `python3 course.py` again, or reinstall the course with pip."
USE_SIMULATOR = f"Meanwhile {device.DEVICE_VARIABLE}=cpu runs every lesson in the simulator."
TRIAL_LENGTH, TRIAL_BLOCK = 300, 128


class NotApplicable(Exception):
    """There is nothing to try on this machine, and nothing wrong with that."""


class Unhealthy(Exception):
    """A fault with a known cause. The arguments are the cause and its fix."""


@dataclass(frozen=True)
class Probe:
    name: str
    attempt: Callable[[], str]  # says what it found, or raises
    fix: str
    needs: tuple[str, ...] = ()
    essential: bool = True  # False: the core lessons run without it


def _imported(*packages: str) -> str:
    return ", ".join(f"{name} {import_module(name).__version__}" for name in packages)


def _tilelang() -> str:
    found = _imported("tilelang")
    for package, pinned in _pins().items():
        if package in ("tilelang", "apache-tvm-ffi"):
            installed = metadata.version(package).partition("+")[0]
            if installed != pinned:
                cause = f"{package} is {installed}, and the course needs {pinned}"
                raise Unhealthy(cause, f"{sys.executable} -m pip install {package}=={pinned}")
    return found


def _pins() -> dict[str, str]:
    try:
        requirements = metadata.requires("softmax-lab") or []
    except metadata.PackageNotFoundError:  # run from PYTHONPATH
        return {}
    return dict(line.split("==") for line in requirements if "==" in line and ";" not in line)


def _trial() -> tuple[Any, Any, int]:
    import torch

    from .trial_kernel import add_one

    return add_one, torch.arange(TRIAL_LENGTH, dtype=torch.float32), TRIAL_BLOCK


def _require_right(result: Any) -> None:
    if result.tolist() != list(range(1, TRIAL_LENGTH + 1)):
        raise RuntimeError("a kernel that adds 1 gave a wrong result")


def _simulator() -> str:
    from ..execution.running import simulate

    _require_right(simulate(*_trial()).result)
    return "ran a kernel and got the right result"


def _lowering() -> str:
    from ..execution.running import NO_CUDA, cuda_source

    source = cuda_source(*_trial())
    if source == NO_CUDA:
        raise RuntimeError("TileLang's build for this platform cannot generate CUDA")
    if "__global__" not in source:
        raise RuntimeError("the CUDA source holds no kernel")
    return "translated a kernel to CUDA"


def _card() -> str:
    try:
        card = device.gpu() or device.idle_card()
    except (ValueError, RuntimeError) as error:
        raise Unhealthy(str(error), f"Unset {device.DEVICE_VARIABLE} and try again.") from None
    if card:
        return f"{card.name} ({card.arch}, {card.multiprocessors} multiprocessors)"
    if os.environ.get(device.DEVICE_VARIABLE, "").strip().lower() == "cpu":
        raise NotApplicable(f"turned off by {device.DEVICE_VARIABLE}=cpu; kernels run in the simulator")
    driver = host.nvidia_driver()
    if driver is None:
        raise NotApplicable("no NVIDIA driver found; kernels run in the simulator")
    import torch

    if driver.obstacle:
        fix = driver.obstacle
    elif not torch.version.cuda:
        fix = "This torch is a CPU build. Run `python3 course.py` again, or install a CUDA build of torch."
    else:
        fix = "See that CUDA_VISIBLE_DEVICES does not hide the card, and restart after a driver update."
    raise NotApplicable(f"torch cannot use the {driver.card}, so kernels run in the simulator. {fix}")


def _compilation() -> str:
    from ..execution.running import run

    if lacking := host.missing_compiler():
        advice = host.NVCC_ADVICE if lacking == "nvcc" else host.COMPILER_ADVICE
        raise Unhealthy(f"there is no {lacking}, so kernels run in the simulator", advice)
    _require_right(run(*_trial()))
    return "compiled a kernel, ran it on the GPU and got the right result"


def _ninetoothed() -> str:
    if sys.platform != "linux":
        raise NotApplicable("needs Triton, which is for Linux only")
    import_module("ninetoothed")
    return f"ninetoothed {metadata.version('ninetoothed')}, {_imported('triton')}"


PROBES = (
    Probe("PyTorch", lambda: _imported("torch"), REINSTALL),
    Probe("TileLang", _tilelang, REINSTALL, needs=("PyTorch",)),
    Probe("Notebooks", lambda: _imported("jupyterlab", "ipykernel", "ipywidgets", "matplotlib"), REINSTALL),
    Probe("Simulator", _simulator, REINSTALL, needs=("TileLang",)),
    Probe(
        "CUDA source",
        _lowering,
        "Checks still work, but cannot tell whether a kernel would compile. TileLang's Linux build can.",
        needs=("TileLang",),
        essential=False,
    ),
    Probe("GPU", _card, f"See whether `nvidia-smi` works. {USE_SIMULATOR}", needs=("PyTorch",)),
    Probe(
        "GPU compiler",
        _compilation,
        f"{host.NVCC_ADVICE} An nvcc in CUDA_HOME or on the PATH comes first, so it must suit the card and the "
        f"driver. {USE_SIMULATOR}",
        needs=("TileLang", "GPU"),
    ),
    Probe("NineToothed", _ninetoothed, REINSTALL, needs=("PyTorch",), essential=False),
)
