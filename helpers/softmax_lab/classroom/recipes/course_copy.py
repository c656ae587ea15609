"""What another machine needs to run this very course, which is not on PyPI: its files, and its libraries' versions."""

import io
import re
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

from ...execution.sandbox.policy import PACKAGE


def zipped(files: dict[str, bytes], programs: tuple[str, ...] = ()) -> bytes:
    """The same files always give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # Unix, or the mode would be ignored
            member.external_attr = (0o100755 if name in programs else 0o100644) << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED)
    return content.getvalue()


def package_zip(lessons: list[Path]) -> bytes:
    """To unpack in site-packages. It holds the notebooks of `lessons`, where a wheel would."""
    files = {f"{PACKAGE.name}/notebooks/{path.name}": path.read_bytes() for path in lessons}
    for path in PACKAGE.rglob("*"):
        parts = path.relative_to(PACKAGE.parent).parts
        is_litter = any(part.startswith(".") or part == "__pycache__" for part in parts)
        if path.is_file() and not is_litter and parts[1] != "notebooks":
            files["/".join(parts)] = path.read_bytes()
    return zipped(files)


def requirements() -> list[str]:
    """Less JupyterLab and pytest, which grading does not use. A clone's list is newer than pip's record of it."""
    project = PACKAGE.parents[1] / "pyproject.toml"
    if PACKAGE.parent.name == "helpers" and project.is_file():
        listed = tomllib.loads(project.read_text(encoding="utf-8"))["project"]["dependencies"]
    else:
        listed = _needs("softmax-lab")
    return [each for each in listed if not _name(each).startswith(("jupyterlab", "pytest"))]


def installed_versions(wanted: list[str]) -> dict[str, str]:
    """Of `wanted` and all that they need, as far as they are installed here. Without a build's tag, such as +cu130."""
    versions: dict[str, str] = {}
    pending = list(wanted)
    while pending:
        name = _name(pending.pop())
        if name not in versions and (found := next(iter(metadata.distributions(name=name)), None)):
            versions[name] = found.version.partition("+")[0]
            pending += _needs(name)
    return dict(sorted(versions.items()))


def _needs(distribution: str) -> list[str]:
    return [each for each in metadata.requires(distribution) or [] if not re.search(r";.*\bextra\b", each)]


def _name(requirement: str) -> str:
    return re.sub(r"[_.]", "-", re.split(r"[^\w.-]", requirement, maxsplit=1)[0]).lower()
