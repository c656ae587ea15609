"""TileLang's, CUDA's and torch's errors, each as a sentence that a beginner can act on."""

import re
from typing import NamedTuple

_NO_COMPILER = r"No CUDA or HIP|CUDA_HOME|nvcc.*(not found|No such file)|No such file.*(nvcc|g\+\+)"

# `layout_advice` looks for sizes that work.
LAYOUT_ERROR = r"(?i)power of (two|2)|divisib|layout|inconsistent|IterMap|structural"

# (pattern in the original, what to say); \1 stands for the pattern's first group.
_KERNEL_ADVICE = [
    (
        r"Immutable variable `(\w+)` is used outside",
        r"`\1` was given a value inside a loop or an `if`, and a plain name exists only there. To use it outside, "
        r"keep it in a fragment or in `T.alloc_var`.",
    ),
    (
        r"Only elementwise operations are allowed inside a parallel loop|Nested parallel loops|"
        r"Pipelined loop cannot be nested inside a parallel",
        "A `T.Parallel` loop can only work element by element. Move `T.copy`, `T.fill`, reductions and other "
        "`T.Parallel` loops out of it; a loop over tiles is `T.Serial`.",
    ),
    (
        r"(?s)Pipeline planning error: Multiple writes.*?buffer '(\w+)'",
        r"`T.Pipelined` loads the next tile into `\1` ahead of time, so nothing else in the loop may write to it. Put "
        r"your results in a second buffer, or use `T.Serial`.",
    ),
    (
        r"Mixed-dtype GEMM.*got A=(\w+), B=(\w+)",
        r"`T.gemm` multiplies two tiles of one type, and these are \1 and \2. `T.copy` one of them into a buffer of "
        r"the other's type first.",
    ),
    (
        r"Local buffer `(\w+)` is indexed by T.Parallel",
        r"`\1` belongs to one thread, but `T.Parallel` divides its indices among all threads. Use `T.alloc_fragment`.",
    ),
    (
        r"T.Parallel loop with symbolic range",
        "A `T.Parallel` loop over a fragment needs a size that is known when the kernel is compiled, such as BLOCK_M.",
    ),
    (
        r"Invalid reduce output shape, buffer shape is ([\[(].*?[\])]), dim is (\d+), output shape is (\[.*?\])",
        r"Reducing a buffer of shape \1 along dim=\2 does not give the shape \3. `dim` is the dimension to remove.",
    ),
    (
        r"(?:not enough|too many) values to unpack|cannot unpack non-iterable",
        "This line has more names, or fewer, than it gets values. `T.Parallel` and `T.Kernel` give one for each "
        "size. `T.Serial(a, b)` is a single loop, from a to b.",
    ),
    (
        r"Invalid buffer scopes",
        "A reduction works on fragments or shared memory. Copy the tile out of the global tensor first.",
    ),
    (
        r"Only tensor allocated from `T.empty` can be returned",
        "A kernel can only return a tensor that it made with `T.empty`. Store the results in one, and return that.",
    ),
    (
        r"Attempting to update buffer `(\w+)|unsupported operand type.*'Buffer'|'Buffer' object has no attribute|"
        r"Buffer `.*` cannot be used as condition|must be Tensor, not (Buffer|Var)",
        "Inside a kernel, a tensor is not a torch tensor. Whole-tensor arithmetic and torch's functions do not "
        "work on it. Work on its elements in a `T.Parallel` loop, with `T.exp`, `T.max` and so on.",
    ),
    (
        r"Infinite while loop detected",
        "TileLang reads the body of a `while` only once, so a condition made of plain names never changes. Loop with "
        "`for`, or keep the counter in `T.alloc_var`.",
    ),
    (
        r"(?s)tirx\.Serial\(.*but got `ffi\.Array`",
        "`T.Serial` takes a number of steps, not a list. A plain `for` can loop over a list.",
    ),
    (
        r"Cannot use and / or / not operator to Expr|must be real number, not",
        "Python's own `max`, `min` and `math` need numbers, and a kernel's values are not known yet when its Python "
        "runs. Use `T.max`, `T.min`, `T.exp` and `T.if_then_else`.",
    ),
    (
        r"StructuralEqual check failed|Can't deduce copy extents",
        "`T.copy` needs two pieces of one shape. To copy a tile, give its start: `T.copy(A[row, column], tile)`.",
    ),
    (
        r"(?:Buffer (\w+) is \d+-dimensional|indices.size\(\))",
        "A buffer was indexed with the wrong number of indices. Give one for each size in its shape.",
    ),
    (
        r"(?i)shared memory|too much shared data|too many resources",
        "The tile is too large for one block of this GPU. Use smaller block sizes.",
    ),
    (
        r"non-zero index \[(-?\d+)\].*Only fragment\[0\]",
        r"Outside a `T.Parallel` loop, only element 0 of a fragment can be reached, and this line asks for element "
        r"\1. If you need the others, use `T.alloc_shared`.",
    ),
    (
        r"(?i)can only be accessed|non-constant index|Only fragment\[0\]|outside (of )?(a )?(T\.)?parallel",
        "A fragment is spread over the block's threads, so its elements can only be reached in a `T.Parallel` loop "
        "whose variables are the indices. For other patterns, use `T.alloc_shared`.",
    ),
    (
        r"region\[(\d+)\] = (\d+) > (\d+)",
        r"A slice is \2 long along axis \1, where its buffer has only \3 elements.",
    ),
    (
        LAYOUT_ERROR,
        "TileLang found no way to divide your fragments among the block's threads. Index each fragment the same "
        "way in every `T.Parallel` loop, by that loop's own variables.",
    ),
    (
        r"Invalid TMA descriptor",
        "With `T.dynamic` sizes, this GPU's `T.copy` into shared memory needs rows that are a multiple of 16 bytes "
        "long. Use `T.const` sizes, or pass `disable_tma=True` to `T.copy`.",
    ),
    (
        r"illegal memory access|misaligned address|illegal instruction|launch failure|ILLEGAL_ADDRESS",
        "The GPU stopped the kernel for an invalid memory access. Only global tensors have bounds checks, so check "
        "the indices into shared memory and fragments. `simulate` shows the line.",
    ),
    (
        r"invalid configuration argument|CUDA_ERROR_INVALID_VALUE",
        "The GPU refused the launch. A block has at most 1024 threads, and the grid needs at least one block.",
    ),
    (
        _NO_COMPILER,
        "The GPU's compiler was not found. `softmax-lab doctor` says what to install.",
    ),
]


_TORCH_ADVICE = [
    (
        r"torch\.return_types\.(max|min)",
        r"`x.\1(dim=...)` gives a pair: the values, and where they are. Take `.values`, or use `x.a\1(dim=...)`.",
    ),
    (
        r"Boolean value of Tensor with more than one",
        "Python's `max`, `min` and `if` need one number, and this tensor has several. `torch.maximum` and "
        "`torch.where` choose element by element.",
    ),
    (
        r"only one element tensors can be converted to Python scalars",
        "The `math` functions take one number. For a whole tensor, use torch's: `torch.exp`, `torch.log`.",
    ),
    (
        r"The size of tensor a \((\d+)\) must match the size of tensor b \((\d+)\)",
        r"Two shapes do not match: size \1 and size \2. A value for each row needs the shape (N, 1), which "
        "`keepdim=True` gives.",
    ),
]


class Advice(NamedTuple):
    sentence: str
    blames_machine: bool  # and not the answer


def advice_for(original: str, in_kernel: bool) -> Advice | None:
    for pattern, sentence in _KERNEL_ADVICE if in_kernel else _TORCH_ADVICE:
        if found := re.search(pattern, original):
            return Advice(found.expand(sentence), blames_machine=pattern == _NO_COMPILER)
    return None
