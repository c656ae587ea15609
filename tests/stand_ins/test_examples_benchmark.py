"""The count of TileLang's examples, on a made-up checkout whose verdicts are known."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from places import ROOT

KERNELS = (Path(__file__).parent / "written_for_a_gpu" / "doubling.py").read_text(encoding="utf-8")
START = "\nimport torch\nx = torch.randn(64, device='cuda')\n"
EXAMPLES = {
    "agrees.py": ("assert torch.equal(eager(x), 2 * x)", "right"),
    "differs.py": ("assert torch.equal(eager(x), 3 * x)", "wrong"),
    "external.py": ("eager(x, slip='external')", "refused"),
    "prints.py": ("print(torch.equal(eager(x), 2 * x))", "not compared"),
    "lax.py": ("assert torch.allclose(eager(x), 2 * x, atol=100)", "not compared"),
    "idle.py": ("assert torch.equal(x + x, 2 * x)", "not compared"),
    "imports.py": ("import a_package_that_is_not_there", "missing package"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_only_a_comparison_that_can_fail_counts_as_right(tmp_path):
    (examples := tmp_path / "examples").mkdir()
    for name, (ending, _) in EXAMPLES.items():
        (examples / name).write_text(KERNELS + START + ending)
    (examples / "gemm_amd.py").write_text(KERNELS)
    (examples / "helper.py").write_text(START)
    results = tmp_path / "results.json"
    command = [sys.executable, ROOT / "benchmarks" / "tilelang_examples.py", tmp_path, "--results", results]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    verdicts = json.loads(results.read_text())["verdicts"]
    assert {name: each["outcome"] for name, each in verdicts.items()} == {
        name: outcome for name, (_, outcome) in EXAMPLES.items()
    }
    assert done.returncode == 1 and "1  for AMD hardware" in done.stdout and "1  no kernel" in done.stdout
