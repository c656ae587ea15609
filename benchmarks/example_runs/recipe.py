"""How one example is run at a small size, and compared with torch."""

import ast
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from .finding import defines_kernel

_LOCALS = "__kept_locals__"


@dataclass(frozen=True)
class Recipe:
    drive: Callable[[Any], Any] | None = None  # gets the imported file; None runs it as a script
    argv: str = ""
    sizes: Mapping[int | str, int] = field(
        default_factory=dict
    )  # new numbers in the host code, by value or name
    # For an example that only prints its difference: a function, and what to do with its variables at its end.
    afterwards: tuple[str, Callable[[Any], Any]] | None = None
    keep_going: bool = False  # it has a race, a stray access or an unwritten output
    replacing: Mapping[str, Any] = field(default_factory=dict)  # helpers of its host code, by name
    without: tuple[str, ...] = ()  # packages that it imports for a rival or a helper; see `absent_packages`
    arch: str = "sm_90"
    through: str | None = None  # another file of the checkout, which calls its kernels

    def but(self, **changes: Any) -> "Recipe":
        return replace(self, **changes)

    def comparing(self, function: str, *pairs: str, **tolerance: float) -> "Recipe":
        """Each pair names a result and its reference, such as "out expected"."""

        def compare(variables: Any) -> None:
            for pair in pairs:
                assert_near(*(getattr(variables, name) for name in pair.split()), **tolerance)

        return self.but(afterwards=(function, compare))

    def follow(self, path: Path) -> None:
        module = ModuleType(path.stem if self.drive else "__main__")
        module.__file__, sys.argv = str(path), [str(path), *self.argv.split()]
        kept = vars(module)[_LOCALS] = ModuleType("locals")
        sys.modules[module.__name__] = module
        exec(compile(self._edited(ast.parse(path.read_bytes())), path, "exec"), vars(module))
        vars(module).update(self.replacing)
        if self.drive:
            self.drive(module)
        if self.afterwards:
            self.afterwards[1](kept)

    def _edited(self, tree: ast.Module) -> ast.Module:
        """Kernels are left as they are."""
        for statement in (each for each in tree.body if not defines_kernel(each)):
            for node in ast.walk(statement):
                if isinstance(node, ast.Constant) and type(node.value) is int:
                    node.value = self.sizes.get(node.value, node.value)
                elif isinstance(node, ast.Assign) and (name := ast.unparse(node.targets[0])) in self.sizes:
                    node.value = ast.Constant(self.sizes[name])
            if isinstance(statement, ast.FunctionDef) and statement.name == (self.afterwards or [""])[0]:
                keep = ast.parse(f"vars({_LOCALS}).update(locals())").body
                statement.body = [ast.Try(statement.body, [], [], keep)]
        return ast.fix_missing_locations(tree)


def script(argv: str = "", **options: Any) -> Recipe:
    return Recipe(argv=argv, **options)


def call(function: str, /, *args: Any, **keywords: Any) -> Recipe:
    return Recipe(lambda example: getattr(example, function)(*args, **keywords))


def assert_near(result: torch.Tensor, expected: torch.Tensor, tolerance: float = 0.015) -> None:
    """The error's norm is within `tolerance` of the reference's, and no element is off by twice that of the largest."""
    result, expected = result.detach().double(), expected.detach().double()
    assert result.shape == expected.shape, f"The shape is {tuple(result.shape)}, not {tuple(expected.shape)}."
    finite = expected.isfinite()
    assert torch.equal(result[~finite], expected[~finite]), "The infinities differ."
    error, size = (result - expected)[finite], expected[finite]
    assert error.norm() <= tolerance * size.norm(), f"The relative error is {error.norm() / size.norm():.3g}."
    assert error.abs().max() <= 2 * tolerance * size.abs().max(), (
        f"An element is {error.abs().max():.3g} off."
    )
