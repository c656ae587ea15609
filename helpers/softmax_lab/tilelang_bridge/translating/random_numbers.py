"""T.rng_init and T.rng_rand, with cuRAND's Philox generator."""

from typing import Any

from ...simulator import program as ir
from .buffers import formula
from .values import Values

_PHILOX = "curandStatePhilox4_32_10_t"
_SEED, _SEQUENCE, _OFFSET = range(3)


def _part(generator: ir.Allocation, part: int) -> ir.Load:
    return ir.Load(ir.Buffer(generator, generator.shape), (ir.Const(part),))


def _start(translator: Values, call: Any) -> ir.Body:
    *numbers, kind = call.args
    if kind.value != _PHILOX:
        raise translator.refuse(f"T.rng_init with {kind.value}")
    generator = ir.Allocation("the random generator", "thread", "uint64", (ir.Const(len(numbers)),))
    translator.launch_state.generators.append(generator)
    return tuple(
        translator.store(_part(generator, part), translator.expr(each)) for part, each in enumerate(numbers)
    )


def draw(translator: Values) -> ir.Expr:
    state = translator.launch_state
    if not state.generators:
        raise translator.refuse("T.rng_rand before T.rng_init")
    if state.parallel_depth and len(state.team) > 1:
        raise translator.refuse("T.rng_rand in a T.Parallel loop of several threads")
    state.draws += 1
    seed, sequence, offset = (_part(state.generators[-1], part) for part in (_SEED, _SEQUENCE, _OFFSET))
    number = ir.Let(
        translator.line, ir.Var("random", "uint32"), ir.Op("philox", (seed, sequence, offset), "uint32")
    )
    translator.hoisted += [number, translator.store(offset, formula("add", offset, ir.Const(1, "uint64")))]
    return number.var


EFFECTS = {"rng_init": _start}
