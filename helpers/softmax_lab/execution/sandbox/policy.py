"""What a confined process may read and write, and the environment that it starts in."""

import os
import site
import sys
import sysconfig
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[2]
_SYSTEM = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/bin", "/bin", "/etc/ld.so.cache")
_HARDWARE = ("/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system/cpu", "/dev/urandom", "/dev/zero")
# Without these, Python's libraries may not load, or may pick code that this processor cannot run.
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "SYSTEMROOT")


@dataclass(frozen=True)
class Policy:
    scratch: Path  # the one place that it may write
    hidden: tuple[Path, ...] = ()  # unreadable, even where they lie in the Python environment

    def readable(self) -> list[Path]:
        """Not the whole prefix: a conda installation keeps settings and other environments there."""
        prefixes = {sys.prefix, sys.base_prefix}
        folders = [
            Path(prefix, name) for prefix in prefixes for name in ("lib", "lib64", "bin", "pyvenv.cfg")
        ]
        folders += [Path(sysconfig.get_path("stdlib")), *_library_folders(), PACKAGE]
        folders += map(Path, (*_SYSTEM, *_HARDWARE))
        return sorted({folder.resolve() for folder in folders if folder.exists()})

    def unreadable(self) -> list[Path]:
        other_copies = {(folder / PACKAGE.name).resolve() for folder in _library_folders()} - {PACKAGE}
        return [path.resolve() for path in (*self.hidden, *other_copies) if path.exists()]


def _library_folders() -> list[Path]:
    """PYTHONPATH may name anything, so only those of its folders count that hold the course's libraries."""
    found = filter(None, map(find_spec, ("torch", "numpy", "tilelang")))
    homes = [Path(each.origin).parents[1] for each in found if each.origin]
    return [
        *map(Path, site.getsitepackages()),
        *homes,
        *(Path(each) for each in sys.path if "-packages" in each),
    ]


def clean_environment(home: Path) -> dict[str, str]:
    kept = {name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ}
    return {
        **kept,
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(home)),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]),
        "PYTHONUTF8": "1",
        # Forking is only safe before CUDA or a pool of threads has started. Grades then match everywhere, too.
        **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "MKL", "OPENBLAS")},
        "SOFTMAX_LAB_DEVICE": "cpu",
        "CUDA_VISIBLE_DEVICES": "",
        "MPLBACKEND": "agg",
    }


def forget_loader_variables() -> None:
    for name in _LOADER_VARIABLES[:-1]:  # Windows goes on needing its own
        os.environ.pop(name, None)


def python_command(module: str, *arguments: str) -> list[str]:
    """Calls `module.main(*arguments)`. The working directory may hold a student's random.py, so it is left out."""
    folders = [os.path.abspath(each) for each in sys.path if each and Path(each).resolve() != Path.cwd()]
    path = [*folders, str(PACKAGE.parent)]
    code = f"import sys; sys.path[:] = {path!r}; from {module} import main; main(*sys.argv[1:])"
    return [sys.executable, "-P", "-c", code, *arguments]
