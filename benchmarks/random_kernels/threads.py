"""Kernels of loops, branches, shuffles, atomics and barriers."""

from .draft import Draft
from .elementwise import COMPARISONS, formula_of
from .values import NUMBERS, literal, special


def loop(draft: Draft) -> None:
    """Each thread walks a row, carrying a value."""
    dtype, columns = draft.pick(*NUMBERS), draft.pick(4, 9, 20, 70)
    draft.given("X", dtype, (32, columns), draft.pick("small", "small", "sprinkled"))
    draft.result("R", dtype, (32,))
    draft.result("S", "int32", (32,))
    held = draft.pick("total", "total", "totals[0]")
    draft.write("with T.Kernel(1, threads=32):")
    draft.write(
        f"total = T.alloc_var(T.{dtype})" if held == "total" else f"totals = T.alloc_local((1,), T.{dtype})",
        1,
    )
    draft.write("count = T.alloc_var(T.int32)\nj = T.alloc_var(T.int32)", 1)
    depth = draft.pick(1, 2)
    draft.write("i = T.get_thread_binding()" if depth == 1 else "for i in T.Parallel(32):", 1)
    draft.write(f"{held} = {draft.pick('0', '1', 'X[i, 0]')}\ncount = 0", depth)
    ranges = [f"T.serial({columns})"] * 2 + [f"T.unroll({min(columns, 9)})", f"T.serial(1, {columns}, 2)"]
    ranges += [f"T.serial(i % {columns})", f"T.serial({columns - 1}, -1, -1)", f"T.Pipelined({columns})"]
    if draft.chance(0.2):
        draft.write(f"j = 0\nwhile j < {columns}:\n    x = X[i, j]\n    j += 1 + i % 2", depth)
    else:
        draft.write(f"for k in {draft.pick(*ranges)}:\n    x = X[i, k]", depth)
    test = f"{draft.pick('x', held)} {draft.pick(*COMPARISONS)} {draft.pick('0', '1', 'x', held)}"
    update = draft.pick(f"{held} + x", f"T.max({held}, x)", formula_of(draft, dtype, 1, ("x", held)))
    step = draft.pick(
        f"{held} = {update}",
        f"if {test}:\n    {held} = {update}",
        f"if {test}:\n    {held} = {update}\nelse:\n    count += 100",
        f"{held} = {update}\nif {test}:\n    break",
        f"if {test}:\n    continue\n{held} = {update}",
    )
    draft.write(f"{step}\ncount += 1", depth + 1)
    draft.write(f"R[i] = {held}\nS[i] = count", depth)


def statements(draft: Draft) -> None:
    """A formula in steps, so that a simplifier would have to see through names and buffers."""
    dtype = draft.pick(*NUMBERS[:16], "int32")
    for name in "XY":
        specials = [draft.pick(*special(dtype)) for _ in range(128)]
        contents = draft.pick(specials, specials, "ordinary") if "float" in dtype else "small"
        draft.given(name, dtype, (128,), contents)
    draft.result("R", dtype, (128,))
    a, b = draft.pick(("a", "b"), ("a", "b"), ("first[i]", "second[i]"))
    draft.write(f"with T.Kernel(1, threads={draft.pick(32, 128)}):")
    for name in ("first", "second") if "[" in a else ():
        draft.write(f"{name} = T.alloc_{draft.pick('fragment', 'shared')}((128,), T.{dtype})", 1)
    constant = literal(draft.rng, dtype)
    first = draft.pick(
        "X[i]", "X[i] + Y[i]", "X[i] * Y[i]", "T.max(X[i], Y[i])", f"T.cast({constant}, T.{dtype})"
    )
    draft.write("for i in T.Parallel(128):", 1)
    draft.write(f"{a} = {first}\n{b} = {formula_of(draft, dtype, draft.pick(0, 1), (a, 'X[i]', 'Y[i]'))}", 2)
    last = formula_of(draft, dtype, 1, (a, b, "X[i]"))
    branch = f"if {a} {draft.pick(*COMPARISONS)} {draft.pick(b, constant)}:\n    R[i] = {last}\nelse:\n    R[i] = {b}"
    draft.write(draft.pick(f"R[i] = {last}", f"R[i] = {a} - {b}", branch), 2)


def shuffle(draft: Draft) -> None:
    dtype, width = draft.pick(*NUMBERS), draft.pick(32, 32, 16, 8)
    distance = draft.pick(1, 2, 5, 16, 31, 33, "t % 4")
    moves = [f"T.{name}(x, {distance}, width={width})" for name in ("shfl_xor", "shfl_down", "shfl_sync")]
    draft.given("X", dtype, (2, 64), draft.pick("ordinary", "sprinkled"))
    draft.result("R", dtype, (2, 64))
    draft.write(f"""
        with T.Kernel(2, threads=64) as b:
            t = T.get_thread_binding()
            x = X[b, t]
            R[b, t] = {draft.pick(*moves, *(f"T.warp_reduce_{kind}(x)" for kind in ("sum", "max", "min")))}""")


def atomic(draft: Draft) -> None:
    dtype = draft.pick("float32", "float32", "float16", "bfloat16", "float64", "int32", "uint32", "int64")
    kind, bins = draft.pick("add", "add", "max", "min"), draft.pick(1, 4, 64)
    draft.given(
        "X", dtype, (2, 64), draft.pick("small", "negative", "sprinkled", "wild" if bins == 64 else "small")
    )
    draft.given("Y", dtype, (bins,), draft.pick("small", "small", "sprinkled"))
    draft.result("R", dtype, (bins,))
    if draft.chance(0.25):
        draft.write(f"""
            with T.Kernel(1, threads=64):
                bins = T.alloc_shared(({bins},), T.{dtype})
                T.copy(Y, bins)
                T.sync_threads()
                for b, j in T.Parallel(2, 64):
                    T.atomic_{kind}(bins[j % {bins}], X[b, j])
                T.sync_threads()
                T.copy(bins, R)""")
        return
    draft.write(f"""
        with T.Kernel(1, threads=32):
            for j in T.Parallel({bins}):
                R[j] = Y[j]
        with T.Kernel(2, threads={draft.pick(32, 64)}) as b:
            for j in T.Parallel(64):
                T.atomic_{kind}(R[j % {bins}], X[b, j])""")


def barrier(draft: Draft) -> None:
    """A scan in place, or a sum handed on through global memory, with the barriers that they need."""
    dtype = draft.pick("float32", "int32")
    draft.given("X", dtype, (1, 128), "small")
    draft.result("R", dtype, (1, 128))
    if draft.chance(0.5):
        draft.write(f"""
            with T.Kernel(1, threads=128):
                t = T.get_thread_binding()
                sums = T.alloc_shared((128,), T.{dtype})
                before = T.alloc_var(T.{dtype})
                sums[t] = X[0, t]
                for d in T.serial({draft.rng.randint(1, 7)}):
                    T.sync_threads()
                    before = T.if_then_else(t >= (1 << d), sums[T.max(t - (1 << d), 0)], 0)
                    T.sync_threads()
                    sums[t] += before
                R[0, t] = sums[t]""")
        return
    draft.result("S", dtype, (1,))
    draft.write(f"""
        with T.Kernel(1, threads={draft.pick(32, 64, 128)}):
            tile = T.alloc_fragment((1, 128), T.{dtype})
            total = T.alloc_fragment((1,), T.{dtype})
            T.copy(X, tile)
            T.reduce_sum(tile, total, dim=1)
            for i in T.Parallel(1):
                S[i] = total[i]
            T.sync_threads()
            for i, j in T.Parallel(1, 128):
                R[i, j] = tile[i, j] - S[i]""")
