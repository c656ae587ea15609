"""Show, without a GPU, that what course.py installs for one can compile a kernel.

    python3 scripts/check_gpu_environment.py DIR

Copies the checkout into DIR, runs `course.py setup --gpu` there, and builds cubins of lesson 05's kernel with the nvcc
that this installed. It downloads about 3 GB, and needs a C++ compiler. To try an environment that exists:

    ENVIRONMENT/bin/python scripts/check_gpu_environment.py --here
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NEEDED = ("course.py", "pyproject.toml", "constraints.txt", "README.md", "helpers", "notebooks")
WHEELS = ("nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt", "nvidia-cuda-cccl", "nvidia-cuda-runtime")
ARCHITECTURES = ("sm_75", "sm_90")  # a T4 and an H100


def install(folder: Path) -> Path:
    """Returns the new environment's Python."""
    for name in NEEDED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    if subprocess.call([sys.executable, folder / "course.py", "setup", "--gpu"]):
        sys.exit("The installation failed.")
    return folder / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def installed_toolkit() -> Path:
    files = metadata.files("nvidia-cuda-nvcc") or []
    return next(Path(file.locate()) for file in files if file.name in ("nvcc", "nvcc.exe")).parents[1]


def releases(toolkit: Path) -> tuple[str, str]:
    """Of nvcc and of the runtime's headers, as each gives it."""
    banner = subprocess.check_output([toolkit / "bin" / "nvcc", "--version"], text=True)
    header = (toolkit / "include" / "cuda_runtime_api.h").read_text(encoding="utf-8")
    number = int(re.findall(r"#define CUDART_VERSION\s+(\d+)", header)[0])
    return re.findall(r"release (\d+\.\d+)", banner)[0], f"{number // 1000}.{number % 1000 // 10}"


def build_cubin(arch: str) -> bytes:
    import torch
    from tilelang.contrib import nvcc

    from softmax_lab import cuda_source
    from softmax_lab.lessons.two_pass_kernel.solutions.two_pass_kernel import tl_softmax

    source = cuda_source(tl_softmax, torch.empty(64, 4096), 16, 256, arch=arch)
    return bytes(nvcc.compile_cuda(source, "cubin", arch, options=nvcc.default_compile_options()))


def check_here() -> int:
    try:
        for name in ("torch", "tilelang", *WHEELS):
            print(f"{name:<21}{metadata.version(name)}")
    except metadata.PackageNotFoundError as error:
        sys.exit(f"{error.name} is not installed: this is no GPU environment.")
    toolkit = installed_toolkit()
    os.environ["CUDA_HOME"] = str(toolkit)  # or TileLang would prefer an nvcc on the PATH
    compiler, headers = releases(toolkit)
    print(f"nvcc is release {compiler}, and the headers are release {headers}, in {toolkit}", flush=True)
    for arch in ARCHITECTURES:
        try:
            cubin = build_cubin(arch)
        except RuntimeError as error:
            errors = [line for line in str(error).splitlines() if "error" in line.lower()]
            sys.exit("\n".join([f"No cubin for {arch}:", *(errors[:5] or [str(error)])]))
        if not cubin.startswith(b"\x7fELF") or b"tl_softmax" not in cubin:
            sys.exit(f"What nvcc built for {arch} does not hold the kernel.")
        print(f"Built lesson 05's kernel for {arch}: a cubin of {len(cubin):,} bytes", flush=True)
    return 0 if compiler == headers else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="a new folder, which is kept")
    where.add_argument("--here", action="store_true", help="try this Python's environment")
    arguments = parser.parse_args()
    if arguments.here:
        return check_here()
    if arguments.folder.exists():
        parser.error(f"{arguments.folder} exists, and the environment is to be made from nothing")
    arguments.folder.mkdir(parents=True)
    return subprocess.call([install(arguments.folder.resolve()), __file__, "--here"])


if __name__ == "__main__":
    sys.exit(main())
