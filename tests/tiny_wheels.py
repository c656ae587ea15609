"""Wheels of a few bytes, for a real pip or uv to install. It is also the build backend of the tests' tiny course."""

import os
import tomllib
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path


def write_wheel(
    folder: Path,
    name: str,
    version: str,
    requires: Iterable[str] = (),
    extras: Mapping[str, Iterable[str]] | None = None,
    files: Mapping[str, str] | None = None,
) -> Path:
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Dist: {requirement}" for requirement in requires]
    for extra, requirements in (extras or {}).items():
        fields.append(f"Provides-Extra: {extra}")
        for requirement, _, marker in (line.partition(";") for line in requirements):
            condition = f"({marker}) and " if marker else ""
            fields.append(f"Requires-Dist: {requirement}; {condition}extra == '{extra}'")
    stem = f"{name.replace('-', '_')}-{version}"
    contents = {
        **(files or {}),
        f"{stem}.dist-info/METADATA": "\n".join(fields) + "\n",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{stem}.dist-info/RECORD"
    contents[record] = "".join(f"{path},,\n" for path in [*contents, record])
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    return wheel


def offline(wheels: Path) -> dict[str, str]:
    """Variables under which pip and uv see this folder and nothing else, as a mirror's user would set them."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PIP_", "UV_", "PYTHONPATH"))
    }
    return {
        **inherited,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels.as_uri(),
        "UV_NO_CONFIG": "1",
        "UV_NO_CACHE": "1",
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": wheels.as_uri(),
    }


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = project["dependencies"], project["optional-dependencies"]
    files = {"course.pth": str(Path("helpers").resolve())}
    return write_wheel(Path(wheel_directory), project["name"], project["version"], *requirements, files).name
