"""`softmax-lab bench`, without a GPU and on a stand-in for one."""

import argparse
import json

import pytest
import torch

from fake_timer import FakeTimer
from made_up_results import made_up
from softmax_lab import cli
from softmax_lab.benchmark import bench as timing_bench
from softmax_lab.benchmark import methods, rivals, shipped
from softmax_lab.catalog import solution_path
from softmax_lab.commands import bench as command


@pytest.fixture
def bench(monkeypatch, capsys):
    monkeypatch.setenv("SOFTMAX_LAB_DEVICE", "cpu")

    def invoke(*words):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        status = command.main(parser.parse_args([*map(str, words)]))
        return status, "".join(capsys.readouterr())

    return invoke


def test_without_a_gpu_the_kernel_is_checked_and_the_times_are_labelled_as_recorded(bench):
    status, output = bench(solution_path("two_pass_kernel"))
    simulated, recorded = output.split("\n\n")
    assert status == 0
    assert "simulated on the CPU" in simulated and "µs" not in simulated
    # With its rows cut down for the simulator, 4096×4096 is 64×4096 again.
    assert simulated.count("yes") == 3
    assert recorded.startswith("Recorded: the reference kernel on ") and "PyTorch µs" in recorded


def test_a_wrong_kernel_fails_and_gets_no_time(bench, tmp_path):
    source = solution_path("two_pass_kernel").read_text()
    (tmp_path / "wrong.py").write_text(source.replace("math.log2(math.e)", "1.0"))
    status, output = bench(tmp_path / "wrong.py", "--json", "--shape", "3x300")
    report = json.loads(output)
    assert (status, report["correct"], report["ran_on"]) == (1, False, "simulator")
    assert [(row["outcome"], row["device_us"]) for row in report["rows"]] == [("wrong answer", None)]


def test_with_a_gpu_the_times_are_the_kernels_own(bench, monkeypatch):
    monkeypatch.setattr(timing_bench, "gpu", lambda: FakeTimer().card)
    monkeypatch.setattr(timing_bench, "GpuTimer", lambda card: FakeTimer(reading=12.5))
    status, output = bench(solution_path("two_pass_kernel"), "--json", "--shape", "3x300", "--tile", "2x128")
    report = json.loads(output)
    (row,) = report["rows"]
    assert (status, report["ran_on"], "recorded_reference" in report) == (0, "gpu", False)
    assert (row["block_n"], row["block_m"], row["device_us"], row["wall_us"]) == (2, 128, 12.5, 37.5)


def test_a_file_that_cannot_be_run_is_explained(bench, tmp_path):
    status, output = bench(tmp_path / "absent.py")
    assert status == 2 and "There is no file" in output
    (tmp_path / "empty.py").write_text("")
    status, output = bench(tmp_path / "empty.py", "--json")
    assert status == 2 and "tl_softmax" in json.loads(output)["error"]


def test_a_malformed_shape_is_refused(bench, capsys):
    with pytest.raises(SystemExit):
        bench("--shape", "0x4")
    assert "two positive whole numbers" in capsys.readouterr().err


def test_without_a_file_the_shipped_kernels_are_simulated_beside_the_recording(bench, monkeypatch, tmp_path):
    status, output = bench()
    simulated, *recorded = output.split("\n\n")
    assert status == 0 and simulated.count("correct") == len(shipped.SIMULATED) and "µs" not in simulated
    assert [table.startswith("Targets") or "ecorded on" in table.splitlines()[0] for table in recorded] == [
        True
    ] * 5

    monkeypatch.setattr(rivals, "RIVALS_RECORDING", tmp_path / "rivals.json")
    made_up().to_recording().save(tmp_path / "rivals.json")
    status, output = bench("--shape", "2x33")
    simulated, times, targets = output.split("\n\n")
    assert status == 0 and "2×33 fp32" in simulated and "µs" not in simulated
    assert times.startswith("Recorded on Made-up card, 2000-01-01") and "2.00×" in targets


def test_a_recording_does_not_vouch_for_a_wrong_shipped_kernel(bench, monkeypatch):
    monkeypatch.setattr(shipped, "recorded_rivals", made_up)
    monkeypatch.setitem(methods._OURS, "softmax", torch.zeros_like)
    status, output = bench("--json", "--shape", "2x33")
    report = json.loads(output)
    assert (status, report["correct"], report["rows"][0]["outcome"]) == (1, False, "wrong answer")


def test_with_a_gpu_the_benchmark_is_run_and_its_progress_stays_out_of_the_json(monkeypatch, capsys):
    monkeypatch.setattr(shipped, "gpu", lambda: FakeTimer().card)
    monkeypatch.setattr(shipped, "GpuTimer", lambda card: FakeTimer(reading=12.5))
    monkeypatch.setattr(shipped, "compile_everyone", lambda problems: None)
    monkeypatch.setattr(
        rivals, "METHODS", {name: methods.METHODS[name] for name in ("softmax_lab", "copy", "torch.softmax")}
    )
    assert cli.main(["bench", "--json", "--shape", "2x33"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["ran_on"], report["rows"][0]["results"]["softmax_lab"]["device_us"]) == ("gpu", 12.5)
    assert {target["verdict"] for target in report["targets"]} == {"not measured"}


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(("--tile", "1x128"), "needs a FILE"), (("--shape", "1x99999999"), "columns at most")],
)
def test_what_the_shipped_benchmark_cannot_do_is_explained(bench, words, complaint):
    status, output = bench(*words)
    assert status == 2 and complaint in output
