"""A program sees and does the same under `simulate` as under `python`."""

import subprocess
import sys

import pytest

RUNNER = """
import sys
from softmax_lab.stand_ins.main_program import run_file, run_module
sys.exit(run_module(sys.argv[2], sys.argv[3:]) if sys.argv[1] == "-m" else run_file(sys.argv[1], sys.argv[2:]))
"""
LOOKS_AROUND = """
import atexit, sys
print(sys.argv, sys.path[0], __name__, __file__, __package__, vars(sys.modules["__main__"]) is globals())
atexit.register(lambda: print(hasattr(sys.modules["__main__"], "atexit")))
"""


@pytest.mark.parametrize(
    ("start", "ending"),
    [
        *(("folder/program.py", each) for each in ("", "sys.exit(3)", "sys.exit('why')", "1 / 0", "def (")),
        *((each, "1 / 0") for each in ("-m folder.program", "folder", "-m absent")),
    ],
)
def test_it_is_run_as_python_runs_it(start, ending, tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ("program.py", "__main__.py"):
        (tmp_path / "folder" / name).write_text(LOOKS_AROUND + ending)

    def outcome(*runner):
        command = [sys.executable, *runner, *start.split(), "-x", "1"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    assert outcome("-c", RUNNER) == outcome()
