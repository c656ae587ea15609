"""Record the times of lesson 14's kernel on this machine's GPU, for learners who have none.

    python scripts/record_flash_attention.py [--compile-only] [--out FOLDER]

Run it whenever that kernel changes. A setting that fails is recorded as a failure, and the rest go on.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from softmax_lab.device import gpu_for
from softmax_lab.errors import RunFailed
from softmax_lab.execution.worker import Worker
from softmax_lab.lessons.flash_attention import timing as flash
from softmax_lab.lessons.flash_attention.solutions.flash_kernel import tl_flash_attention
from softmax_lab.timing.measuring import usable_cores
from softmax_lab.timing.provenance import Provenance
from softmax_lab.timing.recordings import RECORDED, Recording
from softmax_lab.timing.rig import Rig

# The other masks and types: under the setting that the checks use, and under a fast one.
VARIANTS = [
    (setting, causal, dtype)
    for setting in (flash.LIVE_SETTINGS[0], flash.LIVE_SETTINGS[-1])
    for causal, dtype in ((False, "float16"), (True, "bfloat16"), (False, "bfloat16"))
]


def compile_all(rig: Rig) -> None:
    wanted = [(setting,) for setting in flash.RECORDED_SETTINGS] + VARIANTS
    with ThreadPoolExecutor(usable_cores()) as pool:
        jobs = {
            each: pool.submit(rig.compile, flash.trace_flash(tl_flash_attention, *each)) for each in wanted
        }
    for each, job in jobs.items():
        if error := job.exception():
            print(f"{each} does not compile: {str(error)[-500:]}")


def attempt(worker: Worker, rig: Rig, setting: flash.Setting, causal=True, dtype="float16") -> flash.Row:
    row = {**setting._asdict(), "causal": causal, "dtype": dtype}
    try:
        row["device_us"] = worker.call(flash.time_setting, tl_flash_attention, setting, rig, causal, dtype)
    except RunFailed as error:
        row["failure"] = str(error)[:300]
        if "is wrong on" not in str(error):
            worker.stop()  # the card's state may be spoilt
    print(row, flush=True)
    return row


def record(rig: Rig, path: Path) -> None:
    worker, tables = Worker(), {}
    recording = Recording(Provenance.now(rig.card), flash.fingerprint(tl_flash_attention), tables)
    try:
        tables["settings"] = [attempt(worker, rig, setting) for setting in flash.RECORDED_SETTINGS]
        tables["variants"] = [attempt(worker, rig, *variant) for variant in VARIANTS]
        if not flash.timed_settings(tables["settings"]):
            raise SystemExit("No setting gave right answers.")
        best = flash.FlashTimes(recording, replayed=False).best
        tables["lengths"] = worker.call(flash.time_lengths, tl_flash_attention, best, rig)
    finally:
        worker.stop()
        recording.save(path)
    print(f"By length, with {best}:", *tables["lengths"], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--compile-only", action="store_true", help="fill TileLang's cache, and time nothing")
    parser.add_argument("--out", type=Path, default=RECORDED, metavar="FOLDER")
    arguments = parser.parse_args()
    card = gpu_for({"T.gemm"})
    if card is None:
        raise SystemExit("Recording needs an NVIDIA GPU that runs T.gemm: sm_80 or later.")
    started = time.perf_counter()
    if arguments.compile_only:
        compile_all(Rig(card))
    else:
        record(Rig(card), arguments.out / flash.FLASH_RECORDING.name)
    print(f"Done in {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
