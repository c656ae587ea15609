"""constraints.txt is in step with pyproject.toml, and pyproject.toml leaves a hosted notebook's packages alone."""

import runpy
import shutil
import site
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from places import ROOT
from tiny_wheels import offline, write_wheel

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
header = runpy.run_path(str(ROOT / "scripts" / "lock.py"))["header"]


def pins(path: Path) -> list[tuple[str, str, Requirement]]:
    lines = [
        line for line in path.read_text(encoding="utf-8").splitlines() if "==" in line and line[0] != "#"
    ]
    return [(canonicalize_name(pin.name), str(pin.specifier)[2:], pin) for pin in map(Requirement, lines)]


def locked(name: str) -> list[str]:
    return [
        version for pinned, version, _ in pins(ROOT / "constraints.txt") if pinned == canonicalize_name(name)
    ]


def applies(requirement: Requirement) -> bool:
    return not requirement.marker or requirement.marker.evaluate({"extra": ""})


def in_step(root: Path) -> bool:
    return (root / "constraints.txt").read_text(encoding="utf-8").startswith(header(root / "pyproject.toml"))


def test_the_lock_is_in_step_with_pyproject():
    assert in_step(ROOT), "run .venv/bin/python scripts/lock.py"
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    for wanted in (
        Requirement(line) for group in groups for line in group if not line.startswith(PROJECT["name"])
    ):
        assert locked(wanted.name) and all(version in wanted.specifier for version in locked(wanted.name)), (
            wanted
        )


def test_the_lock_names_no_place():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    assert [line for line in lines if not line.startswith("#") and set(line) & set("/@+")] == []


def test_the_locked_compiler_and_headers_are_of_one_release():
    parts = (
        "cuda-toolkit",
        "nvidia-cuda-nvcc",
        "nvidia-cuda-nvrtc",
        "nvidia-nvvm",
        "nvidia-cuda-crt",
        "nvidia-cuda-cccl",
        "nvidia-cuda-runtime",
    )
    releases = {part: [version.split(".")[:2] for version in locked(part)] for part in parts}
    assert releases == dict.fromkeys(
        parts, [["13", "0"]]
    )  # course.py's cu130, and the driver that it asks for


def test_conda_installs_the_one_locked_torch_and_the_lock():
    *from_conda, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))[
        "dependencies"
    ]
    (torch,) = locked("torch")
    assert f"pytorch=={torch}" in from_conda
    assert "--constraint constraints.txt" in from_pip["pip"]


@pytest.mark.skipif(
    not Path(sys.prefix, "course-setup.json").exists(), reason="course.py did not install this"
)
def test_the_tests_run_on_the_locked_versions():
    here = {
        canonicalize_name(package.name): package.version.partition("+")[0]
        for package in metadata.distributions(path=site.getsitepackages())
    }
    wanted = {name: version for name, version, pin in pins(ROOT / "constraints.txt") if applies(pin)}
    both = here.keys() & wanted.keys()
    assert "tilelang" in both and {name: here[name] for name in both} == {name: wanted[name] for name in both}


@pytest.mark.parametrize("service", ["colab", "kaggle"])
def test_the_ranges_admit_what_a_hosted_notebook_brings(service):
    brought = {name: version for name, version, _ in pins(ROOT / f"scripts/hosted/{service}.txt")}
    direct = [Requirement(line) for line in PROJECT["dependencies"]]
    added = [each.name for each in direct if applies(each) and canonicalize_name(each.name) not in brought]
    indirect = [Requirement(line) for name in added for line in metadata.requires(name) or []]
    met = [(each, brought.get(canonicalize_name(each.name))) for each in direct + indirect if applies(each)]
    assert "torch" in brought
    assert [str(each) for each, version in met if version and version not in each.specifier] == []


def test_locking_again_adds_what_is_new_and_keeps_the_other_pins(tmp_path):
    (tmp_path / "scripts").mkdir()
    script, wheels = shutil.copy(ROOT / "scripts" / "lock.py", tmp_path / "scripts"), tmp_path / "wheels"

    def require(*names: str) -> None:
        project = f"[project]\nname = 'tiny'\nversion = '1'\ndependencies = {list(names)}\n"
        (tmp_path / "pyproject.toml").write_text(project)

    def lock(*options: str, status: int = 0) -> dict[str, str]:
        assert (
            subprocess.call([sys.executable, script, "--no-index", *options], env=offline(wheels)) == status
        )
        return {name: version for name, version, _ in pins(tmp_path / "constraints.txt")}

    write_wheel(wheels, "old", "1")
    require("old")
    assert lock() == {"old": "1"} and in_step(tmp_path)
    write_wheel(wheels, "old", "2")
    require("old", "new")
    assert lock(status=1) == {"old": "1"} and not in_step(tmp_path)
    write_wheel(wheels, "new", "1", ["old"])
    assert lock() == {"new": "1", "old": "1"} and in_step(tmp_path)
    assert lock("--upgrade-package", "old") == {"new": "1", "old": "2"}
