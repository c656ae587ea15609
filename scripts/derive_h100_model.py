"""Write the H100 into helpers/softmax_lab/profiling/cards.json, for as long as the families have no recording on one.

An H100 is an H200's chip with slower memory and a smaller L2 cache. So it gets the H200's rates, but for the launch and
the bandwidth, which are fitted to the copies that lessons 09 and 10 recorded on an H100. Its typical error is that on
the kernels which lessons 09, 10, 12 and 14 recorded there. Nothing was fitted to those. This needs no GPU.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from tabulate import tabulate

from softmax_lab import catalog
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.contract import meta
from softmax_lab.lessons.cross_entropy import timing as loss
from softmax_lab.lessons.flash_attention import timing as flash
from softmax_lab.lessons.reading_once import timing as reading
from softmax_lab.lessons.reading_once.three_pass import tl_three_pass
from softmax_lab.lessons.wide_rows import timing as wide
from softmax_lab.profiling import cards
from softmax_lab.profiling.analysis import analyse

L2_BYTES = 50 * 2**20
Timed = tuple[str, bridge.Traced, tuple[Any, ...], float]


def copies() -> Iterator[tuple[int, float]]:
    """Bytes moved, and µs."""
    for shape, times in reading.ReadingTimes.replay().times.items():
        yield 2 * shape.rows * shape.columns * getattr(torch, shape.dtype).itemsize, times[reading.COPY]
    for rows, times in wide.WideRowTimes.replay().times.items():
        yield 2 * rows * wide.COLUMNS * 4, times["copy"]


def kernels() -> Iterator[Timed]:
    def timed(name: str, kernel: Any, args: tuple[Any, ...], time_us: float) -> Timed:
        return name, bridge.trace(kernel, *args), args, time_us

    two_pass, in_registers, cluster, cross_entropy, attention = map(
        catalog.course_answer,
        ("robust_kernel", "row_in_registers", "cluster_kernel", "cross_entropy_kernel", "flash_kernel"),
    )
    for shape, times in reading.ReadingTimes.replay().times.items():
        scores = meta(shape.rows, shape.columns, dtype=getattr(torch, shape.dtype))
        for method, kernel, settings in (
            (reading.THREE_PASS, tl_three_pass, reading.SCAN_TILE),
            (reading.TWO_PASS, two_pass, reading.SCAN_TILE),
            (reading.IN_REGISTERS, in_registers, (*reading.row_settings(shape.columns), shape.dtype)),
        ):
            if method in times:
                yield timed(f"{method}, {tuple(shape)}", kernel, (scores, *settings), times[method])
    for rows, times in wide.WideRowTimes.replay().times.items():
        for method, kernel, settings in (
            ("one block a row", two_pass, (1, wide.SLICE)),
            ("cluster", cluster, (wide.CLUSTER, wide.CLUSTER_SLICE)),
        ):
            yield timed(
                f"{method}, {rows} rows", kernel, (meta(rows, wide.COLUMNS), *settings), times[method]
            )
    batch = meta(*loss.BATCH, dtype=torch.bfloat16), meta(loss.BATCH[0], dtype=torch.int64)
    for setting in loss.RECORDED_SETTINGS:
        time_us = loss.LossTimes.replay().times[str(setting)]
        yield timed(f"loss, {setting}", cross_entropy, (*batch, *setting, "bfloat16"), time_us)
    q = meta(flash.BATCH, flash.HEADS, flash.TOKENS, flash.FEATURES, dtype=torch.float16)
    for setting, time_us in flash.FlashTimes.replay().settings.items():
        yield f"attention, {tuple(setting)}", flash.trace_flash(attention, setting), (q, q, q), time_us


def main() -> None:
    moved, times = np.array(list(copies())).T
    us_per_byte, launch_us = np.polyfit(moved, times, 1, w=1 / times)
    like = cards.cards()["H200"]
    rates = replace(
        like.rates, launch_us=round(launch_us, 2), memory_bytes_per_ns=round(1e-3 / us_per_byte, -1)
    )
    card = replace(like, name="H100", l2_bytes=L2_BYTES, rates=rates, recorded=None)
    rows = [
        (name, time_us, *(analyse(traced, args, card, asks).time_us for asks in (True, False)))
        for name, traced, args, time_us in kernels()
    ]
    ratios = np.array([row[2:] for row in rows]) / np.array([row[1:2] for row in rows])
    asking, guessing = np.median(np.abs(ratios - 1), axis=0).round(3).tolist()
    cards.save(replace(card, typical_error=asking, typical_error_guessing=guessing))
    print(tabulate(rows, ["µs", "recorded", "estimated", "with guessed registers"], floatfmt=".1f"))
    print(
        f"{len(rows)} kernels: median error {asking:.1%}, or {guessing:.1%} with guessed registers; "
        f"{np.mean(np.abs(np.log2(ratios[:, 0])) <= 1):.1%} within a factor of two."
    )


if __name__ == "__main__":
    main()
