"""`compile`: every point, on all cores, into TileLang's cache."""

import json
import math
import multiprocessing
from dataclasses import asdict

from kernel_families import Point, points

from softmax_lab import tilelang_bridge as bridge
from softmax_lab.files import write_atomically
from softmax_lab.profiling.ptxas import read_report
from softmax_lab.tilelang_bridge.batch_compiling import compile_together, launch_figures
from softmax_lab.timing.compiling import usable_cores

from .run import Run, descendants, kill

_LARGEST_BATCH = 8


def _failed(point: Point, error: BaseException) -> None:
    print(f"{point.name} did not compile: {repr(error)[-400:]}", flush=True)


def _compile_batch(run: Run, names: list[str]) -> None:
    pending = {}
    for point in (point for point in points() if point.name in names):
        try:
            data, path = bridge.as_data(point.trace()), run.built(point.symbol)
            # Later commands start from this text, so the cache must hold the kernel under it.
            traced = bridge.from_data(data, point.arguments())
            if not (
                path.exists() and json.loads(path.read_text())["row"]["fingerprint"] == traced.fingerprint
            ):
                pending[point.name] = point, data, traced
        except Exception as error:
            _failed(point, error)
    if not pending:
        return
    jobs, report = compile_together([traced for _, _, traced in pending.values()])
    figures = read_report(report)
    for (point, data, traced), job in zip(pending.values(), jobs, strict=True):
        if error := job.exception():
            _failed(point, error)
            continue
        row = {"fingerprint": traced.fingerprint}
        if found := figures.get(f"{point.symbol}_kernel"):  # not if an interrupted run left it in the cache
            row |= asdict(found) | launch_figures(job.result())
        write_atomically(run.built(point.symbol), json.dumps({"row": row, "traced": data}))


def compile_points(run: Run) -> None:
    chosen, workers = points(run.every), usable_cores()
    rounds = math.ceil(len(chosen) / (workers * _LARGEST_BATCH))
    size = math.ceil(len(chosen) / (workers * rounds))
    batches = [
        [point.name for point in chosen[first : first + size]] for first in range(0, len(chosen), size)
    ]
    # Unlike an executor's pool, this one outlives a compiler that aborts its process.
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        jobs = [pool.apply_async(_compile_batch, (run, batch), error_callback=print) for batch in batches]
        for job in jobs:
            job.wait(max(0, run.seconds_left))
        compilers = [each for worker in multiprocessing.active_children() for each in descendants(worker.pid)]
    kill(compilers)
    print(
        f"{sum(run.built(point.symbol).exists() for point in chosen)} of {len(chosen)} points are compiled."
    )
