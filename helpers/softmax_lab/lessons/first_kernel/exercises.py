"""Lesson 04: first kernels.

A GPU compiles a kernel once for each shape and block size, so cases that differ only in values share one.
"""

import torch

from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.diagnosis.evidence import slip
from ...checking.softmax_cases import tall_cases
from .diagnosis import row_maximum_mistakes


def _exp_cases(generator: torch.Generator) -> list[Case]:
    return [
        Case("three scores", (torch.tensor([1.0, 2.0, -3.0]),)),
        Case("more scores than the block has threads", (torch.randn(1100, generator=generator),)),
    ]


def _add_cases(generator: torch.Generator) -> list[Case]:
    def case(name: str, length: int, block_n: int) -> Case:
        a, b = torch.randn(2, length, generator=generator).half()
        return Case(name, (a.clone(), b.clone(), block_n))

    return [
        case("8 elements in blocks of 2", 8, 2),
        case("10 elements in blocks of 4", 10, 4),
        case("a single element", 1, 128),
        case("2048 elements in blocks of 256", 2048, 256),
        case("5001 elements in blocks of 2048", 5001, 2048),
    ]


def _row_sum_cases(generator: torch.Generator) -> list[Case]:
    return [
        Case("rows of one tile", (torch.arange(1.0, 9.0).reshape(2, 4), 2, 4)),
        Case("rows of two whole tiles", (torch.arange(1.0, 33.0).reshape(4, 8), 1, 4)),
        Case("rows that end inside a tile", (torch.arange(1.0, 31.0).reshape(3, 10), 2, 4)),
        Case("17 random rows of 513", (torch.randn(17, 513, generator=generator), 8, 512)),
        tall_cases(generator)[0],
    ]


def _row_max_cases(generator: torch.Generator) -> list[Case]:
    def noise() -> torch.Tensor:
        return torch.rand(17, 513, generator=generator)

    rising = torch.arange(1.0, 31.0).reshape(3, 10)
    return [
        Case("rows of positive scores", (torch.tensor([[1.0, 3.0, 2.0], [6.0, 4.0, 5.0]]), 1, 4)),
        Case("rows of negative scores", (torch.tensor([[-2.0, -1.0, -3.0], [-6.0, -5.0, -4.0]]), 1, 4)),
        Case("rows whose maximum comes last", (rising, 2, 4)),
        Case("rows whose maximum comes first", (rising.flip(1), 2, 4)),
        Case("negative rows whose maximum comes last", (rising - 40, 2, 4)),
        Case("rows of scores below -1e30", (rising * -2e30, 2, 4)),
        Case("17 random rows of 513", (noise(), 8, 512)),
        Case("scores between -160 and -140, like GPT-2's", (noise() * 20 - 160, 8, 512)),
        *tall_cases(generator),
    ]


NUMBER = "04"
EXERCISES = [
    Exercise(
        id="exp_kernel",
        title="Exponentials in one block",
        function="tl_exp",
        parameters=("A",),
        kind="kernel",
        full_size=(meta(2**16),),
        cases=_exp_cases,
        reference=torch.exp,
        detectors=(slip("mixed_log_bases", torch.exp2),),
        hints=(
            "Look at `tl_double`. Which of its lines start the block, divide the work, and compute?",
            "You need a `with T.Kernel(...)` for one block, and inside it a `T.Parallel` loop over all N "
            "positions. Inside a kernel the exponential is `T.exp`, not `torch.exp` or `math.exp`.",
            "Under `with T.Kernel(1, threads=128):` and `for i in T.Parallel(N):`, store `T.exp` of `A[i]` "
            "at the same position of B.",
        ),
    ),
    Exercise(
        id="vector_add_kernel",
        title="Add two vectors of any length",
        function="tl_add_1d",
        parameters=("A", "B", "BLOCK_N"),
        kind="kernel",
        full_size=(meta(2**26, dtype=torch.float16), meta(2**26, dtype=torch.float16), 1024),
        cases=_add_cases,
        reference=lambda a, b, block_n: a + b,
        hints=(
            "Three questions: where does the result go, how many blocks cover N elements, and where "
            "does one block's piece start?",
            "Make C with `T.empty`, with the same shape and type as the inputs. The number of "
            "blocks must round up. A block loops over BLOCK_N positions, not over N.",
            "Start `T.ceildiv(N, BLOCK_N)` blocks. In `for i in T.Parallel(BLOCK_N):` the position in all "
            "three tensors is `block * BLOCK_N + i`.",
        ),
    ),
    Exercise(
        id="row_sum_kernel",
        title="Sum rows that are wider than a tile",
        function="tl_row_sum",
        parameters=("A", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), 16, 256),
        cases=_row_sum_cases,
        reference=lambda a, block_n, block_m: a.sum(dim=1),
        # Hundreds of terms of both signs can cancel to nearly zero, and their roundings do not.
        tolerance=Tolerance(2e-5, 2e-4),
        hints=(
            "What must `s` hold before the first tile? And does one tile's step depend on the step before?",
            "Fill `s` with 0. Then, in a `T.Serial` loop over the tiles: load tile k, reduce it into "
            "`tile_sum`, and add that to `s`. A reduction overwrites its target, so it cannot be `s` itself.",
            "The loop is `for k in T.Serial(T.ceildiv(M, BLOCK_M)):`, and `tile[i, j]` comes from column "
            "`k * BLOCK_M + j`. After `T.reduce_sum`, do `s[i] += tile_sum[i]` in a `T.Parallel` loop.",
        ),
    ),
    Exercise(
        id="row_max_kernel",
        title="The maximum of each row",
        function="tl_row_max",
        parameters=("A", "BLOCK_N", "BLOCK_M"),
        kind="kernel",
        full_size=(meta(8192, 4096), 16, 256),
        cases=_row_max_cases,
        reference=lambda a, block_n, block_m: a.amax(dim=1),
        detectors=(row_maximum_mistakes,),
        hints=(
            "Start from your row sum. It uses 0 in two places, and one of them is not written in the code. "
            "Which value never changes a maximum?",
            "`m` starts at `-T.infinity(T.float32)`. Put the same value in the tile wherever the column of A "
            "is past the end. That column is not just `j`. Merge with `T.max(a, b)`.",
            "With `column = k * BLOCK_M + j`, load `T.if_then_else(column < M, A[row, column], "
            "-T.infinity(T.float32))`. After `T.reduce_max`, set `m[i] = T.max(m[i], tile_max[i])`.",
        ),
    ),
]
