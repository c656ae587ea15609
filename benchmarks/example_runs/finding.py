"""Which files of a TileLang checkout's examples define a kernel, and which of those are left out."""

import ast
import re
from pathlib import Path

_OTHER_VENDORS = {"AMD": r"(^|[/_])(amd|cdna\d*)([/_.]|$)", "Huawei Ascend": r"^ascend/"}
_BROKEN_ON_PURPOSE = "autodd/"


def defines_kernel(node: ast.AST) -> bool:
    calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
    return any(isinstance(each, ast.Attribute) and each.attr in ("Kernel", "ClusterKernel") for each in calls)


def reason_to_leave_out(examples: Path, name: str) -> str | None:
    for vendor, pattern in _OTHER_VENDORS.items():
        if re.search(pattern, name):
            return f"for {vendor} hardware"
    if not defines_kernel(ast.parse((examples / name).read_bytes())):
        return "no kernel"
    return "broken on purpose, to show a debugging tool" if name.startswith(_BROKEN_ON_PURPOSE) else None


def all_files(examples: Path) -> dict[str, str | None]:
    """Each Python file, with the reason to leave it out if there is one."""
    names = sorted(path.relative_to(examples).as_posix() for path in examples.rglob("*.py"))
    return {name: reason_to_leave_out(examples, name) for name in names}
