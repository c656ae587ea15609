"""course.py as people run it, with a real venv and a real pip, on a course whose packages are a few bytes each."""

import ast
import contextlib
import importlib.util
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from places import ROOT
from tiny_wheels import offline, write_wheel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="torch's builds are chosen as on Linux")

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
TINY_PYPROJECT = f"""
[build-system]
requires = []
build-backend = "tiny_wheels"
backend-path = ["."]

[project]
name = "softmax-lab"
version = "1"
dependencies = ["torch", "tilelang"]

[project.optional-dependencies]
slides = []
test = ["pytest"]
gpu = {json.dumps(PYPROJECT["project"]["optional-dependencies"]["gpu"])}
"""
TINY_LOCK = "torch==2.0\ntilelang==1\npytest==1\ncuda-toolkit==13.0\nnvcc==13.0\nheaders==13.0\n"
ECHO = "import sys; print('ran', __package__, *sys.argv[1:])"
DEEPEST_IN_TORCH = "torch/" + "licences/" * 18 + "NOTE"


class Clone:
    """A learner's folder, and the mirror that their pip is set to use."""

    def __init__(self, folder: Path, home: Path) -> None:
        self.root, self.venv, self.home = folder, folder / ".venv", home
        self.mirror, self.programs = home / "mirror", home / "bin"
        package = folder / "helpers" / "softmax_lab"
        package.mkdir(parents=True)
        (package / "__init__.py").touch()
        (package / "__main__.py").write_text(ECHO)
        shutil.copy(ROOT / "helpers/softmax_lab/host.py", package)
        shutil.copy(ROOT / "course.py", folder)
        shutil.copy(ROOT / "tests/tiny_wheels.py", folder)
        (folder / "pyproject.toml").write_text(TINY_PYPROJECT)
        (folder / "constraints.txt").write_text(TINY_LOCK)
        self.programs.mkdir()
        self.variables = {**offline(self.mirror), "HOME": str(home), "PATH": str(self.programs)}
        self.cpu_torch = write_wheel(self.mirror, "torch", "2.0+cpu", files={DEEPEST_IN_TORCH: ""})
        write_wheel(self.mirror, "torch", "2.0", ["cuda-toolkit[cudart]==13.0"])
        write_wheel(self.mirror, "pytest", "1", files={"pytest/__main__.py": ECHO})
        for version in ("1", "2"):
            write_wheel(self.mirror, "tilelang", version, ["torch"], {"nvcc": ["nvcc"]}, {"tilelang.py": ""})
        for release in ("13.0", "13.5"):
            write_wheel(self.mirror, "nvcc", release)
            write_wheel(self.mirror, "headers", release)
            parts = {"nvcc": [f"nvcc=={release}"], "cudart": [f"headers=={release}"]}
            write_wheel(self.mirror, "cuda-toolkit", release, extras=parts)

    def plug_in(self, card: str) -> None:
        (self.programs / "nvidia-smi").write_text(f"#!/bin/sh\necho '{card}'\n")
        (self.programs / "nvidia-smi").chmod(0o755)

    def command(self, *arguments: str, change: str = "") -> list[str]:
        """`change` is a statement that gives the script what this machine cannot, such as Windows' limit."""
        if not change:
            return [sys.executable, str(self.root / "course.py"), *arguments]
        code = f"import sys; sys.path.insert(0, {str(self.root)!r}); import course; {change}"
        return [sys.executable, "-c", f"{code}; sys.exit(course.main(sys.argv[1:]))", *arguments]

    def run(self, *arguments: str, status: int = 0, change: str = "") -> str:
        command = self.command(*arguments, change=change)
        done = subprocess.run(command, env=self.variables, cwd=self.home, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def installed(self) -> dict[str, str]:
        found = metadata.distributions(path=[str(path) for path in self.venv.glob("lib/*/site-packages")])
        return {
            each.name: each.version for each in found if each.name not in ("pip", "setuptools", "softmax-lab")
        }


@pytest.fixture
def fresh(tmp_path):
    return Clone(tmp_path / "my course", tmp_path)


@pytest.fixture(scope="module")
def empty_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty") / ".venv"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


@pytest.fixture
def clone(fresh, empty_venv):
    """Spares each test the seconds that making a venv takes."""
    shutil.copytree(empty_venv, fresh.venv, symlinks=True)
    return fresh


@pytest.fixture
def course():
    spec = importlib.util.spec_from_file_location("course", ROOT / "course.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


ON_A_CPU = {"torch": "2.0+cpu", "tilelang": "1"}
ON_A_GPU = {"torch": "2.0", "tilelang": "1", "cuda-toolkit": "13.0", "nvcc": "13.0", "headers": "13.0"}


def test_the_first_run_installs_the_locked_versions_in_a_few_lines_and_the_second_only_starts(fresh):
    *steps, doctor, start = fresh.run("--port", "9000").splitlines()
    assert [step[:9] for step in steps] == [f"==> [{number}/4]" for number in range(1, 5)]
    assert (doctor, start) == (
        "ran softmax_lab doctor",
        "ran softmax_lab start softmax-course -- --port 9000",
    )
    assert fresh.installed() == ON_A_CPU
    assert "Successfully installed" in (fresh.venv / "course-setup.log").read_text()
    assert fresh.run() == "ran softmax_lab start softmax-course --\n"


def test_a_terminal_shows_progress_on_one_line(clone):
    screen, terminal = os.openpty()
    shown = b""
    with subprocess.Popen(clone.command("setup"), env=clone.variables, stdout=terminal) as process:
        os.close(terminal)
        with contextlib.suppress(OSError):  # how a terminal tells that its program has ended
            while select.select([screen], [], [], 120)[0]:
                shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 0
    assert b"\r    0 s, looking for packages" in shown and shown.count(b"\n") == 5


def test_progress_follows_what_pip_prints(clone, course):
    clone.run("setup")
    output = (clone.venv / "course-setup.log").read_text().rpartition("$ pip")[2]
    assert course.progress(output.partition("Installing collected")[0], 0).startswith(
        "fetching package 1: tilelang"
    )
    assert course.progress(output, 1) == "installed 1 of 2 packages"


def test_the_test_tools_are_added_and_kept_and_a_new_lock_is_followed(clone):
    assert clone.run("test", "-k", "merge").endswith("ran pytest -k merge\n")
    assert clone.run("setup") == ""
    (clone.root / "constraints.txt").write_text(TINY_LOCK.replace("tilelang==1", "tilelang==2"))
    clone.run("setup")
    assert clone.installed() == {**ON_A_CPU, "tilelang": "2", "pytest": "1"}


def test_a_failure_gives_the_reason_and_the_log_and_is_taken_up_again(clone):
    wheel = next(clone.mirror.glob("tilelang-1-*"))
    aside = wheel.rename(clone.home / wheel.name)
    said = clone.run(status=2)
    log = clone.venv / "course-setup.log"
    assert "Could not install the course" in said and str(log) in said and len(said.splitlines()) < 20
    assert "tilelang" in said and "tilelang" in log.read_text()
    aside.rename(wheel)
    clone.run()
    assert clone.installed() == ON_A_CPU


def test_ctrl_c_gives_one_line_and_the_next_run_finishes(clone):
    log = clone.venv / "course-setup.log"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        clone.command("setup", "--gpu"), env=clone.variables, start_new_session=True, **pipes
    ) as process:
        while process.poll() is None and not (log.exists() and "Obtaining" in log.read_text()):
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        complaint = process.communicate()[1]
    assert (process.returncode, complaint.strip()) == (
        130,
        "Interrupted. Run the same command again to go on from here.",
    )
    clone.run()
    assert clone.installed() == ON_A_GPU


@pytest.mark.parametrize("record", ["{", "[]", '{"format": 99}'])
def test_a_damaged_record_is_no_record(course, tmp_path, record):
    (tmp_path / course.RECORD).write_text(record)
    assert course.Environment(tmp_path).read_record() == {}


def test_a_package_that_was_half_unpacked_is_installed_again(clone):
    clone.run("setup")
    (packages,) = clone.venv.glob("lib/*/site-packages")
    for path in (
        packages / "tilelang.py",
        packages / "tilelang-1.dist-info/INSTALLER",
        clone.venv / "course-setup.json",
    ):
        path.unlink()
    clone.run("setup")
    assert (packages / "tilelang.py").exists()


def test_an_environment_whose_python_is_gone_is_made_again(clone):
    (clone.venv / "bin/python").unlink()
    (clone.venv / "bin/python").symlink_to(clone.home / "uninstalled")
    clone.run("setup")
    assert clone.installed() == ON_A_CPU


def test_the_cpu_build_comes_from_torchs_index_when_the_mirror_lacks_it(clone):
    page = clone.home / "index/cpu/torch/index.html"
    page.parent.mkdir(parents=True)
    wheel = clone.cpu_torch.rename(page.with_name(clone.cpu_torch.name))
    page.write_text(f'<!DOCTYPE html><a href="{wheel.as_uri()}">{wheel.name}</a>')
    index = (clone.home / "index").as_uri()
    clone.variables.update(PIP_NO_INDEX="0", PIP_INDEX_URL=index)
    clone.run("setup", change=f"course.TORCH_INDEX = '{index}/'")
    assert clone.installed() == ON_A_CPU


def test_without_the_cpu_build_it_warns_and_goes_on(clone):
    clone.cpu_torch.unlink()
    assert "several GB" in clone.run("setup")
    assert clone.installed()["torch"] == "2.0"


def test_a_new_driver_brings_cuda_torch_and_its_compiler_and_they_stay(clone):
    clone.plug_in("Tesla T4, 535.1, 7.5")
    assert "version 535" in clone.run("setup")
    assert clone.installed() == ON_A_CPU
    clone.plug_in("Tesla T4, 580.1, 7.5")
    assert "needs a C++ compiler" in clone.run("setup")
    assert clone.installed() == ON_A_GPU
    (clone.programs / "nvidia-smi").unlink()
    assert clone.run("setup") == ""


def pip_install(clone, *requirements):
    pip = [clone.venv / "bin/python", "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, *requirements], env=clone.variables, cwd=clone.root, check=True)


def test_the_gpu_extra_gives_the_compiler_of_torchs_headers_without_the_lock(clone):
    clone.cpu_torch.unlink()
    pip_install(clone, "--editable", ".[gpu]")
    assert clone.installed() == {**ON_A_GPU, "tilelang": "2"}


def test_an_environment_of_the_first_release_is_mended(clone):
    pip_install(clone, "torch===2.0", "tilelang[nvcc]", "pytest")
    assert (clone.installed()["nvcc"], clone.installed()["headers"]) == ("13.5", "13.0")
    record = {"format": 1, "folder": str(clone.root), "pyproject": "04c91fb6", "gpu": True, "test": True}
    (clone.venv / "course-setup.json").write_text(json.dumps(record))
    clone.run()
    assert clone.installed() == {**ON_A_GPU, "pytest": "1"}


def test_under_a_limit_on_paths_a_deep_clone_installs_in_the_home_folder(tmp_path, course):
    clone = Clone(tmp_path / ("Downloads " * 8).strip(), tmp_path)
    limit = (
        len(str(tmp_path)) + 30 + course.DEEPEST_FILE
    )  # as on Windows: room for a home folder, and little more
    change = f"course.path_limit = lambda: {limit}"
    said = clone.run(change=change)
    (folder,) = (tmp_path / ".softmax-lab").iterdir()
    assert str(folder) in said and not clone.venv.exists()
    (deepest,) = folder.glob(f"lib/*/site-packages/{DEEPEST_IN_TORCH}")
    assert len(str(deepest)) <= limit < len(str(clone.venv / deepest.relative_to(folder)))
    assert clone.run(change=change) == "ran softmax_lab start softmax-course --\n"


def test_where_no_path_is_short_enough_it_says_so_before_it_installs(fresh):
    said = fresh.run(status=2, change="course.path_limit = lambda: 200")
    assert "too long for Windows" in said and "LongPathsEnabled" in said
    assert not fresh.venv.exists()


def test_the_room_left_for_paths_holds_every_installed_file(course):
    paths = [str(file) for package in metadata.distributions() for file in package.files or []]
    assert len("\\Lib\\site-packages\\") + max(map(len, paths)) <= course.DEEPEST_FILE


def test_a_mistyped_command_installs_nothing(fresh):
    assert "'tset'" in fresh.run("tset", status=2)
    assert not fresh.venv.exists()


def test_a_python_without_venv_gets_the_package_to_install(fresh):
    assert "-venv" in fresh.run(status=2, change="sys.modules['ensurepip'] = None")


@pytest.mark.parametrize(
    ("version", "system", "machine", "message"),
    [
        ((3, 9), "Linux", "x86_64", "this is 3.9"),
        ((3, 15), "Linux", "x86_64", "this is 3.15"),
        ((3, 12), "Darwin", "x86_64", "Darwin on x86_64"),
    ],
)
def test_an_unsupported_machine_is_told_so(course, version, system, machine, message):
    with pytest.raises(course.SetupError, match=message):
        course.require_supported(version, system, machine)


def test_an_old_python_can_read_the_script():
    assert ast.parse((ROOT / "course.py").read_text(encoding="utf-8"), feature_version=(3, 7)).body
