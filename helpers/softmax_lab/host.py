"""The cores, the NVIDIA driver and the compilers. Standard library only: course.py asks before it installs."""

import glob
import os
import shutil
import subprocess
from dataclasses import dataclass
from importlib import metadata

# The limits of CUDA 13, which both torch's wheels and TileLang's compiler from PyPI are built on.
OLDEST_DRIVER = 580
OLDEST_CAPABILITY = (7, 5)

COMPILER_ADVICE = (
    "Compiling for the GPU needs a C++ compiler, and none is on the PATH. On Debian or Ubuntu: sudo apt "
    "install g++. On Windows: install Visual Studio Build Tools and use its x64 Native Tools prompt."
)
NVCC_ADVICE = 'Install nvcc: run `python3 course.py` again, or `pip install ".[gpu]"` in the clone.'
# Where TileLang looks for nvcc, after CUDA_HOME, the PATH and the installed packages.
_TOOLKIT_FOLDERS = (
    "/usr/local/cuda",
    "/opt/nvidia/hpc_sdk/Linux_x86_64",
    "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*.*",
)


@dataclass(frozen=True)
class Driver:
    card: str
    version: int
    capability: tuple[int, ...] | None

    @property
    def obstacle(self) -> str | None:
        """Why the course cannot use this card, if it cannot."""
        if self.capability and self.capability < OLDEST_CAPABILITY:
            return f"CUDA 13 does not support the {self.card}: it needs a card from 2018 (Turing) or later."
        if self.version < OLDEST_DRIVER:
            return f"The NVIDIA driver is version {self.version}: update it to {OLDEST_DRIVER} or later."
        return None


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def nvidia_driver() -> Driver | None:
    # Old drivers refuse a query that names compute_cap.
    fields = _ask_driver("name,driver_version,compute_cap") or _ask_driver("name,driver_version")
    if len(fields) < 2 or not (version := _numbers(fields[1])):
        return None
    return Driver(fields[0], version[0], _numbers(fields[2]) if len(fields) > 2 else None)


def has_cpp_compiler() -> bool:
    names = ["cl"] if os.name == "nt" else [os.environ.get("CXX") or "g++", "g++", "clang++"]
    return any(shutil.which(name) for name in names)


def has_nvcc() -> bool:
    if home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return shutil.which("nvcc", path=os.path.join(home, "bin")) is not None
    installed = any(metadata.distributions(name="nvidia-cuda-nvcc"))
    return bool(shutil.which("nvcc") or installed or any(map(glob.glob, _TOOLKIT_FOLDERS)))


def missing_compiler() -> str | None:
    """What keeps this machine from compiling a kernel, if anything does."""
    return "C++ compiler" if not has_cpp_compiler() else None if has_nvcc() else "nvcc"


def _ask_driver(fields: str) -> list[str]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [field.strip() for field in answer.partition("\n")[0].split(",")]


def _numbers(dotted: str) -> tuple[int, ...] | None:
    parts = dotted.split(".")
    return tuple(map(int, parts)) if all(part.isdigit() for part in parts) else None
