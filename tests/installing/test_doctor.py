import json
import os
import subprocess
import sys

import pytest

from softmax_lab import host
from softmax_lab.health.examine import examine


def doctor(*options, **environment):
    command = [sys.executable, "-m", "softmax_lab", "doctor", *options]
    environment = {**os.environ, "SOFTMAX_LAB_DEVICE": "cpu", "PYTHONIOENCODING": "utf-8", **environment}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


@pytest.mark.slow
def test_a_sound_installation_is_ready():
    result = doctor("--json")
    status = {finding["name"]: finding["status"] for finding in json.loads(result.stdout)["findings"]}
    assert result.returncode == 0, result.stdout
    assert status["Simulator"] == "ok"
    assert status["GPU compiler"] == "skipped"
    assert status["CUDA source"] == "ok" or sys.platform != "linux"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "code", "cause"),
    [
        ("torch", "raise ImportError('libtorch is gone')", "libtorch is gone"),
        ("torch", "import os; print('last words', flush=True); os._exit(7)", "exit code 7"),
        ("tilelang", "import os; os.abort()", "crashed Python"),
    ],
)
def test_a_broken_library_is_named_with_a_fix_and_the_rest_is_still_tried(tmp_path, module, code, cause):
    (tmp_path / f"{module}.py").write_text(code)
    result = doctor(PYTHONPATH=str(tmp_path))
    assert (result.returncode, result.stderr) == (1, "")
    assert cause in result.stdout and "Fix: " in result.stdout
    assert "✓ Notebooks" in result.stdout
    assert "- Simulator" in result.stdout


def test_a_hanging_import_is_a_finding(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("import time; time.sleep(600)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    first = next(examine(seconds=0.5))
    assert (first.name, first.status, first.detail) == ("PyTorch", "broken", "no answer after 0.5 s")


@pytest.mark.parametrize(
    ("answer", "obstacle"),
    [
        ("NVIDIA H100, 580.65.06, 9.0", None),
        ("NVIDIA H100, 590.1, [N/A]", None),
        ("Tesla T4, 550.54.15, 7.5", "update it to 580"),
        ("GeForce GTX 1080, 580.65.06, 6.1", "does not support the GeForce GTX 1080"),
    ],
)
def test_the_drivers_answer_is_judged(monkeypatch, answer, obstacle):
    monkeypatch.setattr(host, "_ask_driver", lambda fields: answer.split(", "))
    found = host.nvidia_driver().obstacle
    assert obstacle in found if obstacle else found is None


def test_no_nvidia_smi_means_no_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert host.nvidia_driver() is None
