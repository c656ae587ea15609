"""A place in the learner's code where a slip could be, with what is known about its surroundings."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .observation import Observation, Sort, sort_of
from .own_code import Edit, OwnCode, SourceFile

_NOT_COMPUTED = ("annotation", "returns", "decorator_list", "msg")
_RANGES = ("range", "prange", "arange", "slice", "ndindex")


def called_name(node: Any) -> str:
    """`exp` for both `torch.exp(x)` and `x.exp()`. Empty for what is no call."""
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


@dataclass
class Surroundings:
    piece: int
    file: SourceFile
    modules: set[str]
    reads: Counter[str]  # how often the piece reads each name
    numbers: list[float]  # that the piece spells out
    indices: list[str]  # what it puts in square brackets
    operations: list[ast.BinOp]
    counters: set[str]  # the variables of its loops
    helpers: list[str]  # the learner's other functions


@dataclass
class Site:
    node: Any
    parent: "Site | None"
    around: Surroundings
    variables: dict[str, set[Sort]]  # that had a value when its statement ran
    raised: bool

    @property
    def above(self) -> Any:
        return self.parent.node if self.parent else None

    @cached_property
    def text(self) -> str:
        return self.of(self.node)

    def of(self, node: ast.AST) -> str:
        return self.around.file.of(node)

    def edit(self, kind: str, rank: int, text: str, node: Any = None, shown: Any = None) -> Edit:
        """Replaces `node`, or else this site's own."""
        return self.splice(kind, rank, text, *self.around.file.span(node or self.node), shown)

    def splice(self, kind: str, rank: int, text: str, start: int, end: int, shown: Any = None) -> Edit:
        around = self.around
        expression = self.of(shown) if shown else self.text
        return Edit(around.piece, start, end, text, kind, rank, around.file.line_at(start), expression)

    def is_unused(self, name: str) -> bool:
        return not self.around.reads[name] and not name.startswith("_")

    def spellings(self, *functions: str) -> list[str]:
        """Of these functions, in the libraries that the code uses."""
        modules = [name for name in ("torch", "np", "ntl", "math") if name in self.around.reads] or ["_torch"]
        return [f"{module}.{function}" for module in modules for function in functions]

    def is_module(self, node: Any) -> bool:
        if isinstance(node, ast.Attribute):
            return self.is_module(node.value)
        return isinstance(node, ast.Name) and node.id in self.around.modules

    @cached_property
    def is_index(self) -> bool:
        """Whether it is within square brackets."""
        if self.parent is None or isinstance(self.above, ast.stmt):
            return False
        if isinstance(self.above, ast.Subscript):
            return self.above.slice is self.node or self.parent.is_index
        return self.parent.is_index

    @cached_property
    def is_position(self) -> bool:
        """Whether it is part of an index, or of a loop's bounds."""
        if self.parent is None or isinstance(self.above, ast.stmt):
            return False
        return self.is_index or called_name(self.above) in _RANGES or self.parent.is_position

    @cached_property
    def is_operand(self) -> bool:
        """Whether arithmetic could be done on it where it stands."""
        node, above = self.node, self.above
        kinds = ast.Name | ast.Call | ast.BinOp | ast.Subscript | ast.Attribute | ast.UnaryOp
        if not isinstance(node, kinds) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return False
        if getattr(above, "func", None) is node or getattr(above, "iter", None) is node:
            return False
        if isinstance(node, ast.Name):
            return bool(self.variables.get(node.id, set()) - {Sort.COLLECTION})
        names_a_part = isinstance(node, ast.Attribute) and node.attr not in (
            "T",
            "mT",
            "values",
            "inf",
            "e",
            "max",
        )
        return not names_a_part and not isinstance(above, ast.Expr)

    @cached_property
    def sort(self) -> Sort:
        """A guess at an operand's sort, from the variables in it."""
        if self.is_position or called_name(self.node) == "len" or _is_size(self.node):
            return Sort.POSITION
        names = (each.id for each in ast.walk(self.node) if isinstance(each, ast.Name))
        sorts = {sort for name in names for sort in self.variables.get(name, ())}
        return Sort.POSITION if sorts == {Sort.POSITION} else Sort.VALUE


def _is_size(node: Any) -> bool:
    return getattr(getattr(node, "value", None), "attr", "") == "shape" or called_name(node) == "size"


def _picks_elements(node: Any) -> bool:
    return isinstance(node, ast.Subscript) and not _is_size(node)


def sites_of(code: OwnCode, seen: Observation) -> Iterator[Site]:
    """Only what ran on the failing case can be why it failed."""
    outside = {name: {sort} for name, value in code.outside.items() if (sort := sort_of(value))}
    for piece in code.pieces:
        if not isinstance(piece.node, ast.stmt | ast.Lambda):
            outside |= {name: {Sort.VALUE, Sort.POSITION} for name in piece.names}
    modules = {"math", "torch", "np"} | {name for name, value in code.outside.items() if not sort_of(value)}
    functions = (piece for piece in code.pieces if isinstance(piece.node, ast.FunctionDef | ast.Lambda))
    helpers = sorted(name for piece in functions for name in piece.names if name.isidentifier())

    def visit(node: Any, parent: Site | None, around: Surroundings) -> Iterator[Site]:
        if isinstance(node, ast.JoinedStr | ast.Raise) or called_name(node) == "print":
            return
        if parent and not isinstance(node, ast.stmt):
            site = Site(node, parent, around, parent.variables, parent.raised)
        else:
            places = [(around.piece, line) for line in _own_lines(node)]
            variables = defaultdict(set, {name: set(sorts) for name, sorts in outside.items()})
            for place in places:
                for name, sorts in seen.variables.get(place, {}).items():
                    variables[name] |= sorts
            site = Site(node, parent, around, dict(variables), not seen.raised_at.isdisjoint(places))
            if parent and seen.variables.keys().isdisjoint(places):
                return
        yield site
        for name, value in ast.iter_fields(node):
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, ast.AST) and name not in _NOT_COMPUTED:
                    yield from visit(child, site, around)

    for number, piece in enumerate(code.pieces):
        nodes: list[Any] = list(ast.walk(piece.node))
        reads = Counter(
            node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        )
        values = (node.value for node in nodes if isinstance(node, ast.Constant))
        numbers: list[Any] = list(dict.fromkeys(value for value in values if type(value) in (int, float)))
        indices = list(dict.fromkeys(piece.file.of(node.slice) for node in nodes if _picks_elements(node)))
        operations = [node for node in nodes if isinstance(node, ast.BinOp)]
        targets = (node.target for node in nodes if isinstance(node, ast.For | ast.comprehension))
        counters = {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}
        around = Surroundings(
            number, piece.file, modules, reads, numbers, indices, operations, counters, helpers
        )
        yield from visit(piece.node, None, around)


def _own_lines(node: Any) -> range:
    """Of a statement, without those in its body."""
    body = getattr(node, "body", None)
    last = max(node.lineno, body[0].lineno - 1) if isinstance(body, list) else node.end_lineno
    return range(node.lineno, last + 1)
