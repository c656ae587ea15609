#!/usr/bin/env python3
"""Softmax, Tile by Tile.

    python3 course.py [JupyterLab options]     open the first lesson
    python3 course.py test [pytest options]    run the tests
    python3 course.py doctor                   say what this machine can run, and how to mend the rest
    python3 course.py setup [--gpu]            only install; --gpu: for a GPU that this machine does not show

Each of them first installs what is missing into .venv, beside this file, at the versions in constraints.txt.
"""

# Standard library only, in syntax that an old Python can read: it must get as far as being told so.
from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
LOCK = "constraints.txt"
WORK = "softmax-course"  # git ignores it, so a learner's answers never stop a pull
RECORD = "course-setup.json"
RECORD_FORMAT = 1

OLDEST_PYTHON, NEWEST_PYTHON = (3, 11), (3, 14)
# Where both TileLang and torch publish wheels.
PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64"), ("Windows", "AMD64")}
TORCH_INDEX = "https://download.pytorch.org/whl/"
DEEPEST_FILE = 195  # characters that an environment's deepest file, a licence in torch, adds to its path
SHOWN_LINES = 6  # of the log, after a failure


class SetupError(Exception):
    pass


def say(message: str) -> None:
    print(f"==> {message}", flush=True)


def require_supported(version: tuple[int, ...], system: str, machine: str) -> None:
    if not OLDEST_PYTHON <= version[:2] <= NEWEST_PYTHON:
        raise SetupError(
            "The course needs Python {}.{} to {}.{}, and this is {}.{}. Install one (python.org/downloads), "
            "then name it, as in: python3.12 course.py".format(*OLDEST_PYTHON, *NEWEST_PYTHON, *version[:2])
        )
    if (system, machine) not in PLATFORMS:
        raise SetupError(
            f"TileLang and torch have no build for {system} on {machine}. The course needs Linux (x86-64 or "
            "arm64), Windows (x86-64) or a Mac with Apple silicon and an arm64 Python."
        )


def has_usable_gpu() -> bool:
    sys.path.insert(0, str(ROOT / "helpers" / "softmax_lab"))
    host = importlib.import_module("host")  # by itself, since its package needs what is yet to be installed
    del sys.path[0]

    driver = host.nvidia_driver()
    if driver is None:
        return False
    if driver.obstacle:
        say(f"{driver.obstacle} Until then, kernels run in the simulator.")
        return False
    if not host.has_cpp_compiler():
        say(host.COMPILER_ADVICE)
    return True


def path_limit() -> int:
    if sys.platform == "win32":
        import winreg

        settings = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, settings) as key:
            if winreg.QueryValueEx(key, "LongPathsEnabled")[0]:
                return sys.maxsize
        return 259
    return sys.maxsize


def environment_folder() -> Path:
    """.venv, unless Windows' limit on paths would stop pip there."""
    beside = ROOT / ".venv"
    longest = path_limit() - DEEPEST_FILE
    if len(str(beside)) <= longest or (beside / RECORD).exists():
        return beside
    at_home = Path.home() / ".softmax-lab" / hashlib.sha256(os.fsencode(ROOT)).hexdigest()[:8]
    if len(str(at_home)) <= longest:
        return at_home
    raise SetupError(
        f"This folder's path is too long for Windows to install torch in. Move the course to a short one, such "
        f"as C:\\softmax, or turn on Windows' setting LongPathsEnabled. The folder is {ROOT}"
    )


class Environment:
    """pip installs, so the user's mirrors, proxies and certificates apply. Its output goes to a log."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
        self.log = folder / "course-setup.log"
        self.output: list[str] = []  # of the latest pip

    def read_record(self) -> dict[str, Any]:
        try:
            record = json.loads((self.folder / RECORD).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return {}
        return record if isinstance(record, dict) and record.get("format") == RECORD_FORMAT else {}

    def write_record(self, record: dict[str, Any]) -> None:
        draft = self.folder / f"{RECORD}.new"
        draft.write_text(json.dumps(record, indent=2), encoding="utf-8")
        draft.replace(self.folder / RECORD)

    def prepare(self) -> None:
        with contextlib.suppress(OSError):
            self.log.unlink()
        if not self.pip("--version"):
            self.create()
        # pip writes INSTALLER once a package is unpacked, but takes one without it for installed.
        for metadata in self.packages():
            if not (metadata / "INSTALLER").exists():
                shutil.rmtree(metadata)

    def create(self) -> None:
        if not all(importlib.util.find_spec(name) for name in ("venv", "ensurepip")):
            raise SetupError(
                "This Python cannot make environments. On Debian or Ubuntu: "
                "sudo apt install python{}.{}-venv".format(*sys.version_info[:2])
            )
        # Start afresh only on what is certainly an environment: half made, or left by a Python that is gone.
        afresh = ["--clear"] if (self.folder / "pyvenv.cfg").exists() else []
        if subprocess.call([sys.executable, "-m", "venv", *afresh, str(self.folder)]):
            raise SetupError(
                f"Could not create {self.folder}. Is it writable, and is there room on the disk?"
            )

    def packages(self) -> list[Path]:
        patterns = ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info")
        return [metadata for pattern in patterns for metadata in self.folder.glob(pattern)]

    def pip(self, *arguments: str) -> bool:
        if not self.python.exists():
            return False
        # A question would go into the log, and wait there unseen.
        command = [str(self.python), "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments]
        variables = {**os.environ, "PYTHONIOENCODING": "utf-8"}
        before, started = set(self.packages()), time.monotonic()
        with self.log.open("ab") as log, self.log.open(encoding="utf-8", errors="replace") as reader:
            log.write(f"\n$ pip {' '.join(arguments)}\n".encode())
            log.flush()
            reader.read()
            text = ""
            with subprocess.Popen(command, cwd=ROOT, env=variables, stdout=log, stderr=log) as process:
                try:
                    while process.poll() is None:
                        text += reader.read()
                        added = sum((new / "INSTALLER").exists() for new in set(self.packages()) - before)
                        show_status(f"    {time.monotonic() - started:.0f} s, {progress(text, added)}")
                        with contextlib.suppress(subprocess.TimeoutExpired):
                            process.wait(timeout=0.5)
                finally:
                    show_status("")
            self.output = (text + reader.read()).strip().splitlines()
        return process.returncode == 0

    def failure(self, what: str) -> SetupError:
        lines = [line for line in self.output if line.strip()]
        # pip often ends with general advice: the reason starts at its first error.
        start = next((n for n, line in enumerate(lines) if line.startswith("ERROR")), -SHOWN_LINES)
        reason = "".join(f"    {line[:300]}\n" for line in lines[start:][:SHOWN_LINES])
        return SetupError(
            f"{what} pip said:\n\n{reason}\nThe whole log is {self.log}\n"
            "Run the same command again to go on from here."
        )


def progress(pip_output: str, added: int) -> str:
    installing = re.search(r"^Installing collected packages: (.+)", pip_output, re.MULTILINE)
    if installing:
        return f"installed {added} of {installing[1].count(',') + 1} packages"
    fetched = re.findall(r"^(?:Collecting |Processing .*[/\\])([\w.-]+)", pip_output, re.MULTILINE)
    return f"fetching package {len(fetched)}: {fetched[-1]}" if fetched else "looking for packages"


def show_status(line: str) -> None:
    """One line that overwrites itself, and so only on a terminal."""
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(f"\r{line[:width]:<{width}}", end="\r", flush=True)


def install_torch(environment: Environment, gpu: bool, system: str) -> None:
    """PyPI's torch brings gigabytes of CUDA on Linux, and none on Windows. Get the one that fits."""
    pin = re.search(r"^torch==([\d.]+)", (ROOT / LOCK).read_text(encoding="utf-8"), re.MULTILINE)
    if not pin:
        raise SetupError(f"{LOCK} names no torch. Restore it: git checkout {LOCK}")
    build = {("Linux", False): "cpu", ("Windows", True): "cu130"}.get((system, gpu))
    # With ==, a CPU build that is installed already would pass for PyPI's.
    install = ("install", "--no-deps", f"torch=={pin[1]}+{build}" if build else f"torch==={pin[1]}")
    if environment.pip(*install):  # pip's own sources first: a mirror may have these builds
        return
    if build and environment.pip(*install, "-i", TORCH_INDEX + build, "--timeout", "10", "--retries", "1"):
        return
    if build != "cpu":
        raise environment.failure("Could not install torch.")
    say("torch's small CPU build is out of reach. The usual build works too, but takes several GB.")


def set_up(environment: Environment, for_tests: bool, for_gpu: bool) -> None:
    """Every step is safe to repeat, and the record is finished last: an interrupted set-up just goes on."""
    previous = environment.read_record()
    # A choice stays: a cluster's login node has no GPU, and must not undo what its other nodes need.
    gpu = has_usable_gpu() or for_gpu or previous.get("gpu", False)
    choices = {"format": RECORD_FORMAT, "gpu": gpu, "test": for_tests or previous.get("test", False)}
    sources = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", LOCK))
    finished = {**choices, "folder": str(ROOT), "sources": hashlib.sha256(sources).hexdigest()}
    if finished == previous and environment.python.exists():
        return
    say(f"[1/4] Preparing {environment.folder}. This takes a few minutes, once; it is safe to interrupt.")
    environment.prepare()
    environment.write_record(choices)
    say(
        "[2/4] Installing torch for the "
        + ("NVIDIA GPU" if gpu else "CPU; kernels will run in the simulator")
    )
    install_torch(environment, gpu, platform.system())
    say("[3/4] Installing TileLang, JupyterLab and the course")
    extras = ",".join(["slides", *(extra for extra in ("gpu", "test") if choices[extra])])
    if not environment.pip("install", "--constraint", LOCK, "--editable", f".[{extras}]"):
        raise environment.failure("Could not install the course.")
    say("[4/4] Trying it out")
    if subprocess.call([str(environment.python), "-m", "softmax_lab", "doctor"], cwd=ROOT):
        say("Part of the course will not run yet. After the fix above, try: python3 course.py doctor")
    environment.write_record(finished)


def command_for(arguments: list[str]) -> list[str]:
    """What the environment's Python is to run."""
    if arguments[:1] == ["test"]:
        return ["-m", "pytest", *arguments[1:]]
    if arguments[:1] == ["doctor"]:
        return ["-m", "softmax_lab", *arguments]
    if arguments in (["setup"], ["setup", "--gpu"]):
        return []
    if arguments and not arguments[0].startswith("-"):
        raise SetupError(f"Cannot make sense of {' '.join(arguments)!r}.\n\n{__doc__}")
    return ["-m", "softmax_lab", "start", WORK, "--", *arguments]


def hand_over(python: Path, arguments: list[str]) -> int:
    os.environ["PATH"] = (
        f"{python.parent}{os.pathsep}{os.environ.get('PATH', '')}"  # for `!softmax-lab` in a cell
    )
    os.chdir(ROOT)
    if os.name == "nt":  # its exec returns to the prompt while the program still runs
        return subprocess.call([str(python), *arguments])
    os.execv(python, [str(python), *arguments])


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    try:
        command = command_for(arguments)
        require_supported(sys.version_info[:2], platform.system(), platform.machine())
        environment = Environment(environment_folder())
        set_up(environment, for_tests=arguments[:1] == ["test"], for_gpu=arguments == ["setup", "--gpu"])
        return hand_over(environment.python, command) if command else 0
    except (SetupError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to go on from here.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
