"""Record benchmarks/kernel_families on this machine's GPU, for the speed model of `profile`.

    python scripts/record_kernel_families.py compile  --out DIR
    python scripts/record_kernel_families.py time     --out DIR    # writes DIR/timings.json
    python scripts/record_kernel_families.py counters --out DIR    # writes DIR/counters.json and DIR/ncu.csv

The card should be otherwise idle. `counters` needs Nsight Compute (`ncu`), and the model can be fitted without it.
A command that reaches its limit keeps what it has. `compile` and `time` go on from there when run again.
"""

import argparse
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "benchmarks"))

from family_recording.run import Run  # noqa: E402

# Imported only when chosen: a command that only watches its child should not wait for torch.
COMMANDS = {
    "compile": ("building", "compile_points"),
    "time": ("watching", "time_points"),
    "counters": ("nsight", "count_points"),
}
CHILD_COMMANDS = {"time-here": ("on_card", "time_here"), "launch-here": ("on_card", "launch_here")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=COMMANDS | CHILD_COMMANDS, metavar="{" + ",".join(COMMANDS) + "}")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seconds", type=float, default=1800, help="stop after this long")
    parser.add_argument(
        "--every", type=int, default=1, metavar="K", help="take every K-th point of each family"
    )
    parser.add_argument(
        "--build",
        type=Path,
        default=Path(tempfile.gettempdir(), "softmax-lab-kernel-families"),
        metavar="DIR",
        help="where compiled kernels wait for the next command",
    )
    given = parser.parse_args()
    if given.every < 1:
        parser.error("--every starts at 1")
    run = Run(given.out.resolve(), given.build.resolve(), given.every, time.monotonic() + given.seconds)
    run.out.mkdir(parents=True, exist_ok=True)
    run.build.mkdir(parents=True, exist_ok=True)
    os.environ["TILELANG_CACHE_DIR"] = str(run.build / "tilelang")
    module, function = (COMMANDS | CHILD_COMMANDS)[given.command]
    getattr(import_module(f"family_recording.{module}"), function)(run)


if __name__ == "__main__":
    main()
