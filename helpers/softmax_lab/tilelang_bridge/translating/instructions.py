"""Single instructions of PTX, which a thread or a warp gives pointers to."""

from dataclasses import replace
from typing import Any

from ...simulator import program as ir
from ...simulator.number_types import bit_width, numpy_type
from ..thread_values import kind_of
from .buffers import formula
from .threads import lane_number, shuffled
from .values import Values

_MMA_TYPES = {
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "tf32": "float32",
}


def _per_register(dtype: str) -> int:
    return 32 // bit_width(numpy_type(dtype))


def _asynchronous_copy(translator: Values, call: Any) -> ir.Body:
    """Where its condition is false, it stores 0."""
    target, source = map(translator.pointee, list(call.args)[:2])
    size, *condition = list(call.args)[2:]
    if kind_of(size) != "IntImm" or target.dtype != source.dtype or not call.op.name.startswith("tl."):
        raise translator.refuse("T.ptx_cp_async between two types, or of no fixed number of elements")
    values: list[ir.Expr] = [*translator.run_from(source, size.value)]
    for wanted in translator.exprs(condition):
        values = [ir.Op("select", (wanted, each, ir.Const(0, each.dtype)), each.dtype) for each in values]
    stores = tuple(map(translator.store, translator.run_from(target, size.value), values))
    checks = (translator.aligned(each, size.value) for each in ((target,) if condition else (target, source)))
    return (*checks, ir.Asynchronous(translator.line, "async_copy", stores))


def _dot_product(translator: Values, call: Any) -> ir.Body:
    """T.dp4a."""
    left, right, total = map(translator.pointee, list(call.args)[1:])
    value: ir.Expr = total
    for pair in zip(translator.run_from(left, 4), translator.run_from(right, 4), strict=True):
        value = formula("add", value, formula("mul", *(ir.Op("cast", (each,), "int32") for each in pair)))
    return (translator.store(total, value),)


def _load_matrices(translator: Values, call: Any) -> ir.Body:
    """Eight lanes point to the 16-byte rows of each matrix, and every lane gets four bytes of it."""
    if len(call.args) != 4:
        raise translator.refuse("this form of T.ptx_ldmatrix")
    transposed, matrices = bool(int(call.args[0])), int(call.args[1])
    row, target = map(translator.pointee, list(call.args)[2:])
    count, lane = _per_register(row.dtype), lane_number(translator.launch_state)
    if row.dtype != target.dtype or (transposed and count != 2):
        raise translator.refuse(
            "T.ptx_ldmatrix between two types, or transposed on other than 16-bit numbers"
        )
    group, first = formula("floordiv", lane, 4), formula("mul", formula("floormod", lane, 4), count)
    row = translator.run_from(row, 4 * count)[0]
    names = [ir.Let(translator.line, ir.Var("row", each.dtype), each) for each in row.indices]
    values = []
    for matrix in range(matrices):
        for place in range(count):
            own = formula("add", first, place)
            source, column = (own, group) if transposed else (group, own)
            *outer, last = (shuffled(each.var, formula("add", source, 8 * matrix)) for each in names)
            values.append(replace(row, indices=(*outer, formula("add", last, column))))
    return (*names, *map(translator.store, translator.run_from(target, len(values)), values))


def _multiply_matrices(translator: Values, call: Any) -> ir.Body:
    shape, *words = (str(each.value) for each in list(call.args)[:6])
    pointers, regions = list(call.args)[6:12], []
    for data, offset, word, registers in zip(
        pointers[::2], pointers[1::2], words[2:], (4, 2, None), strict=True
    ):
        buffer = translator.flat(data)
        if (
            numpy_type(_MMA_TYPES.get(word, word)) != numpy_type(buffer.dtype)
            or buffer.allocation.scope != "thread"
        ):
            raise translator.refuse(
                f"T.ptx_mma on {buffer.allocation.name}, which is no thread's own array of {word}"
            )
        length = registers * _per_register(buffer.dtype) if registers else 4
        regions.append(ir.Region(buffer, (translator.expr(offset),), (ir.Const(length),)))
    left, right, target = regions
    is_usual = shape == f"m16n8k{8 * _per_register(left.buffer.dtype)}" and words[:2] == ["row", "col"]
    if not is_usual or len(call.args) > 13 or int(call.args[12]):
        raise translator.refuse(f"this form of T.ptx_mma, {shape}")
    return (ir.WarpGemm(translator.line, left, right, target=target),)


EFFECTS = {
    "ptx_cp_async": _asynchronous_copy,
    "DP4A": _dot_product,
    "ptx_ldmatrix": _load_matrices,
    "ptx_mma": _multiply_matrices,
}
