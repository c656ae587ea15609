# %% [markdown]
# # 11 · NineToothed
#
# Look at any kernel that you have written. A few lines are the mathematics. The rest count blocks, compute
# `block * BLOCK_N + i`, and guard the tail. Most of the mistakes were in those lines.
#
# **If you only said how to cut the tensors into tiles, could a compiler write the rest? What would it cost?**
#
# [NineToothed](https://github.com/InfiniTensor/ninetoothed) is a kernel language built on that idea. You will
# write the vector add and two softmaxes in it, and benchmark them against your TileLang kernels.

# %% [markdown] slide="subslide"
# NineToothed translates your code into **Triton**, another kernel language, which compiles it for the GPU. With
# no GPU, the same kernel runs in Triton's **interpreter**, which runs one block at a time on the CPU, like our
# simulator for TileLang.
#
# Triton exists for Linux only. Elsewhere each cell that needs it says so and is skipped, and the exercises cannot
# be checked. No other lesson needs this one: you can read it, with its outputs, in `notebooks/solutions`, or go
# on to lesson 12.

# %% setup=true
import functools
import os

import torch

from softmax_lab import check, hint, load_answer, solution
from softmax_lab.lessons.ninetoothed import (
    ROWS,
    draw_add_times,
    draw_blocks_at_work,
    draw_softmax_times,
    draw_tiled_vector,
    gpt2_logits,
    kernel_body,
    prepare_or_skip,
    side_by_side,
    tile_explorer,
    time_both_languages,
    where_it_runs,
)

prepare_or_skip()

# %% setup=true
import ninetoothed
import ninetoothed.language as ntl
from ninetoothed import Tensor

# %%
print(f"NineToothed's kernels run {where_it_runs()}.")

# %% [markdown]
# ## A tensor of tiles
#
# NineToothed's `Tensor` is **symbolic**: it has a shape, and holds no numbers. It stands for a real tensor that
# will arrive later. `.tile` plans how to cut it. It takes the shape of one tile, as a tuple: `(4,)`, with a
# comma. The result has an **outer** shape, which counts the tiles, and an **inner** one.
#
# **Predict:** a vector of 10 is cut into tiles of 4. What are the two shapes?

# %%
tiled = Tensor(shape=(10,)).tile((4,))
print("outer shape:", tiled.shape)
print("inner shape:", tiled.dtype.shape)

# %% [markdown] slide="subslide"
# The result is a vector of three elements, and **each element is a tile**. That is why the tile's shape is found
# under `dtype`, the type of an element. `.eval()` shows where each element of the vector goes.

# %%
draw_tiled_vector(tiled.eval())

# %% [markdown]
# The number of tiles was rounded up for you, and the two cells past the end are padding. No data has moved: this
# is only a plan.

# %% [markdown]
# ## Arrange, then apply
#
# A kernel is two small functions. The **arrangement** cuts every tensor into tiles. The **application** says
# what to do with one tile of each. A single rule joins them:
#
# > NineToothed starts **one block for each element of the outer shape**, and block k gets element k of every
# > tensor.

# %%
draw_blocks_at_work(tiled.eval())

# %% [markdown] slide="subslide"
# Here is lesson 04's first kernel again, which doubles a vector. `ninetoothed.make` takes the two functions, and
# a symbolic tensor for each parameter. `Tensor(1)` has 1 dimension, of any length.


# %%
def arrange_double(x, output):
    return x.tile((4,)), output.tile((4,))


def apply_double(x, output):
    output = x * 2


double = ninetoothed.make(arrange_double, apply_double, (Tensor(1), Tensor(1)))

# %% [markdown]
# A kernel returns nothing. The caller provides the memory for the result, and the kernel fills it.

# %%
numbers = torch.arange(10.0)
doubled = torch.empty_like(numbers)  # the same shape and type, with nothing in it yet
double(numbers, doubled)
doubled

# %% [markdown]
# ## An assignment that is a store
#
# Why does that work? In Python, `output = x * 2` gives a local name a new value, and the caller never sees it.
# But `apply_double` is not what runs. NineToothed reads its **source text**, and writes a Triton kernel from it.
# Here is that kernel, with the names shortened: `t0` is `x`, and `t1` is `output`.

# %%
for line in kernel_body(double).splitlines():
    print(line if len(line) < 100 else f"{line[:96]} … and {len(line) - 96} more characters")

# %% [markdown] slide="subslide"
# You need not read it all. `program_id` is the block's number, and the long last line holds every position and
# every guard for the tail: the code that you wrote by hand before. Three rules follow from the rewriting.
#
# 1. **Assign to a parameter, and do not `return`.** Reading a parameter loads from global memory, and a plain `=`
#    to it stores. Any other name is an ordinary local variable.
# 2. **Work on whole tiles, and do not loop over their elements.** Triton divides a tile among the block's
#    threads, as `T.Parallel` did.
# 3. **Keep the tensors in one order**: in the arrangement's parameters, in its result, in the application and in
#    the call. They are matched by position, never by name.

# %% [markdown]
# ## How large a tile?
#
# Tiles of 4 are for pictures. From here on a tile has `BLOCK_SIZE` elements, which is 1024. We explain the
# `AUTOTUNE` switch after three exercises.

# %% setup=true
AUTOTUNE = os.environ.get("NINETOOTHED_AUTOTUNE") == "1"
BLOCK_SIZE = ninetoothed.block_size(lower_bound=256, upper_bound=1024) if AUTOTUNE else 1024

# %% [markdown]
# ### Exercise: arrange three vectors
#
# An operation on two vectors has a left-hand side, `lhs`, a right-hand side, `rhs`, and an `output`. Arrange them
# as in the picture of the three blocks, in tiles of `BLOCK_SIZE`. The check supplies an application.
# *1 line.*


# %% exercise="ninetoothed_arrangement"
def arrangement(lhs, rhs, output):
    """The three symbolic vectors, each cut into tiles of BLOCK_SIZE."""
    ### BEGIN SOLUTION
    return lhs.tile((BLOCK_SIZE,)), rhs.tile((BLOCK_SIZE,)), output.tile((BLOCK_SIZE,))
    ### END SOLUTION


# %% check="ninetoothed_arrangement"
check("ninetoothed_arrangement", arrangement)

# %% [markdown]
# ### Exercise: subtract one tile from another
#
# Now the application. The check supplies the arrangement. Each parameter is one tile. Why not add? A sum would
# look right even with `lhs` and `rhs` swapped. *1 line.*


# %% exercise="ninetoothed_application"
def application(lhs, rhs, output):
    """Store lhs minus rhs in output."""
    ### BEGIN SOLUTION
    output = lhs - rhs
    ### END SOLUTION


# %% check="ninetoothed_application"
check("ninetoothed_application", application)

# %% [markdown]
# ### Exercise: add two vectors
#
# Combine the two parts into a function that is as easy to call as `torch.add`. In `make_add`, define an
# arrangement and an application, and return the kernel. In `nt_add_1d`, provide the output and call the kernel.
#
# Making a kernel is slow, and calling it is fast. `@functools.cache` remembers what a function returned, so
# `make_add()` does its work only once. *About 8 lines.*


# %% exercise="ninetoothed_add"
@functools.cache
def make_add():
    """The kernel that stores lhs + rhs in output."""

    ### BEGIN SOLUTION
    def arrangement(lhs, rhs, output):
        return tuple(vector.tile((BLOCK_SIZE,)) for vector in (lhs, rhs, output))

    def application(lhs, rhs, output):
        output = lhs + rhs

    return ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)))
    ### END SOLUTION


def nt_add_1d(lhs, rhs):
    """lhs + rhs, for fp16 vectors of any one length."""
    ### BEGIN SOLUTION
    output = torch.empty_like(lhs)
    make_add()(lhs, rhs, output)
    return output
    ### END SOLUTION


# %% check="ninetoothed_add"
check("ninetoothed_add", nt_add_1d)

# %% [markdown] slide="subslide"
# You wrote no length, no index and no type. **Predict:** on 98,432 fp16 values in tiles of 1024, how many blocks
# start, and how full is the last?

# %%
add = load_answer("ninetoothed_add")
lhs, rhs = torch.randn(2, 98_432, generator=torch.Generator().manual_seed(0)).half()
(blocks,) = Tensor(shape=lhs.shape).tile((1024,)).shape
print(f"{blocks} blocks; the last has {len(lhs) % 1024} real elements")
print("equal to PyTorch's sum:", torch.equal(add(lhs, rhs).cpu(), lhs + rhs))

# %% [markdown]
# ## Autotuning
#
# In lesson 06 you found a good block size by timing many. **Autotuning** is that sweep, built in. In place of a
# number, give `.tile` the symbol that `ninetoothed.block_size` returns. On the first call with each new length,
# the kernel is timed with every power of two between the bounds, and the fastest is kept for later calls.


# %%
def arrange_tuned(x, output):
    size = ninetoothed.block_size(lower_bound=256, upper_bound=1024)  # 256, 512 or 1024
    return x.tile((size,)), output.tile((size,))  # one symbol for both, so that their tiles match


tuned_double = ninetoothed.make(arrange_tuned, apply_double, (Tensor(1), Tensor(1)))
doubled = torch.zeros(10)
tuned_double(torch.arange(10.0), doubled)
doubled

# %% [markdown] slide="subslide"
# The application did not change, because it never knew the size. But the first call is slow: each size is
# compiled once and run many times. So tuning often has a switch, like `AUTOTUNE` above. To tune your add, start
# Jupyter with the environment variable `NINETOOTHED_AUTOTUNE=1`, or set `AUTOTUNE = True` in that cell, and run
# it and the exercise again.
#
# The interpreter's speed says nothing about a GPU's. Without a GPU, the first candidate runs and nothing is
# timed.

# %% [markdown]
# ## Two dimensions
#
# Now for softmax. A matrix's tile shape has two sizes, a height and a width. Try a few. A size of -1 means "all
# of this dimension". Ignore the checkbox for now.

# %%
tile_explorer()

# %% [markdown] slide="subslide"
# An application uses the functions in `ntl`, which is like TileLang's `T`. `ntl.sum` and `ntl.max` reduce a tile
# to one number, and `ntl.exp` acts on each element. This kernel should divide each row by its sum, to get each
# element's share. `other=0` sets the value of the padding.
#
# **Predict:** on rows of 7, what will each row of shares add up to?


# %%
def arrange_shares(x, output):
    return x.tile((1, 4)), output.tile((1, 4))


def apply_shares(x, output):
    output = x / ntl.sum(x)


share_out = ninetoothed.make(arrange_shares, apply_shares, (Tensor(2, other=0), Tensor(2)))

# %% slide="subslide"
ones, shares = torch.ones(2, 7), torch.empty(2, 7)
share_out(ones, shares)
print(shares, "\nrow sums:", shares.sum(dim=1))

# %% [markdown]
# Each row was split over two blocks, and each block's shares add up to 1. This is the same failure as in
# lesson 03. But here the application is right, and the mistake is in the arrangement.
#
# **A reduction sees only the data of its own block.** To combine values, arrange them into the same block. Go
# back to the explorer: which tile shape gives every block one whole row, and no more?

# %% [markdown]
# ### Exercise: one block to a row
#
# Write lesson 09's kernel, which holds a whole row and reads it once. It must work on large scores. In the given
# lines, `constexpr` fixes the matrix's shape at compile time, like `T.const`, since the tile's size now depends
# on it. Triton rounds a tile up to a power of two, so even a whole row has padding: `other` makes it $-\infty$.
# *About 3 lines.*


# %% exercise="ninetoothed_softmax"
@functools.cache
def make_softmax():
    def arrangement(x, output):
        ### BEGIN SOLUTION
        return x.tile((1, -1)), output.tile((1, -1))
        ### END SOLUTION

    def application(x, output):
        ### BEGIN SOLUTION
        exps = ntl.exp(x - ntl.max(x))
        output = exps / ntl.sum(exps)
        ### END SOLUTION

    fixed = {"constexpr": True}
    x, output = Tensor(2, other=float("-inf"), shape_options=fixed), Tensor(2, shape_options=fixed)
    return ninetoothed.make(arrangement, application, (x, output))


def nt_softmax(x):
    """The softmax of each row of an fp32 matrix, with one block to a row."""
    output = torch.empty_like(x)
    make_softmax()(x, output)
    return output


# %% check="ninetoothed_softmax"
check("ninetoothed_softmax", nt_softmax)

# %% [markdown]
# ## Tiles of tiles
#
# A very wide row does not fit in a block's registers. One block must take the row, and load it tile by tile. So
# **tile twice**. The first `.tile` makes a matrix of tiles. The second cuts *that* matrix, so its sizes count
# tiles: `(1, -1)` groups one row of tiles.

# %%
tile_explorer(height=1, width=2, twice=True)

# %% [markdown] slide="subslide"
# The rule has not changed: one block for each outer element. But that element is now a matrix of tiles, one tile
# high, and nothing is loaded until you pick a tile from it.
#
# | In the application | means |
# |---|---|
# | `x.shape[1]` | the number of tiles in the row |
# | `x[0, k]` | load tile k |
# | `output[0, k] = ...` | store tile k |
# | `for k in range(...)` | one step after another, like `T.Serial` |
#
# So you may loop over *tiles*. You may not loop over the elements of one tile.

# %% [markdown]
# ### Exercise: the online softmax
#
# Make two passes. The first merges each tile into the running maximum $m$ and sum $s$, as in lesson 03:
#
# $$m_\text{new} = \max\big(m,\ \max_{j \in \text{tile}} x_j\big) \qquad
# s_\text{new} = s\,e^{m - m_\text{new}} + \sum_{j \in \text{tile}} e^{x_j - m_\text{new}}$$
#
# The second writes the weights, $e^{x_j - m} / s$. `ntl.maximum(a, b)` is the larger of two values.
# *About 7 lines.*


# %% exercise="ninetoothed_online"
@functools.cache
def make_online_softmax(block_m):
    def arrangement(x, output):
        return x.tile((1, block_m)).tile((1, -1)), output.tile((1, block_m)).tile((1, -1))

    def application(x, output):
        m = float("-inf")
        s = 0.0
        ### BEGIN SOLUTION
        for k in range(x.shape[1]):
            tile = x[0, k]
            new_m = ntl.maximum(m, ntl.max(tile))
            s = s * ntl.exp(m - new_m) + ntl.sum(ntl.exp(tile - new_m))
            m = new_m
        for k in range(x.shape[1]):
            output[0, k] = ntl.exp(x[0, k] - m) / s
        ### END SOLUTION

    return ninetoothed.make(arrangement, application, (Tensor(2, other=float("-inf")), Tensor(2)))


def nt_online_softmax(x, block_m):
    """The softmax of each row of an fp32 matrix, in two passes of block_m columns at a time."""
    output = torch.empty_like(x)
    make_online_softmax(block_m)(x, output)
    return output


# %% check="ninetoothed_online"
check("ninetoothed_online", nt_online_softmax)

# %% [markdown] slide="subslide"
# Here it is on GPT-2's scores, against PyTorch in float64.

# %%
online = load_answer("ninetoothed_online")
logits = gpt2_logits().logits[:4]
exact = torch.softmax(logits.double(), dim=1)
error = ((online(logits, 4096).cpu() - exact).abs() / exact).max()
print(f"{len(logits)} rows of {logits.shape[1]} scores; largest relative error: {error:.1e}")

# %% [markdown]
# A new language does not fix the arithmetic. If a row's first tile is all $-\infty$, the formula above computes
# $-\infty - (-\infty)$, as in lesson 07. It needs the same fix.

# %% [markdown]
# ## Side by side
#
# The one-block softmax in both languages. Find the mathematics in each. What does TileLang's other code decide?
# Who decides those things in NineToothed?

# %%
one_block, tl_one_block = load_answer("ninetoothed_softmax"), load_answer("row_in_registers")
side_by_side(TileLang=tl_one_block, NineToothed=one_block)

# %% [markdown] slide="subslide"
# Now the online softmax. The TileLang kernel is from lesson 07, so it includes the fix for masked tiles.

# %%
tl_online = load_answer("robust_kernel")
side_by_side(TileLang=tl_online, NineToothed=online)

# %% [markdown]
# ## What does it cost?
#
# **Predict:** each fp16 addition reads 4 bytes and writes 2. Which will be fastest on long vectors:
# PyTorch, TileLang or NineToothed?
#
# With a GPU, the next cell checks and times your kernels, which can take a minute or two. Without one, it loads
# the course's recorded times. Both adds use tiles of 1024.

# %%
tl_add = load_answer("vector_add_kernel")
times = time_both_languages(add, one_block, online, tl_add, tl_one_block, tl_online)
adds, softmaxes = times.of("add"), times.of("softmax")
print(times.label, *times.failures, sep="\n")

# %% slide="subslide"
draw_add_times(adds, times.label)

# %% [markdown]
# On short vectors, most of the time is the cost of starting a kernel. On long ones, every kernel waits for the
# same memory, and no language can shorten that wait.

# %% [markdown] slide="subslide"
# Did autotuning help? Here is each kernel's worst result on $2^{24}$ elements or more. Some lines vary the
# threads too. A **warp** is 32 threads, and `make` gives a block 8 warps unless you pass `num_warps`.

# %%
for method, taken in adds.items():
    ratios = [taken[n] / adds["PyTorch"][n] for n in taken if n >= 2**24]
    print(f"{method:24} at most {max(ratios, default=torch.nan):.2f} × PyTorch's time")
print("autotuned sizes, from the shortest vector to the longest:", *times.chosen.values())

# %% [markdown]
# A tuner only picks among its candidates. It avoids a bad size, but it is no faster than a good size that you
# already had.

# %% [markdown]
# ### The softmaxes
#
# **Predict:** which will matter more, the language or the algorithm? A one-block kernel reads its row once. An
# online one (striped bars) reads it twice.

# %%
draw_softmax_times(softmaxes, ROWS, times.label)

# %% slide="subslide"
widest = max(softmaxes["copy"])
at_widest = {method: taken.get(widest, torch.nan) for method, taken in softmaxes.items()}
print(f"At {widest} columns:")
for kind in ("one block", "online"):
    ratio = at_widest[f"NineToothed, {kind}"] / at_widest[f"TileLang, {kind}"]
    print(f"  {kind}: NineToothed takes {ratio:.2f} × TileLang's time")
for language in ("TileLang", "NineToothed"):
    ratio = at_widest[f"{language}, online"] / at_widest[f"{language}, one block"]
    print(f"  {language}: two passes take {ratio:.2f} × the time of one")

# %% [markdown]
# Counting bytes, as in lesson 09, predicts a ratio of 1.5 in any language, or less if the cache still holds the
# row.
#
# With NineToothed you have less control. You do not say what stays in registers, or which thread holds what, and
# it has no clusters (lesson 10). If a kernel is "cut into tiles, and do this to each", NineToothed is shorter. If
# the speed depends on those details, TileLang lets you set them.

# %% [markdown]
# ## Recap
#
# - An **arrangement** cuts symbolic tensors into tiles, and one block starts for each outer element. Positions
#   and tails follow from it.
# - An **application** works on whole tiles, and stores by assigning. Tile twice to loop over a row's tiles.
# - The ideas stay the same: shift by the maximum, pad with $-\infty$, merge $(m, s)$, count the bytes.
#
# Next, we use the same merge for the widest softmax in a language model: the one inside its loss.
#
# **Next:** [12 · Cross-entropy](12_cross_entropy.ipynb).
