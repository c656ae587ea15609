"""How TileLang's objects are taken apart for another process, and made again there."""

from collections.abc import Callable
from functools import partial
from typing import Any, ForwardRef

from .kinds import BuiltKernel, is_autotuner, is_compiled, is_ir, is_kernel, is_macro, options_of
from .source_lines import nodes


def decorate(options: dict[str, Any] | None, function: Callable[..., Any]) -> Any:
    import tilelang
    import tilelang.language as T

    return T.macro(function) if options is None else tilelang.jit(**options)(function)


def redecorator(answer: Any) -> Callable[[Callable[..., Any]], Any] | None:
    """A picklable decorator that makes this kernel or macro again from its plain function."""
    if is_kernel(answer):
        return partial(decorate, options_of(answer))
    return partial(decorate, None) if is_macro(answer) else None


def use_own_globals() -> None:
    """Under `from __future__ import annotations`, TileLang looks names up in the module that a kernel names.

    In the worker, `__main__` is another module than the notebook's. The function's own globals are right in both.
    """
    from tilelang.language.eager import builder

    builder.ForwardRef = lambda text, module=None: ForwardRef(text)


def _autotuner(configs: Any, kernel: Any) -> Any:
    import tilelang

    return tilelang.autotune(configs=configs)(kernel)


def _ir(text: str) -> Any:
    from tilelang import tvm

    return tvm.ir.load_json(text)


def _expression(text: str, variables: list[Any]) -> Any:
    from tilelang import tvm

    expression, *copies = _ir(text)
    return tvm.tirx.stmt_functor.substitute(expression, dict(zip(copies, variables, strict=True)))


def _tensor(shape: list[Any], dtype: str, strides: list[Any], scope: str) -> Any:
    import tilelang.language as T

    return T.StridedTensor(shape, strides, dtype, scope)


class Reducer:
    """For one pickle. TVM pickles each object alone, so two that share a `T.dynamic` size would each get their own."""

    def __init__(self) -> None:
        self._variables: dict[Any, Any] = {}  # Python has many objects for one, and pickle must see the same

    def __call__(self, item: Any) -> tuple[Callable[..., Any], tuple[Any, ...]] | None:
        if is_compiled(item):
            return BuiltKernel, (item.prim_func, *options_of(item).values())
        if is_autotuner(item):
            return _autotuner, (item.configs, item.jit_impl)
        if is_ir(item, "Buffer") and item.strides:
            return _tensor, (list(item.shape), str(item.dtype), list(item.strides), item.scope())
        if not is_ir(item, "PrimFunc") and not is_ir(item, "PrimExpr"):
            return None
        from tilelang import tvm

        if is_ir(item, "PrimFunc") or (is_ir(item, "Var") and self._variables.setdefault(item, item) is item):
            return _ir, (tvm.ir.save_json(item),)
        variables = [self._variables.setdefault(each, each) for each in nodes(item, "Var")]
        return _expression, (tvm.ir.save_json(tvm.runtime.convert([item, *variables])), variables)


def source_files(item: Any) -> set[str]:
    """Those that a PrimFunc's lines are in."""
    if not is_ir(item, "PrimFunc"):
        return set()
    from tilelang import ir, tvm

    statements: list[Any] = []
    tvm.tirx.stmt_functor.post_order_visit(item.body, statements.append)
    spans = [ir.get_stmt_span(each) for each in statements if isinstance(each, tvm.tirx.Stmt)]
    return {str(span.source_name.name) for span in spans if span}
