"""One-token changes to a right answer."""

import ast
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

from .right_answers import RightAnswer, right_answers
from .variables import Variables

OPERATORS = {
    ast.Add: ("+", "-", "*"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+", "/"),
    ast.Div: ("/", "*", "//"),
    ast.FloorDiv: ("//", "%", "/"),
    ast.Mod: ("%", "//"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
    ast.Lt: ("<", "<=", ">"),
    ast.LtE: ("<=", "<", ">="),
    ast.Gt: (">", ">=", "<"),
    ast.GtE: (">=", ">", "<="),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
}
_PAIRS = (
    "max min, amax amin, maximum minimum, exp exp2, log log2, reduce_max reduce_min, reduce_max reduce_sum, "
    "amax sum, sum mean, ceil floor, zeros ones, zeros_like ones_like, Serial Parallel, float32 float16, "
    "float half"
)
CONFUSED = [pair.split() for pair in _PAIRS.split(", ")]
# What the lessons usually pass. It is not read from the cases, so that new cases meet the same mutants.
USUAL = {
    **dict.fromkeys(("BLOCK_M", "block_m", "width"), ("256", "64", "4")),
    **dict.fromkeys(("B", "H"), ("1", "2")),
    "BLOCK_N": ("16", "64", "2"),
    "THREADS": ("128",),
    "D": ("64",),
    "P": ("4",),
    "SCALE": ("2.0",),
    "causal": ("True", "False"),
    "dtype": ("'float32'", "'float16'"),
    "itemsize": ("4",),
    "scale": ("0.125",),
    "temperature": ("0.5",),
    "tile": ("4",),
}
_ORDERED = (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod, ast.MatMult)

Edit = tuple[str, ast.AST, str]  # the kind of slip, a node, and its new text


@dataclass(frozen=True)
class Mutant:
    answer: RightAnswer
    slip: str
    line: int
    source: str

    @property
    def change(self) -> tuple[str, str]:
        return tuple(text.splitlines()[self.line - 1].strip() for text in (self.answer.source, self.source))

    @property
    def statement(self) -> range:
        """The lines of the innermost statement, or the header, that holds the change."""
        holders = (node for node in ast.walk(ast.parse(self.source)) if isinstance(node, ast.stmt))
        node = max((each for each in holders if each.lineno <= self.line), key=lambda each: each.lineno)
        return range(node.lineno, node.body[0].lineno if hasattr(node, "body") else node.end_lineno + 1)


def mutants(exercise_id: str, seed: int) -> Iterator[Mutant]:
    """All of them in a seeded order: the styles take turns, and each kind of slip is as likely as any other."""
    chance, pools = random.Random(f"{exercise_id} {seed}"), []
    for answer in right_answers(exercise_id):
        pools.append(defaultdict(list))
        for mutant in all_mutants(answer):
            pools[-1][mutant.slip].append(mutant)
    chance.shuffle(pools)
    for pool in cycle(pools):
        if not any(pools):
            return
        if pool:
            slip = chance.choice(sorted(pool))
            yield pool[slip].pop(chance.randrange(len(pool[slip])))
            if not pool[slip]:
                del pool[slip]


def all_mutants(answer: RightAnswer) -> list[Mutant]:
    lines, found = answer.source.encode().splitlines(keepends=True), {}
    for slip, node, new in _edits(answer.source):
        if node.lineno == node.end_lineno and node.lineno in answer.own_lines:
            at, old = node.lineno - 1, lines[node.lineno - 1]
            line = old[: node.col_offset] + new.encode() + old[node.end_col_offset :]
            source = b"".join([*lines[:at], line, *lines[at + 1 :]]).decode()
            found.setdefault(source, Mutant(answer, slip, node.lineno, source))
    return [mutant for source, mutant in found.items() if source != answer.source and _parses(source)]


def _parses(source: str) -> bool:
    try:
        ast.parse(source)
    except SyntaxError:
        return False
    return True


def _edits(source: str) -> Iterator[Edit]:
    tree = ast.parse(source)
    for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)):
        slips = _Slips(source, Variables(function))
        for statement in function.body if isinstance(function.body, list) else [function.body]:
            for node in ast.walk(statement):
                yield from getattr(slips, f"in_{type(node).__name__}", lambda _: ())(node)


class _Slips:
    """A method for each kind of node."""

    def __init__(self, source: str, variables: Variables) -> None:
        self.lines, self.variables = source.encode().splitlines(), variables

    def _between(self, line: int, start: int, stop: int) -> str:
        return self.lines[line - 1][start:stop].decode(errors="ignore")

    def _text(self, node: ast.AST) -> str:
        return self._between(node.lineno, node.col_offset, node.end_col_offset)

    def _operand(self, node: ast.expr) -> str:
        is_compound = isinstance(node, ast.BinOp | ast.IfExp | ast.BoolOp | ast.Compare)
        return f"({self._text(node)})" if is_compound else self._text(node)

    def _around(self, node: ast.AST, left: ast.expr, right: ast.expr) -> list[str]:
        """The text of `node` before, between and after two of its parts."""
        ends = (node.col_offset, left.col_offset, left.end_col_offset, right.col_offset, right.end_col_offset)
        ends = (*ends, node.end_col_offset)
        return [self._between(node.lineno, *ends[at : at + 2]) for at in (0, 2, 4)]

    def _swapped(self, node: ast.AST, left: ast.expr, right: ast.expr) -> Edit:
        before, middle, after = self._around(node, left, right)
        return "swapped operands", node, before + self._text(right) + middle + self._text(left) + after

    def _operators(self, slip: str, node: ast.AST, operator: ast.AST, *sides: ast.expr) -> Iterator[Edit]:
        old, *others = OPERATORS.get(type(operator), ("",))
        (before, middle, after), (left, right) = self._around(node, *sides), map(self._text, sides)
        for new in others:
            yield slip, node, before + left + middle.replace(old, new) + right + after

    def in_BinOp(self, node: ast.BinOp) -> Iterator[Edit]:
        yield from self._operators("wrong operator", node, node.op, node.left, node.right)
        if isinstance(node.op, _ORDERED):
            symbol = self._around(node, node.left, node.right)[1].strip(" ()")
            yield "swapped operands", node, f"{self._operand(node.right)} {symbol} {self._operand(node.left)}"
        names = {part.id for part in ast.walk(node.left) if isinstance(part, ast.Name)}
        is_position = not any(isinstance(part, ast.Subscript | ast.Call) for part in ast.walk(node))
        if isinstance(node.op, ast.Add) and is_position and "index" in map(self.variables.roles.get, names):
            yield "dropped offset", node, self._text(node.right)
        elif isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Div):
            yield "dropped term", node, self._operand(node.left)

    def in_AugAssign(self, node: ast.AugAssign) -> Iterator[Edit]:
        yield from self._operators("wrong operator", node, node.op, node.target, node.value)
        yield "wrong operator", node, f"{self._text(node.target)} = {self._text(node.value)}"

    def in_BoolOp(self, node: ast.BoolOp) -> Iterator[Edit]:
        yield from self._operators("wrong comparison", node, node.op, *node.values[:2])

    def in_Compare(self, node: ast.Compare) -> Iterator[Edit]:
        yield from self._operators("wrong comparison", node, node.ops[0], node.left, node.comparators[0])

    def in_UnaryOp(self, node: ast.UnaryOp) -> Iterator[Edit]:
        if isinstance(node.op, ast.USub):
            yield "wrong operator", node, self._operand(node.operand)
            if "inf" in self._text(node).lower():
                yield "wrong constant", node, "0.0"

    def in_Subscript(self, node: ast.Subscript) -> Iterator[Edit]:
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        for index in indices:
            if isinstance(index, ast.Name | ast.BinOp):
                yield "wrong index", index, "0"
                yield "wrong index", index, f"{self._text(index)} + 1"
        if len(indices) > 1:
            yield self._swapped(node, *indices[-2:])

    def in_Name(self, node: ast.Name) -> Iterator[Edit]:
        role = self.variables.roles.get(node.id)
        if isinstance(node.ctx, ast.Load) and role:
            for other in self.variables.alike(node):
                yield "wrong index" if role == "index" else "wrong variable", node, other
            for constant in USUAL.get(node.id, ()) if not role.startswith("array") else ():
                yield "hard-wired", node, constant
        if node.id in ("max", "min"):
            yield "wrong function", node, "min" if node.id == "max" else "max"

    def in_Constant(self, node: ast.Constant) -> Iterator[Edit]:
        value = node.value
        if isinstance(value, bool):
            yield "flipped keyword", node, str(not value)
        elif isinstance(value, int | float):
            for other in (value + 1, value - 1) if value < 8 else (value * 2, type(value)(value / 2)):
                yield "wrong constant", node, str(other)

    def in_Attribute(self, node: ast.Attribute) -> Iterator[Edit]:
        for pair in CONFUSED:
            if node.attr in pair:
                other = pair[1 - pair.index(node.attr)]
                yield "wrong function", node, re.sub(rf"{node.attr}$", other, self._text(node))

    def in_keyword(self, node: ast.keyword) -> Iterator[Edit]:
        if node.arg in ("dim", "axis"):
            yield "wrong dim", node.value, {"0": "1", "1": "0", "-1": "-2"}.get(self._text(node.value), "0")

    def in_Call(self, node: ast.Call) -> Iterator[Edit]:
        name = ast.unparse(node.func).rpartition(".")[2]
        if name == "ceildiv":
            yield "rounded down", node, " // ".join(map(self._operand, node.args))
        if name in ("ceildiv", "copy", "gemm", "Parallel", "Kernel") and len(node.args) > 1:
            yield self._swapped(node, *node.args[:2])
        if name in ("if_then_else", "where") and len(node.args) == 3:
            yield self._swapped(node, *node.args[1:])
