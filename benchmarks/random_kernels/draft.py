"""A kernel while it is being written, and then its source and inputs."""

import hashlib
import linecache
import math
import textwrap
from dataclasses import dataclass, field
from random import Random

import numpy as np

from softmax_lab import tilelang_bridge as bridge
from softmax_lab.simulator.number_types import to_torch

from . import values


@dataclass
class Draft:
    seed: int
    family: str
    rng: Random
    pass_configs: dict[str, bool] = field(default_factory=dict)
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    declarations: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)
    dynamic_sizes: dict[str, int] = field(default_factory=dict)
    body: list[str] = field(default_factory=list)

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def size(self, name: str, value: int, dynamic: bool) -> int | str:
        if not dynamic:
            return value
        self.dynamic_sizes[name] = value
        self.declarations.append(f'{name} = T.dynamic("{name}")')
        return name

    def given(self, name: str, dtype: str, shape: tuple, contents: list | str) -> None:
        """`contents` is the values, or a style in which to draw them."""
        sizes = tuple(self.dynamic_sizes.get(size, size) for size in shape)
        if isinstance(contents, str):
            contents = values.draw(self.rng, dtype, math.prod(sizes), contents)
        self.inputs[name] = values.as_array(contents, dtype, sizes)
        self.declarations.append(f"{name}: T.Tensor({_spelled(shape)}, T.{dtype})")

    def result(self, name: str, dtype: str, shape: tuple) -> None:
        self.results.append(name)
        self.declarations.append(f"{name} = T.empty({_spelled(shape)}, T.{dtype})")

    def write(self, text: str, depth: int = 0) -> None:
        self.body += ["    " * depth + line for line in textwrap.dedent(text).splitlines() if line.strip()]

    @property
    def source(self) -> str:
        lines = [*self.declarations, *self.body, f"return {', '.join(self.results)}"]
        options = f"(pass_configs={self.pass_configs})" if self.pass_configs else ""
        head = f"@tilelang.jit{options}\ndef seed_{self.seed}({', '.join(self.inputs)}):\n"
        return head + "".join(f"    {line}\n" for line in lines)

    @property
    def hash(self) -> str:
        data = b"".join(array.tobytes() for array in self.inputs.values())
        return hashlib.sha256(self.source.encode() + data).hexdigest()[:16]

    @property
    def args(self) -> tuple:
        return tuple(to_torch(array.copy()) for array in self.inputs.values())

    def trace(self) -> bridge.Traced:
        import tilelang
        import tilelang.language as T

        name, source = f"<seed {self.seed}>", self.source
        linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
        scope = {"tilelang": tilelang, "T": T, "__name__": __name__}
        exec(compile(source, name, "exec"), scope)
        return bridge.trace(scope[f"seed_{self.seed}"], *self.args)


def _spelled(shape: tuple) -> str:
    return f"({', '.join(map(str, shape))},)"
