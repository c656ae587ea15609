"""`counters`: Nsight Compute over one launch of each point."""

import csv
import subprocess
from contextlib import suppress
from pathlib import Path

from .run import Run, descendants, kill

METRICS = {
    "load_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "load_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "store_requests": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "store_sectors": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "registers": "launch__registers_per_thread",
    "dram_bytes_read": "dram__bytes_read.sum",
    "dram_bytes_written": "dram__bytes_write.sum",
    "l2_sectors": "lts__t_sectors.sum",
    "warp_instructions": "smsp__inst_executed.sum",
}
_AS_CSV = ["--csv", "--page", "raw", "--print-units", "base"]
_SECONDS_TO_REPORT = 6  # ncu prints only once its child has ended


def read_counters(text: str) -> dict[str, dict[str, int | None]]:
    """By kernel name, from ncu's raw page. Its messages lie between the rows, and its numbers have commas."""

    def number(cell: str | None) -> int | None:
        with suppress(ValueError):
            return round(float((cell or "").replace(",", "")))
        return None

    rows = csv.DictReader(line for line in text.splitlines() if line.startswith('"'))
    return {
        row["Kernel Name"].partition("(")[0]: {
            name: number(row.get(metric)) for name, metric in METRICS.items()
        }
        for row in rows
        if row["ID"].isdigit()  # the second row holds the units
    }


def _profile(run: Run, raw: Path, report: Path) -> None:
    command = ["ncu", "--clock-control", "none", "--kernel-name", "regex:^point_"]
    command += [
        "--metrics",
        ",".join(METRICS.values()),
        "--force-overwrite",
        "--export",
        str(report),
        *_AS_CSV,
    ]
    command += ["--log-file", str(raw), *run.child("launch-here", _SECONDS_TO_REPORT)]
    with subprocess.Popen(command) as ncu:
        for seconds in (run.seconds_left - 2, 4):  # first its child is stopped, so that it can still report
            with suppress(subprocess.TimeoutExpired):
                ncu.wait(max(0, seconds))
                return
            kill(descendants(ncu.pid))
        ncu.kill()


def count_points(run: Run) -> None:
    raw, report = run.out / "ncu.csv", run.build / "counters.ncu-rep"
    for earlier in (report, run.counters):
        earlier.unlink(missing_ok=True)
    raw.write_text("")
    _profile(run, raw, report)
    if '"Kernel Name"' not in raw.read_text() and report.exists():  # it was stopped before it printed
        with raw.open("a") as file:
            print(file=file, flush=True)
            subprocess.run(["ncu", "--import", str(report), *_AS_CSV], stdout=file, timeout=20)
    if not (found := read_counters(raw.read_text())):
        raise SystemExit(f"Nsight Compute gave no counters:\n{raw.read_text()[-1000:]}")

    from softmax_lab.timing.recording import Recording  # it needs torch, which the child should not wait for

    recording = Recording.load(run.counters)
    rows = recording.tables["points"]
    rows[:] = [row | found[kernel] for row in rows if (kernel := row.pop("kernel")) in found]
    recording.save(run.counters)
    print(f"{len(rows)} points have their counters.")
