"""Kernels that apply one formula to each element."""

import re

from .draft import Draft
from .values import EVERY_TYPE, FLOATS, INTEGERS, NUMBERS, bits, draw, literal, special

ROUNDING = ("floor", "ceil", "trunc", "nearbyint", "abs", "fabs", "sqrt")
TRANSCENDENTAL = (
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "log1p",
    "rsqrt",
    "tanh",
    "sin",
    "cos",
    "sigmoid",
)
APPROXIMATE = ("__exp", "__exp10", "__log", "__log2", "__log10", "__sin", "__cos", "fast_rcp")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

# What an algebraic simplifier may take for something simpler.
IDENTITIES = """
x * 0; 0 * x; x * 0.0; x * 1; x + 0; 0 - x; x - 0; x - x; x + -x; x * 2 - x; x * 2 - x * 2; (x + y) - x; (x + y) - y
(x - y) + y; x - (x + y); x - (x - y); (x + y) - (y + x); (x + y) - (x + z); (x - z) - (y - z)
(x + C) - C; (x + C) + C
(x * C) * C; C - (C - x); (C + x) + y; x * y + x * z; x * y - x * z; x * y - x; x * y + x
x + x + x; x * -1; -(-x)
T.max(x, x); T.min(x, x); T.max(x, y) - x; x - T.max(x, y); T.min(x, y) - y; T.max(x, y) + T.min(x, y)
T.max(x, y) - T.max(y, x); T.max(x + z, y + z); T.max(x - z, y - z); T.max(T.max(x, y), x); T.min(T.max(x, y), x)
T.max(x, x + 1); T.max(T.max(x, C), C); T.max(x * C, y * C); T.max(x - y, 0) + y; T.clamp(x, C, C)
T.if_then_else(x < y, x, x); T.if_then_else(x < y, y, x); T.if_then_else(x == x, x, y); T.if_then_else(x != x, y, z)
T.if_then_else(x == y, x - y, z); T.if_then_else(x == 0, x, y); T.Select(x > y, x, y) - x; T.abs(x) - T.abs(x)
T.if_then_else(x < y, T.if_then_else(x >= y, x, y), T.if_then_else(x >= y, z, C)); x + C * C; x + (C - C); x * (C + C)
"""
FLOAT_IDENTITIES = """
x / x; 0 / x; 0.0 / x; x / 1; x / C; (x * y) / y; (x / y) * y; (x * C) / C; x / C / C; 1 / (1 / x); x + C / C
T.max(x, INF); T.max(x, -INF); T.min(x, INF); T.min(x, -INF); x + INF; x - INF; x * INF; x + (INF - INF); x + INF * 0
x / INF; T.exp(x - x); T.exp(x) - T.exp(x); T.max(x, float("-inf")); x + float("nan"); T.max(x, float("nan"))
(x + 1e4) - 1e4; (x + 1e4) + -1e4; x * 1e-4 * 1e4; T.sqrt(x * x); x * x - x * x; x * y - y * x; x + T.exp(-INF)
T.if_then_else(x == -INF, 0, x); T.max(x, T.min_value(DTYPE)); T.min(x, T.max_value(DTYPE)); T.floor(T.floor(x))
"""
INTEGER_IDENTITIES = """
(x * 4) // 4; (x * 4) % 4; (x * 4 + y) // 4; x // 4 * 4 + x % 4; x // 2 // 3; (x + 4) % 4; (x * 2) // 4; x % 1; x // -1
x ^ x; x & x; x | 0; (x << 2) >> 2; T.truncdiv(x * 3, 3); T.truncmod(x, 4); T.ceildiv(x, 4); (x + y) // 2; (x * y) >> 4
"""
TESTS = """
x != x; x == x; x < x; x <= x; x >= x; not (x < y); not (x >= y); not (x == y); not (x != x); x + 1 > x; x + y < x + z
x - y == 0; x - y < 0; x - y > 0; x * 2 < y * 2; x + C < C; (x < y) or (x >= y); (x < y) and (y < x)
(x == y) or (x != y)
(x <= y) or (y < x); (x < y) or (x == y); T.max(x, y) >= x; T.min(x, y) <= y; T.max(x, y) < z; T.abs(x) >= 0; x * x >= 0
x * 0 == 0; x - x == 0; (x > 0) and (x > 1); not ((x < y) and (y < z)); -x < -y; x == C; x > C
"""
FLOAT_TESTS = """
x < INF; x <= INF; x > -INF; x >= -INF; x == INF; x != -INF; x == -INF; T.isnan(x - x); T.isnan(x * 0); T.isinf(x + y)
x == float("nan"); x != float("nan"); x > float("-inf"); T.abs(x) < INF; T.exp(x) >= 0; not T.isnan(x); x / x == 1
"""


def _listed(*tables: str) -> list[str]:
    return [
        each.strip() for table in tables for line in table.strip().splitlines() for each in line.split(";")
    ]


def apply(draft: Draft, formula: str, operands: dict[str, tuple[str, list]], dtype: str) -> None:
    """The operands x, y and z reach the formula by one of the ways that a kernel can hold a value."""
    count = len(operands["x"][1])
    # With fewer threads than elements, TileLang uses vector instructions, which have code of their own.
    threads = draft.pick(count, count, count // 2, max(count // 8, 32))
    for name, (its_type, contents) in operands.items():
        draft.given(name.upper(), its_type, (count,), contents)
    draft.result("R", dtype, (count,))
    way = draft.pick("loads", "loads", "names", "names", "fragments", "variables")
    draft.write(f"with T.Kernel(1, threads={threads}):")
    for name, (its_type, _) in operands.items():
        if way == "fragments":
            draft.write(
                f"{name}s = T.alloc_fragment(({count},), T.{its_type})\nT.copy({name.upper()}, {name}s)", 1
            )
        if way == "variables":
            draft.write(f"{name} = T.alloc_var(T.{its_type})", 1)
    draft.write(f"for i in T.Parallel({count}):", 1)
    if way in ("names", "variables"):
        for name in operands:
            draft.write(f"{name} = {name.upper()}[i]", 2)
    else:
        held = "{}s[i]".format if way == "fragments" else lambda name: f"{name.upper()}[i]"
        formula = re.sub(r"\b[xyz]\b", lambda found: held(found[0]), formula)
    draft.write(f"R[i] = {formula}", 2)


def _every_pair(draft: Draft, left: str, right: str) -> dict[str, tuple[str, list]]:
    return {
        "x": (left, [value for value in special(left) for _ in range(16)]),
        "y": (right, special(right) * 16),
    }


def _operands(draft: Draft, formula: str, dtype: str) -> dict[str, tuple[str, list]]:
    """Every pair of special values, or small ones, on which no integer overflows."""
    if draft.chance(0.85 if "float" in dtype else 0.4):
        operands = _every_pair(draft, dtype, dtype)
        operands["z"] = dtype, [draft.pick(*special(dtype)) for _ in range(256)]
    else:
        operands = {name: (dtype, draw(draft.rng, dtype, 128, "small")) for name in "xyz"}
    return {
        name: each for name, each in operands.items() if name == "x" or re.search(rf"\b{name}\b", formula)
    }


def _test(draft: Draft, test: str, operands: dict[str, tuple[str, list]]) -> None:
    if draft.chance(0.4):
        apply(draft, test, operands, "bool")
    else:
        apply(draft, f"T.if_then_else({test}, 7.0, 1.0)", operands, "float32")


def unary(draft: Draft) -> None:
    dtype = draft.pick(*FLOATS) if draft.chance(0.9) else draft.pick(*INTEGERS)
    operands = {"x": (dtype, draw(draft.rng, dtype, 128, "wild"))}
    if "float" not in dtype:
        apply(draft, draft.pick("-x", "~x", "T.abs(x)", "T.pow(x, 2)", "T.floor(x)"), operands, dtype)
    elif draft.chance(0.12):
        _test(draft, f"T.{draft.pick('isnan', 'isinf', 'isfinite')}(x)", operands)
    else:
        calls = [f"T.{name}(x)" for name in (*ROUNDING, *TRANSCENDENTAL, "exp", "exp2", "log2", *APPROXIMATE)]
        powers = ["-x", "1 / x", "T.pow(x, 2)", "T.pow(x, 3)", "T.pow(x, 0)", "T.pow(x, -1)", "T.pow(x, 0.5)"]
        apply(draft, draft.pick(*calls, *powers), operands, draft.pick(dtype, dtype, dtype, "float32"))


def binary(draft: Draft) -> None:
    left = draft.pick(*NUMBERS)
    right = left if draft.chance(0.8) else draft.pick(*EVERY_TYPE)
    operands = _every_pair(draft, left, right)
    if draft.chance(0.25):
        operands = {
            "x": (left, draw(draft.rng, left, 128, "ordinary")),
            "y": (right, draw(draft.rng, right, 128, "wild")),
        }
    formulas = ["x + y", "x - y", "x * y", "T.max(x, y)", "T.min(x, y)"] * 2 + [
        f"x {each} y" for each in COMPARISONS
    ]
    if "float" in left:
        formulas += ["x / y"] * 3 + ["T.pow(x, y)", "T.fmod(x, y)", "T.copysign(x, y)", "x // y", "x % y"]
        formulas += ["T.fma(x, y, x)", "T.ieee_fmaf(x, y, y)", "x * y + x", "y - x * y", "x * x - y * y"]
    formula = draft.pick(*formulas)
    if draft.chance(0.2):
        formula = re.sub(r"\by\b", literal(draft.rng, left), formula)
        del operands["y"]
    if any(f" {each} " in formula for each in COMPARISONS):
        _test(draft, formula, operands)
    else:
        apply(
            draft, formula, operands, draft.pick(left, left, left, "float32" if "float" in left else "int64")
        )


def integer(draft: Draft) -> None:
    """Division, shifts and bits. One kernel in eight also gets operands for which C++ defines no result."""
    dtype = draft.pick(*INTEGERS, "bool")
    operands = _every_pair(draft, dtype, dtype)
    divisions = (
        "x // y",
        "x % y",
        "T.truncdiv(x, y)",
        "T.truncmod(x, y)",
        "x // y",
        "x % y",
        "T.ceildiv(x, y)",
    )
    formula = draft.pick(*divisions, "x << y", "x >> y", "x >> y", "x & y", "x | y", "x ^ y")
    if dtype == "bool":
        formula = draft.pick("x and y", "x or y", "not x", "x & y", "x | y", "x ^ y", "~x", "x == y", "x + y")
    elif draft.chance(0.25):
        formula = re.sub(r"\by\b", literal(draft.rng, dtype), formula)
        del operands["y"]
    elif draft.chance(0.87):
        if formula in divisions:
            operands["y"] = dtype, [5 if value in (0, -1) else value for value in operands["y"][1]]
        elif "<<" in formula or ">>" in formula:
            operands["y"] = dtype, [draft.rng.randrange(bits(dtype)) for _ in range(256)]
    apply(draft, formula, operands, draft.pick(dtype, dtype, "int64"))


def conversion(draft: Draft) -> None:
    source, target = draft.pick(*EVERY_TYPE, *FLOATS), draft.pick(*EVERY_TYPE)
    contents = draw(draft.rng, source, 128, draft.pick("wild", "wild", "wild", "ordinary"))
    way = draft.pick("cast", "cast", "cast", "store", "copy", "widen", "chain", "bits")
    if way == "copy":
        draft.given("X", source, (128,), contents)
        draft.result("R", target, (128,))
        draft.write(f"""
            with T.Kernel(1, threads={draft.pick(32, 64, 128)}):
                tile = T.alloc_fragment((128,), T.{draft.pick(source, target)})
                T.copy(X, tile)
                T.copy(tile, R)""")
        return
    formula = "x" if way == "store" else f"T.cast(x, T.{target})"
    if way == "widen":
        target = "float64" if "float" in target else "int64"
    if way == "chain":
        formula = f"T.cast(T.cast(x, T.{draft.pick(*EVERY_TYPE)}), T.{target})"
    if way == "bits":
        target = draft.pick(*(each for each in EVERY_TYPE[:-1] if bits(each) == bits(source)))
        formula = f"T.reinterpret(x, T.{target})"
    apply(draft, formula, {"x": (source, contents)}, target)


def identity(draft: Draft) -> None:
    dtype = draft.pick(*FLOATS, *FLOATS, *NUMBERS)
    is_test, is_float = draft.chance(0.35), "float" in dtype
    tables = (
        (TESTS, FLOAT_TESTS)[: 1 + is_float]
        if is_test
        else (IDENTITIES, (INTEGER_IDENTITIES, FLOAT_IDENTITIES)[is_float])
    )
    formula = re.sub(r"\bC\b", lambda _: literal(draft.rng, dtype), draft.pick(*_listed(*tables)))
    formula = formula.replace("INF", "T.infinity(DTYPE)").replace("DTYPE", f"T.{dtype}")
    if is_test:
        _test(draft, formula, _operands(draft, formula, dtype))
    else:
        apply(draft, formula, _operands(draft, formula, dtype), dtype)


def formula_of(draft: Draft, dtype: str, depth: int, leaves: tuple[str, ...] = ("x", "y", "z")) -> str:
    """Of operations that are correctly rounded, so that a difference is not one of last bits."""
    if depth == 0:
        return draft.pick(*leaves)
    a, b = (
        formula_of(draft, dtype, depth - 1, leaves),
        formula_of(draft, dtype, draft.rng.randrange(depth), leaves),
    )
    b = literal(draft.rng, dtype) if draft.chance(0.25) else b
    c, comparison = draft.pick(*leaves), draft.pick(*COMPARISONS)
    shapes = [
        f"({a} + {b})",
        f"({a} - {b})",
        f"({b} - {a})",
        f"({a} * {b})",
        f"T.max({a}, {b})",
        f"T.min({a}, {b})",
    ]
    shapes += [f"T.if_then_else({a} {comparison} {b}, {c}, {draft.pick(*leaves)})", f"T.abs({a})"]
    if "float" in dtype:
        shapes += [
            f"({a} / {b})",
            f"(-{a})",
            f"T.floor({a})",
            f"T.cast(T.cast({a}, T.{draft.pick(*FLOATS)}), T.{dtype})",
        ]
    else:
        shapes += [
            f"({a} // {draft.pick(2, 3, 8)})",
            f"({a} % {draft.pick(2, 3, 8)})",
            f"({a} >> 1)",
            f"({a} ^ {b})",
        ]
    return draft.pick(*shapes)


def formula(draft: Draft) -> None:
    dtype = draft.pick(*NUMBERS)
    text = formula_of(draft, dtype, draft.pick(2, 2, 3))
    apply(draft, text, _operands(draft, text, dtype), dtype)


def indexing(draft: Draft) -> None:
    """Index arithmetic that goes negative, and loads that leave the tensor."""
    dtype, count = draft.pick(*NUMBERS), draft.pick(37, 64, 100)
    shift, divisor = draft.rng.randint(1, 40), draft.pick(2, 3, 4, 7, -3)
    index = draft.pick(
        *(f"(i - {shift}) // {divisor}", f"(i - {shift}) % {divisor}", f"T.truncdiv(i - {shift}, {divisor})"),
        *(
            f"T.truncmod(i - {shift}, {divisor})",
            f"i - {shift}",
            f"i + {shift}",
            f"{shift} - i",
            "-1 - i % 5",
        ),
        *(
            f"(i - {shift}) >> 1",
            f"i ^ {shift}",
            "K[i]",
            f"K[i] % {count}",
            f"T.min(i + {shift}, {count - 1})",
        ),
    )
    draft.given("X", dtype, (count,), "ordinary")
    draft.given("K", "int32", (count,), [draft.rng.randint(-5, count + 5) for _ in range(count)])
    draft.result("R", dtype, (count,))
    draft.result("S", "int32", (count,))
    draft.write(f"with T.Kernel(1, threads={draft.pick(32, 128)}):")
    if draft.chance(0.5):
        draft.write(f"T.annotate_safe_value({{X: {literal(draft.rng, dtype)}}})", 1)
    draft.write(f"for i in T.Parallel({count}):\n    R[i] = X[{index}]\n    S[i] = {index}", 1)
