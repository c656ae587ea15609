"""The operations on whole tiles: reductions, scans and T.gemm. A region's axes are the last ones of its array."""

from typing import Any

import numpy as np

from . import arithmetic, tensor_cores
from . import program as ir
from .access import Access
from .conversions import convert
from .executor import Executor
from .number_types import from_bits, numpy_type
from .record import merge
from .warps import WARP


def _locate(machine: Executor, region: ir.Region) -> Access:
    if machine.in_parallel:
        raise ir.Unsupported("a reduction or T.gemm inside T.Parallel", machine.memory.line)
    first = machine.rank - len(region.starts)
    indices = [
        machine.evaluate(start)[0] + machine.along(first + axis, machine.number(extent))
        for axis, (start, extent) in enumerate(zip(region.starts, region.extents, strict=True))
    ]
    return machine.locate_values(region.buffer, indices).under(machine.mask)


def _read(machine: Executor, access: Access) -> tuple[np.ndarray, Any]:
    values, marks = machine.memory.load(access)
    if marks is None:
        return values, None
    return values, np.broadcast_to(marks, np.broadcast_shapes(marks.shape, values.shape))


def reduce(machine: Executor, operation: ir.Reduce) -> None:
    values, marks = _read(machine, _locate(machine, operation.source))
    target = _locate(machine, operation.target)
    axis = machine.rank - len(operation.source.starts) + operation.axis

    def to_target_shape(array: np.ndarray) -> np.ndarray:
        return array.reshape(array.shape[:2] + target.shape[2:])

    values = machine.as_operand(convert(values, target.storage.values.dtype))
    values = to_target_shape(arithmetic.reduce(values, operation.kind, axis))
    marks = None if marks is None else to_target_shape(np.bitwise_or.reduce(marks, axis=axis))
    if not operation.clear:
        old, old_marks = machine.memory.load(target)
        values = arithmetic.REDUCTIONS[operation.kind.removeprefix("abs")](machine.as_operand(old), values)
        marks = merge(marks, old_marks)
    machine.write(target, machine.as_operand(values), marks)


def scan(machine: Executor, operation: ir.Scan) -> None:
    values, marks = _read(machine, _locate(machine, operation.source))
    axis, reverse = machine.rank - len(operation.source.starts) + operation.axis, operation.reverse
    values = arithmetic.scan(machine.as_operand(values), arithmetic.REDUCTIONS[operation.kind], axis, reverse)
    marks = None if marks is None else arithmetic.scan(marks, np.bitwise_or, axis, reverse)
    machine.write(_locate(machine, operation.target), machine.as_operand(values), marks)


def gemm(machine: Executor, operation: ir.Gemm) -> Access:
    """Gives where the result went."""
    left, left_marks = _factor(machine, _locate(machine, operation.left), operation.transpose_left, -1)
    place = _locate(machine, operation.right)
    if operation.paired:
        right, right_marks = _factor_of_pair(machine, place, operation.transpose_right)
    else:
        right, right_marks = _factor(machine, place, operation.transpose_right, -2)
    target, marks = _locate(machine, operation.target), merge(left_marks, right_marks)
    if operation.places:
        places, its_marks = _factor(
            machine, _locate(machine, operation.places), operation.transpose_places, -1
        )
        if right_marks is None and not np.isfinite(right).all():
            raise ir.Unsupported("T.gemm_sp with an infinity or a NaN in its dense tile", operation.line)
        left, marks = tensor_cores.dense(left, places), merge(marks, its_marks)
    if operation.scales:
        left, left_marks = _scaled(machine, left, operation.scales[0])
        columns, right_marks = _scaled(machine, right.swapaxes(-1, -2), operation.scales[1])
        right = columns.swapaxes(-1, -2)
        marks = merge(merge(marks, left_marks), None if right_marks is None else right_marks.swapaxes(-1, -2))
    kept = ~machine.evaluate(operation.clear)[0].astype(bool)
    total = target.storage.values.dtype.type(0)
    if kept.any():
        old, old_marks = machine.memory.load(target if kept.all() else target.under(kept))
        total, marks = old if kept.all() else np.where(kept, old, total), merge(marks, old_marks)
    machine.write(target, tensor_cores.multiply_add(left, right, total), marks)
    return target


def warp_gemm(machine: Executor, operation: ir.WarpGemm) -> None:
    lanes = np.broadcast_shapes(machine.memory.block.shape, machine.thread.shape)
    running = np.broadcast_to(True if machine.mask is None else machine.mask, lanes)
    if lanes[1] % WARP or (running.reshape(-1, WARP) != running.reshape(-1, WARP)[:, :1]).any():
        raise ir.Unsupported("T.ptx_mma in part of a warp", operation.line)
    places = [_locate(machine, each) for each in (operation.left, operation.right, operation.target)]
    shares, marks = [], None
    for values, its_marks in (_read(machine, each) for each in places):
        shares.append(values.reshape(-1, WARP, values.shape[-1]))
        if its_marks is not None:
            marks = merge(marks, np.bitwise_or.reduce(its_marks.reshape(len(shares[0]), -1), axis=1))
    marks = None if marks is None else np.repeat(marks, WARP).reshape(lanes)
    machine.write(places[2], tensor_cores.multiply_shares(*shares).reshape(*lanes[:-1], -1), marks)


def _factor(machine: Executor, access: Access, transposed: bool, inner: int) -> tuple[np.ndarray, Any]:
    """Its marks are those of whole rows or columns, along the axis `inner`."""
    values, marks = _read(machine, access)
    if marks is not None:
        marks = np.bitwise_or.reduce(
            marks.swapaxes(-1, -2) if transposed else marks, axis=inner, keepdims=True
        )
    return values.swapaxes(-1, -2) if transposed else values, marks


def _scaled(machine: Executor, tile: np.ndarray, scales: ir.Scales) -> tuple[np.ndarray, Any]:
    """Row r has its word in lane r % 32 and column r // 32. In fp64 no product with a scale overflows."""
    rows, columns = (
        machine.along(machine.rank - 2 + axis, size) for axis, size in enumerate(tile.shape[-2:])
    )
    place = machine.locate_values(scales.words.buffer, [rows % WARP, rows // WARP]).under(machine.mask)
    words, marks = _read(machine, place)
    byte = (machine.evaluate(scales.start)[0] + columns) // scales.span % 4
    return tile.astype(np.float64) * from_bits(words >> 8 * byte, numpy_type("float8_e8m0fnu")).astype(
        np.float64
    ), marks


def _factor_of_pair(machine: Executor, own: Access, transposed: bool) -> tuple[np.ndarray, Any]:
    """The first block's columns, and then the second's."""
    values, marks = [], []
    for rank in (0, 1):
        moved = own.in_blocks(machine.blocks_of_rank(np.int64(rank)))
        half, its_marks = _factor(machine, moved, transposed, -2)
        values.append(half)
        marks.append(np.zeros_like(half[..., :1, :], np.uint64) if its_marks is None else its_marks)
    return np.concatenate(values, axis=-1), np.concatenate(marks, axis=-1)
