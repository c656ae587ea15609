"""Which variable could a learner have written in place of another?"""

import ast
from collections import defaultdict


class Variables:
    """The variables of one function, each with a role: one is confused only with others of its role."""

    def __init__(self, function: ast.FunctionDef | ast.Lambda) -> None:
        self._scopes: dict[str, list[range]] = defaultdict(list)
        self.roles: dict[str, str] = {}
        for argument in function.args.args:
            self._bind(argument.arg, function.lineno, function.end_lineno)
        self._bind_within(function, function.end_lineno)
        for node in ast.walk(function):
            if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) in self.roles:
                rank = len(node.slice.elts) if isinstance(node.slice, ast.Tuple) else 1
                self.roles[node.value.id] = f"array of rank {rank}"

    def _bind(self, name: str, first: int, last: int, role: str | None = None) -> None:
        usual = "setting" if name in ("dtype", "causal", "self") else "size" if name.isupper() else "value"
        self.roles.setdefault(name, role or usual)
        self._scopes[name].append(range(first, last + 1))

    def _bind_within(self, parent: ast.AST, last: int) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.For | ast.With):
                targets = (
                    [node.target] if isinstance(node, ast.For) else [i.optional_vars for i in node.items]
                )
                for name in _stored(*filter(None, targets)):
                    self._bind(name, node.body[0].lineno, node.end_lineno, "index")
            elif isinstance(node, ast.Assign):
                for name in _stored(*node.targets):
                    self._bind(name, node.end_lineno + 1, last, self._role_of(node.value))
            self._bind_within(node, node.end_lineno if isinstance(node, ast.For) else last)

    def _role_of(self, value: ast.expr) -> str | None:
        if isinstance(value, ast.Call) and ast.unparse(value.func).startswith(("T.alloc_", "T.empty")):
            shape = value.args[0]
            return f"array of rank {len(shape.elts)}" if isinstance(shape, ast.Tuple) else None
        parts = list(ast.walk(value))
        from_an_index = any(self.roles.get(getattr(part, "id", "")) == "index" for part in parts)
        is_arithmetic = not any(isinstance(part, ast.Call | ast.Subscript) for part in parts)
        return "index" if from_an_index and is_arithmetic else None

    def alike(self, node: ast.Name) -> list[str]:
        role = self.roles.get(node.id, "setting")
        return [
            name
            for name, scopes in self._scopes.items()
            if role != "setting" and name != node.id and self.roles[name] == role
            if any(node.lineno in scope for scope in scopes)
        ]


def _stored(*targets: ast.expr) -> list[str]:
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]
