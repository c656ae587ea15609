# %% [markdown]
# # 04 · A first kernel
#
# So far PyTorch has done the work, with operations on whole tensors. On a GPU, each of those operations runs
# a small program called a **kernel**. Now you write the kernels yourself.
#
# **How do thousands of workers share one job, without missing a piece or overwriting each other's work?**
#
# You will write four kernels in [TileLang](https://github.com/tile-ai/tilelang), a language written inside
# Python. The last one finds each row's maximum, the first step of a softmax. You need no GPU: without one,
# the same code runs in the course's simulator.

# %% setup=true
import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, run, simulate, solution
from softmax_lab.lessons.first_kernel import (
    draw_grid,
    draw_loops,
    draw_processors,
    draw_reduction,
    draw_trace,
    draw_walk,
)

# %% [markdown]
# ## What a GPU is
#
# A CPU has a few cores, and each runs one list of instructions quickly. A GPU has thousands of simple
# arithmetic units, grouped into **multiprocessors**. It is fast only when a job splits into many pieces that
# can be done at the same time.

# %%
draw_processors()

# %% [markdown]
# Tensors are in **global memory**, which is large, slow and shared by all multiprocessors. Each one also has
# **registers**, which are small but very fast. A good kernel rarely accesses global memory.

# %% [markdown]
# ## A kernel, line by line
#
# The GPU's workers are **threads**. They form groups called **blocks**, and a block runs on one
# multiprocessor. This kernel starts one block of 128 threads, which doubles a vector. Like every kernel, it
# first *declares* its sizes, input and output.


# %%
@tilelang.jit
def tl_double(A):
    N = T.const("N")  # a size, taken from the input's shape
    A: T.Tensor((N,), T.float32)  # the input: N fp32 numbers in global memory
    B = T.empty((N,), T.float32)  # the output, not yet filled
    with T.Kernel(1, threads=128):  # the GPU's part starts here: 1 block of 128 threads
        for i in T.Parallel(N):  # divide these N steps among the block's threads
            B[i] = 2 * A[i]
    return B


run(tl_double, torch.tensor([1.0, 2.0, 3.0]))

# %% [markdown]
# You never say which thread takes which `i`. `T.Parallel` promises that the steps are independent, and
# TileLang assigns them. With 1000 steps each thread takes several. With 3, most take none.
#
# `run(kernel, arguments...)` calls a kernel on your GPU if you have one, and in the simulator if not.

# %% [markdown]
# ### The Python only describes the kernel
#
# A GPU cannot run Python, so what does this Python code do? **Predict:** on a vector of 1000 elements, how
# many lines will this print, and what numbers will they show?


# %%
@tilelang.jit
def tl_chatty(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=128):
        for i in T.Parallel(N):
            print("Python sees:", 2 * A[i])
            B[i] = 2 * A[i]
    return B


description = tl_chatty.get_tir(torch.ones(1000))  # build the kernel, but do not run it

# %% [markdown] slide="subslide"
# It prints no values, and not 1000 lines. `@tilelang.jit` runs your Python with *symbols* instead of data,
# and records what you do to them. That description is then **compiled**: translated into the GPU's own
# instructions. "jit" means *just in time*: this happens at the first call. It takes a few seconds, and
# happens again for each new shape.
#
# So inside a kernel there are no numbers for `math` or `torch` to work on. Use TileLang's own functions:
#
# | In PyTorch | In a kernel |
# |---|---|
# | `torch.exp(x)`, `torch.exp2(x)`, `torch.log2(x)` | `T.exp(x)`, `T.exp2(x)`, `T.log2(x)` |
# | `torch.maximum(a, b)` | `T.max(a, b)` |
# | `torch.where(condition, a, b)` | `T.if_then_else(condition, a, b)` |
# | `torch.inf` | `T.infinity(T.float32)` |
#
# Each works on single elements, such as `A[i]`. You write the loops yourself.

# %% [markdown]
# ### Exercise: exponentials in one block
#
# Write the GPU's part of a kernel that sets each `B[i]` to the exponential of `A[i]`. Use one block of 128
# threads. *3 lines.*


# %% exercise="exp_kernel"
@tilelang.jit
def tl_exp(A):
    """B = exp(A), element by element."""
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    ### BEGIN SOLUTION
    with T.Kernel(1, threads=128):
        for i in T.Parallel(N):
            B[i] = T.exp(A[i])
    ### END SOLUTION
    return B


# %% check="exp_kernel"
check("exp_kernel", tl_exp)

# %% [markdown]
# ## Many blocks
#
# One block keeps one multiprocessor busy, and leaves all the others idle. To use the whole GPU, start a
# **grid** of many blocks and give each a piece of `BLOCK_N` elements. Every block runs the same code, but has
# its own number. From that number it computes where its piece starts.

# %%
draw_grid(length=12, block_n=4)

# %% [markdown]
# Blocks run in any order, and cannot rely on each other's results. Real pieces have hundreds of elements.
# Ours are tiny so that we can draw them.

# %% [markdown] slide="subslide"
# The first argument of `T.Kernel` is how many blocks to start, and `as block` gives each its own number: 0,
# 1, 2 and so on. `BLOCK_N` is an ordinary Python integer, which the caller passes after the tensor.


# %%
@tilelang.jit
def tl_double_in_blocks(A, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N // BLOCK_N, threads=128) as block:
        for i in T.Parallel(BLOCK_N):
            position = block * BLOCK_N + i
            B[position] = 2 * A[position]
    return B


# %% [markdown]
# `simulate` is like `run`, but always uses the simulator, which records every read and write. Here are 12
# elements with `BLOCK_N = 4`. The picture shows no values. It shows how often each input element was read,
# and which block wrote each output element.

# %%
draw_trace(simulate(tl_double_in_blocks, torch.ones(12), 4))

# %% [markdown]
# ### The tail
#
# **Predict:** what does the same kernel do with 14 elements?

# %%
draw_trace(simulate(tl_double_in_blocks, torch.ones(14), 4))

# %% [markdown]
# `14 // 4` rounds down, so no block writes the last elements, the **tail**. A GPU reports no error for this.
# `T.empty` does not clear memory, so those elements keep their old values, which may even look right.

# %% [markdown] slide="subslide"
# The fix is to round up: `T.ceildiv(a, b)` is $a / b$, rounded up to a whole number. Now the last block goes
# past the end. TileLang makes that safe with two rules:
#
# - **reading** outside a tensor gives **0**;
# - **writing** outside a tensor is **skipped**.

# %%
draw_grid(length=14, block_n=4)

# %% [markdown]
# ### Exercise: add two vectors of any length
#
# Write a kernel for `C = A + B`, with `BLOCK_N` elements per block. This time the numbers are fp16, and only
# the inputs are declared. Create `C`, in fp16 too, and write every element. *About 5 lines.*


# %% exercise="vector_add_kernel"
@tilelang.jit
def tl_add_1d(A, B, BLOCK_N: int):
    """C = A + B, for fp16 vectors of any length N."""
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    ### BEGIN SOLUTION
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        for i in T.Parallel(BLOCK_N):
            position = block * BLOCK_N + i
            C[position] = A[position] + B[position]
    ### END SOLUTION
    return C


# %% check="vector_add_kernel"
check("vector_add_kernel", tl_add_1d)

# %% [markdown] slide="subslide"
# Here is what your kernel does with those 14 elements. Each input should be read once, and each output
# written.

# %%
add = load_answer("vector_add_kernel")
ones = torch.ones(14, dtype=torch.float16)
draw_trace(simulate(add, ones, ones, 4))

# %% [markdown]
# ## When threads must work together
#
# Softmax needs each row's sum, and a sum depends on many elements. So we now use a matrix of N rows and M
# columns. From here on a block's piece is `BLOCK_N` whole *rows*.
#
# The block needs fast memory. A **fragment** is a small array stored in the registers of the block's threads.
# Each thread holds a few of its elements, and no other block can see it. We will use two. One holds a
# **tile**: `BLOCK_N` rows by `BLOCK_M` columns of the matrix. The other holds the row sums.
#
# So there are two kinds of index. `i` counts rows within the block's fragments, and `block * BLOCK_N + i`
# counts rows of the whole tensor.

# %% [markdown] slide="subslide"
# For now a row fits in one tile. `T.Parallel(a, b)` is two nested loops in one: it covers all pairs `(i, j)`.
# `T.fill` sets every element of a fragment to one value.
#
# **Predict:** does this kernel add up the rows?


# %%
@tilelang.jit
def tl_careless_sum(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(s, 0)  # like T.empty, a new fragment is not cleared
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            tile[i, j] = A[block * BLOCK_N + i, j]
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            s[i] += tile[i, j]
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = s[i]
    return B


# %% slide="subslide"
hazards = simulate(tl_careless_sum, torch.ones(4, 256), 4, 256).hazards  # problems that the simulator saw
print(hazards[0])

# %% [markdown]
# It does not. We promised that the steps were independent, but every `j` of a row updates the same `s[i]`.
# That is a **data race**. On a GPU this kernel compiles and runs with no error. Each thread adds up only the
# columns that it holds, and one of those partial sums becomes the answer.
#
# Combining many values into one is a **reduction**, and the threads must exchange results for it. TileLang
# does that for you:
#
# ```python
# T.reduce_sum(tile, result, dim=1)  # result[i] = the sum of row i of tile
# T.reduce_max(tile, result, dim=1)  # result[i] = the largest value in row i of tile
# ```
#
# They return nothing. `tile` and `result` are both fragments, and `result` is overwritten. The whole block
# takes part in a reduction, so it goes *between* `T.Parallel` loops, never inside one.

# %% [markdown]
# ### Load, reduce, store
#
# Every kernel from here on has this pattern: load a tile from global memory, work on it in registers, and
# store the result. Here it is for the maximum of rows that fit in one tile.


# %%
@tilelang.jit
def tl_tile_max(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        tile_max = T.alloc_fragment((BLOCK_N,), T.float32)
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):  # load
            tile[i, j] = A[block * BLOCK_N + i, j]
        T.reduce_max(tile, tile_max, dim=1)  # reduce
        for i in T.Parallel(BLOCK_N):  # store
            B[block * BLOCK_N + i] = tile_max[i]
    return B


# %% slide="subslide"
two_rows = torch.tensor([[3.0, 1, 4, 1, 5, 9, 2, 6], [-7, -3, -8, -2, -8, -4, -5, -9]])
maxima = run(tl_tile_max, two_rows, 2, 8)
draw_reduction(two_rows, maxima, expected=two_rows.amax(dim=1), name="T.reduce_max")

# %% [markdown]
# ## Rows wider than a tile
#
# There are few registers, so a tile cannot grow with the row. Instead the block loops over its rows one tile
# at a time, reusing one fragment. Tile `k` starts `k` tile widths into the row.

# %%
draw_walk(rows=5, columns=14, block_n=2, block_m=4)

# %% [markdown] slide="subslide"
# The block keeps a running result, as you did in lesson 03. Each step needs the one before, so this loop
# cannot be a `T.Parallel`. `for k in T.Serial(count)` runs its steps in order, like Python's `range`.

# %%
draw_loops()

# %% [markdown]
# The loops can nest. `T.Serial` goes from tile to tile, and its body can hold several `T.Parallel` loops and
# reductions. Those run from top to bottom, so each can use what the one above it wrote.

# %% [markdown]
# ### Exercise: sum rows that are wider than a tile
#
# The fragments and the final store are given. Make `s` the running sum of each row: give it a starting value,
# then loop over the tiles. Use `tile_sum` for the row sums of one tile. M is not always a multiple of
# `BLOCK_M`. *About 7 lines.*


# %% exercise="row_sum_kernel"
@tilelang.jit
def tl_row_sum(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = the sum of A[row]."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        ### BEGIN SOLUTION
        T.fill(s, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] += tile_sum[i]
        ### END SOLUTION
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = s[i]
    return B


# %% check="row_sum_kernel"
check("row_sum_kernel", tl_row_sum)

# %% [markdown]
# ## What is past the end of a row?
#
# Your sum's last tile went past the end of the row, but the sum was right. Was that luck?
#
# **Predict:** keep only the first five columns of `two_rows`, and leave the tile eight wide. What will
# `tl_tile_max` give for each row?

# %%
short = two_rows[:, :5].contiguous()  # a kernel needs rows with no gaps, so copy them
short

# %% slide="subslide"
maxima = run(tl_tile_max, short, 2, 8)
tile_seen = torch.cat([short, torch.zeros(2, 3)], dim=1)  # reading outside A gives 0
draw_reduction(tile_seen, maxima, expected=short.amax(dim=1), name="T.reduce_max", columns=5)

# %% [markdown]
# The second row's "maximum" is not in the row at all. The elements past the end, the **padding**, were read
# as 0, and a reduction treats them as scores. Adding 0 changes nothing, so your sum was safe. But 0 is above
# every negative number, and in lesson 02 you saw that a real model's scores can all be negative.
#
# Notice that the first row is right. A test on positive numbers would never find this mistake.

# %% [markdown]
# ### Choose the padding yourself
#
# Pad with the **identity**, which cannot change the result:
#
# | Reduction | Identity | Because |
# |---|---|---|
# | sum | $0$ | $x + 0 = x$ |
# | maximum | $-\infty$ | $\max(x, -\infty) = x$ |
#
# A running result starts from the same value, which means "nothing seen yet".
#
# You choose the padding as you load the tile, with
# `T.if_then_else(condition, value_if_true, value_if_false)`. For instance,
# `T.if_then_else(j < 3, A[i, j], 1.0)` keeps three columns and pads with ones. In a kernel, $-\infty$ is
# `-T.infinity(T.float32)`.
#
# Rows past the end of the matrix need no padding. Their results are meaningless, but the writes are skipped.

# %% [markdown]
# ### Exercise: the maximum of each row
#
# Make `m` the running maximum of each row, for any M and for scores of any sign. *About 8 lines.*


# %% exercise="row_max_kernel"
@tilelang.jit
def tl_row_max(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = the largest value in A[row]."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        tile_max = T.alloc_fragment((BLOCK_N,), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        ### BEGIN SOLUTION
        T.fill(m, -T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
            T.reduce_max(tile, tile_max, dim=1)
            for i in T.Parallel(BLOCK_N):
                m[i] = T.max(m[i], tile_max[i])
        ### END SOLUTION
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = m[i]
    return B


# %% check="row_max_kernel"
check("row_max_kernel", tl_row_max)

# %% [markdown]
# ## Measure it
#
# A kernel like this spends its time on global memory, so count its reads and writes. A row maximum needs at
# least one read of each score and one write for each row. How close is yours? (An fp32 number takes 4 bytes.)

# %%
row_max = load_answer("row_max_kernel")
negative = -torch.arange(1.0, 71.0).reshape(5, 14)
record = simulate(row_max, negative, 2, 4)
print("maxima:", record.result.tolist())
print(f"{record.blocks} blocks read {record.bytes_read} bytes; the matrix holds {negative.nbytes}")
draw_trace(record)

# %% [markdown]
# ## Recap
#
# - A kernel is a grid of **blocks**. Each finds its piece from its number, and `T.ceildiv` covers the tail.
# - `T.Parallel` splits independent steps among threads, `T.Serial` keeps steps in order, and a **reduction**
#   combines the values in a **fragment**.
# - Reading past the end gives 0. Pad with the value that changes nothing: for a maximum, $-\infty$.
#
# You now have every part of a softmax kernel.
#
# **Next:** [05 · The two-pass kernel](05_two_pass_kernel.ipynb), which puts them together.
