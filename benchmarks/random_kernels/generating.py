"""From a seed to a kernel."""

from random import Random

from . import elementwise, threads, tiles
from .draft import Draft

# How often each comes up.
FAMILIES = {
    elementwise.unary: 13,
    elementwise.binary: 13,
    elementwise.integer: 6,
    elementwise.conversion: 12,
    elementwise.identity: 15,
    elementwise.formula: 7,
    elementwise.indexing: 2,
    tiles.copy: 4,
    tiles.padded_reduction: 2,
    tiles.fill: 1.5,
    tiles.layout: 0.7,
    tiles.reduction: 7,
    tiles.product: 2.5,
    tiles.softmax: 1,
    threads.loop: 4,
    threads.statements: 4,
    threads.shuffle: 3,
    threads.atomic: 3,
    threads.barrier: 0.3,
}


def generate(seed: int) -> Draft:
    rng = Random(seed)
    [family] = rng.choices(list(FAMILIES), [round(10 * share) for share in FAMILIES.values()])
    draft = Draft(seed, family.__name__, rng)
    family(draft)
    if any(array.dtype.kind not in "iub" for array in draft.inputs.values()) and draft.chance(0.15):
        draft.pass_configs["tl.enable_fast_math"] = True
    return draft
