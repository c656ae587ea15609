"""Install the course's wheel over a hosted notebook's packages, and run lessons there.

    .venv/bin/python scripts/check_hosted.py colab DIR --python python3.13
    .venv/bin/python scripts/check_hosted.py kaggle DIR --python python3.12

Fails if pip replaces a package that the service brings, or if a lesson or one of its widgets fails. Each service's
torch is a download of 3 GB or more. DIR is kept, and a second run goes on from it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from softmax_lab.classroom.execute import CELL_SECONDS, WIDGET_VIEW, problems

ROOT = Path(__file__).resolve().parents[1]
SERVICES = Path(__file__).with_name("hosted")
UV = (sys.executable, "-m", "uv", "--quiet")

# ipywidgets logs what a callback raises, so a widget that fails shows as an error or as text on stderr.
MOVE_EVERY_SLIDER = """
import gc, ipywidgets
for control in [found for found in gc.get_objects() if issubclass(type(found), ipywidgets.Widget)]:
    if isinstance(control, ipywidgets.IntSlider):
        control.value = control.max
    elif isinstance(control, ipywidgets.SelectionSlider):
        control.index = 0
"""


def versions(python: Path) -> dict[str, str]:
    listing = subprocess.check_output([*UV, "pip", "list", "--python", python, "--format", "json"])
    return {package["name"]: package["version"] for package in json.loads(listing)}


def imitate(service: str, folder: Path, base_python: str) -> Path:
    """Returns the Python of an environment that holds the service's packages, and not yet the course."""
    python, pins = folder / "bin" / "python", folder / "service.txt"
    if not pins.exists():
        subprocess.run([base_python, "-m", "venv", folder], check=True)
        resolve = [*UV, "pip", "compile", "--python", python, SERVICES / f"{service}.txt", "-", "-o", pins]
        subprocess.run(resolve, input=b"pip", check=True)
    subprocess.run([*UV, "pip", "sync", "--python", python, pins], check=True)
    return python


def replaced_by_the_course(python: Path) -> list[str]:
    before = versions(python)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
        )
        subprocess.run([python, "-m", "pip", "install", "--quiet", *Path(folder).glob("*.whl")], check=True)
    after = versions(python)
    for name in ("torch", "triton", "numpy", "numba", "ipywidgets", "ipython", "jupyterlab"):
        print(f"{name:<12}{before.get(name, 'absent')} -> {after[name]}", flush=True)
    return [
        f"pip replaced {name} {old} with {after.get(name)}"
        for name, old in before.items()
        if after.get(name) != old
    ]


def run_lesson(number: str, python: Path) -> list[str]:
    (path,) = (ROOT / "notebooks" / "solutions").glob(f"{number}_*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_EVERY_SLIDER.strip()))
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=CELL_SECONDS, startup_timeout=180, allow_errors=True)
        client.km = client.create_kernel_manager()
        client.km.kernel_spec.argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        client.execute(
            cwd=folder, env={**os.environ, "PYTHONPATH": "", "SOFTMAX_LAB_HOME": folder}, cleanup_kc=True
        )
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    widgets = sum(WIDGET_VIEW in output.get("data", {}) for output in outputs)
    found = problems(notebook)
    print(f"{path.stem}: widgets shown: {widgets}, problems: {len(found)}", flush=True)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("service", choices=sorted(path.stem for path in SERVICES.glob("*.txt")))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--python", default=sys.executable, help="the service's Python; default: this one")
    parser.add_argument("--lessons", nargs="+", default=["03", "05", "06"], metavar="NN")
    arguments = parser.parse_args()
    python = imitate(arguments.service, arguments.folder.resolve(), arguments.python)
    found = replaced_by_the_course(python)
    for number in arguments.lessons:
        found += run_lesson(number, python)
    print("\n".join(found) or "Nothing was replaced, and every lesson ran to its end.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
