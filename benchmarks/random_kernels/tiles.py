"""Kernels of copies, fills, layouts, reductions and matrix products."""

import math

from .draft import Draft
from .values import EVERY_TYPE, FLOATS, NUMBERS, literal, special


def _loop(draft: Draft, steps: str) -> str:
    pipelined = f"T.Pipelined({steps}, num_stages={draft.pick(1, 2, 2, 3)})"
    return draft.pick(f"T.serial({steps})", f"T.Pipelined({steps})", pipelined, pipelined)


def copy(draft: Draft) -> None:
    """The output is whole tiles, so it shows what a ragged tile was padded with."""
    dtype = draft.pick(*NUMBERS)
    rows, columns = draft.pick(3, 4, 7, 8), draft.pick(24, 40, 48, 64, 80, 33, 50)
    height, width = draft.pick(2, 4, 8), draft.pick(16, 32, 64)
    down, across = -(-rows // height), -(-columns // width)
    dynamic = columns % 16 == 0 and draft.chance(0.4)
    n, m = draft.size("N", rows, dynamic), draft.size("M", columns, dynamic)
    draft.given("X", dtype, (n, m), "negative")
    target = draft.pick(dtype, dtype, dtype, "float32")
    draft.result("R", target, (n, m) if draft.chance(0.25) else (down * height, across * width))
    scope = draft.pick("shared", "shared", "fragment")
    draft.write(f"""
        with T.Kernel({down}, threads={draft.pick(32, 64, 128, 128)}) as b:
            staged = T.alloc_{scope}(({height}, {width}), T.{draft.pick(dtype, dtype, dtype, target)})
            tile = T.alloc_fragment(({height}, {width}), T.{target})""")
    if draft.chance(0.75):
        draft.write(f"T.annotate_safe_value({{X: {literal(draft.rng, dtype)}}})", 1)
    corner = f"b * {height}, k * {width}"
    region = draft.pick(corner, f"b * {height} : (b + 1) * {height}, k * {width} : (k + 1) * {width}")
    draft.write(f"for k in {_loop(draft, f'T.ceildiv({m}, {width})')}:", 1)
    if draft.chance(0.15):
        draft.write(f"for i, j in T.Parallel({height}, {width}):", 2)
        draft.write(f"staged[i, j] = X[b * {height} + i, k * {width} + j]", 3)
    else:
        draft.write(f"T.copy(X[{region}], staged{draft.pick('', '', '', ', disable_tma=True')})", 2)
    draft.write(
        draft.pick(f"T.copy(staged, tile)\nT.copy(tile, R[{corner}])", f"T.copy(staged, R[{corner}])"), 2
    )
    if draft.chance(0.15):
        draft.pass_configs["tl.disable_warp_specialized"] = True


def padded_reduction(draft: Draft) -> None:
    dtype, kind = (
        draft.pick("float32", "float32", "float16", "bfloat16"),
        draft.pick("max", "max", "min", "sum"),
    )
    rows, columns, width = draft.pick(1, 4, 8), draft.pick(72, 200, 136, 128, 99), draft.pick(32, 64, 128)
    m = draft.size("M", columns, columns % 8 == 0 and draft.chance(0.4))
    start = {"max": f"-T.infinity(T.{dtype})", "min": f"T.infinity(T.{dtype})", "sum": "1"}[kind]
    draft.given("X", dtype, (rows, m), "negative")
    draft.result("R", "float32", (rows,))
    draft.write(f"""
        with T.Kernel(1, threads=128):
            staged = T.alloc_shared(({rows}, {width}), T.{dtype})
            tile = T.alloc_fragment(({rows}, {width}), T.float32)
            total = T.alloc_fragment(({rows},), T.float32)
            T.annotate_safe_value({{X: {start}}})
            T.fill(total, {start})
            for k in {_loop(draft, f"T.ceildiv({m}, {width})")}:
                T.copy(X[0:{rows}, k * {width} : (k + 1) * {width}], staged)
                T.copy(staged, tile)
                T.reduce_{kind}(tile, total, dim=1, clear=False)
            T.copy(total, R)""")


def fill(draft: Draft) -> None:
    dtype, scope = draft.pick(*EVERY_TYPE), draft.pick("shared", "fragment")
    value = draft.pick(
        literal(draft.rng, draft.pick(*NUMBERS)), "-1e30", "2.7", "300", "X[0, 1]", "-T.infinity(T.float32)"
    )
    part = (
        draft.pick("tile", "tile[1:3, :]", "tile[:, 8:24]", "tile[2, 0:16]") if scope == "shared" else "tile"
    )
    draft.given("X", dtype, (4, 32), "small")
    draft.result("R", dtype, (4, 32))
    draft.write(f"""
        with T.Kernel(1, threads={draft.pick(32, 128)}):
            tile = T.alloc_{scope}((4, 32), T.{dtype})
            T.copy(X, tile)
            {draft.pick(f"T.fill({part}, {value})", f"T.fill({part}, {value})", f"T.clear({part})")}
            T.copy(tile, R)""")


def layout(draft: Draft) -> None:
    dtype, (rows, columns) = draft.pick("float32", "float16", "int32"), draft.pick((16, 16), (8, 32))
    order = draft.pick("[j, i]", "[j, i]", "[i, j]", f"[i * {columns} + j]", f"[i, (i + j) % {columns}]")
    draft.given("X", dtype, (rows, columns), "ordinary")
    draft.result("R", dtype, (rows, columns))
    buffer = draft.pick("X", "R", "tile", "tile")
    draft.write(f"""
        with T.Kernel(1, threads={draft.pick(32, 128)}):
            tile = T.alloc_shared(({rows}, {columns}), T.{dtype})
            T.annotate_layout({{{buffer}: T.Layout(({rows}, {columns}), lambda i, j: {order})}})""")
    for source, target in (("X", "tile"), ("tile", "R")):
        by_element = f"for i, j in T.Parallel({rows}, {columns}):\n    {target}[i, j] = {source}[i, j]"
        draft.write(draft.pick(by_element, f"T.copy({source}, {target})"), 1)


def reduction(draft: Draft) -> None:
    dtype = draft.pick(*NUMBERS)
    total = draft.pick(dtype, dtype, dtype, "float32" if "float" in dtype else "int32")
    shape = draft.pick(
        (4, 32), (8, 64), (2, 128), (16, 16), (32, 8), (1, 256), (128,), (2, 4, 32), (4, 24), (64, 2)
    )
    axis = draft.rng.randrange(len(shape))
    left = shape[:axis] + shape[axis + 1 :] or (1,)
    kind, clear = draft.pick("sum", "sum", "max", "max", "min", "abssum", "absmax"), draft.chance(0.6)
    contents = draft.pick("small", "ordinary", "negative", "sprinkled", "sprinkled", "all alike")
    if contents == "all alike":
        contents = [draft.pick(*special(dtype)[: 5 if "float" in dtype else 16])] * math.prod(shape)
    draft.given("X", dtype, shape, contents)
    draft.given("Y", total, left, draft.pick("small", "sprinkled"))
    draft.result("R", total, left)
    call = f"T.reduce_{kind}(tile, total, dim={axis}" + ("" if clear else ", clear=False") + ")"
    if kind == "abssum" and not clear:
        call = f'T.reduce(tile, total, "abssum", {axis}, False)'
    draft.write(f"""
        with T.Kernel(1, threads={draft.pick(32, 64, 128)}):
            tile = T.alloc_{draft.pick("fragment", "fragment", "fragment", "shared")}({shape}, T.{dtype})
            total = T.alloc_{draft.pick("fragment", "fragment", "fragment", "shared")}({left}, T.{total})
            T.copy(X, tile)
            T.copy(Y, total)
            {call}
            T.copy(total, R)""")


def product(draft: Draft) -> None:
    dtype, total = draft.pick(
        *[("float16", "float32"), ("bfloat16", "float32"), ("float32", "float32"), ("int8", "int32")] * 2,
        *[("float16", "float16"), ("float16", "float16"), ("uint8", "int32"), ("float64", "float64")],
    )
    rows, columns, threads = draft.pick((16, 16, 32), (16, 16, 32), (32, 16, 64), (64, 16, 128))
    depth, steps = 32, draft.pick(1, 1, 2)
    contents = draft.pick("small", "ordinary", "ordinary", "sprinkled")
    if "int" in dtype and draft.chance(0.4):  # a sum past 2 ** 24, where fp32 no longer counts in ones
        steps, contents = 64, None
    turned = draft.chance(0.2) and "16" in dtype, draft.chance(0.5) or "int" in dtype
    shapes = [
        (depth, rows) if turned[0] else (rows, depth),
        (columns, depth) if turned[1] else (depth, columns),
    ]
    for name, shape in zip("XY", shapes, strict=True):
        draft.given(
            name, dtype, shape, contents or [draft.rng.randint(90, 127) for _ in range(math.prod(shape))]
        )
    draft.result("R", total, (rows, columns))
    clear = draft.pick(False, False, True, "k == 0")
    options = f"transpose_A={turned[0]}, transpose_B={turned[1]}, clear_accum={clear}"
    scope = "shared" if turned[0] else draft.pick("shared", "shared", "fragment")
    draft.write(f"""
        with T.Kernel(1, threads={threads}):
            left = T.alloc_{scope}({shapes[0]}, T.{dtype})
            right = T.alloc_shared({shapes[1]}, T.{dtype})
            total = T.alloc_fragment(({rows}, {columns}), T.{total})
            T.fill(total, {draft.pick(0, 1)})
            T.copy(X, left)
            T.copy(Y, right)
            for k in T.serial({steps}):
                T.gemm(left, right, total, {options})
            T.copy(total, R)""")


def softmax(draft: Draft) -> None:
    """What the course is about, on rows that are masked, huge or not numbers."""
    dtype = draft.pick(*FLOATS[:-1])
    work, rows, columns = draft.pick("float32", "float32", dtype), draft.pick(2, 4), draft.pick(32, 50, 64)
    draft.given("X", dtype, (rows, columns), draft.pick("ordinary", "sprinkled", "sprinkled", "wild"))
    draft.result("R", dtype, (rows, columns))
    shifted = draft.pick("tile[i, j] - top[i]", "tile[i, j] - top[i]", "tile[i, j]")
    draft.write(f"""
        with T.Kernel(1, threads={draft.pick(32, 128)}):
            tile = T.alloc_fragment(({rows}, 64), T.{work})
            top = T.alloc_fragment(({rows},), T.{work})
            total = T.alloc_fragment(({rows},), T.{work})
            T.annotate_safe_value({{X: -T.infinity(T.{dtype})}})
            T.copy(X[0, 0], tile)
            T.reduce_max(tile, top, dim=1)
            for i, j in T.Parallel({rows}, 64):
                tile[i, j] = {draft.pick(f"T.exp({shifted})", f"T.exp2(({shifted}) * 1.44269504)")}
            T.reduce_sum(tile, total, dim=1)
            for i, j in T.Parallel({rows}, 64):
                R[i, j] = {draft.pick("tile[i, j] / total[i]", "tile[i, j] * (1 / total[i])")}""")
