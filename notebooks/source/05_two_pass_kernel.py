# %% [markdown]
# # 05 · The two-pass kernel
#
# Lesson 03 gave you an algorithm that reads a row tile by tile. Lesson 04 gave you blocks, fragments and
# reductions. Now combine them.
#
# **A block holds one tile at a time, but every weight depends on the whole row. How can one kernel do it?**
#
# You will write the kernel's two halves separately, join them, and run the result on GPT-2's real scores.

# %% setup=true
import math

import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, run, simulate, solution
from softmax_lab.lessons.two_pass_kernel import (
    draw_early_weights,
    draw_next_tokens,
    draw_trace,
    draw_two_scans,
    gpt2_logits,
    gpu,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## One number per row
#
# Recall two things from lesson 03. A GPU's native exponential has base 2, so we turn each score $x$ into
# $z = x \log_2 e$, which makes $2^z = e^x$. And a weight needs only one number from the rest of its row: the
# **LSE** (log-sum-exp). Here it is always in base 2, so we write `lse` for lesson 03's `lse2`:
#
# $$\text{lse} = \log_2 \sum_j 2^{z_j} \qquad\qquad \text{weight}_j = 2^{\,z_j - \text{lse}}$$
#
# Subtracting the LSE in the exponent is the same as dividing by the row's sum. Here it is in PyTorch:

# %%
x = torch.tensor([1.0, 2.5, 0.5, 2.0, 3.0, 1.5, 2.0, 0.0, 1.0, 4.0, 2.5, 3.0])
z = x * LOG2_E
row_lse = torch.log2(torch.exp2(z).sum())  # small scores, so no shift is needed yet
torch.allclose(torch.exp2(z - row_lse), torch.softmax(x, dim=0))

# %% [markdown]
# ## Can one pass do it?
#
# In lesson 03 a single pass (or *scan*) along the row failed, because each tile ignored all the others.
# Reading global memory is slow, so let us try a better way: load a tile, update the LSE, and write that
# tile's weights while we still have it.
#
# **Predict:** will the weights add up to 1, to less, or to more? Will any tile be right?

# %%
tiles = z.reshape(3, 4)
running_lse = torch.log2(torch.exp2(tiles).sum(dim=1).cumsum(dim=0))  # cumsum: the total so far
early = torch.exp2(tiles - running_lse[:, None]).flatten()

# %% slide="subslide"
draw_early_weights(early, torch.softmax(x, dim=0), block_m=4)

# %% [markdown]
# Only the last tile is right. The first tile gave all the weight to its own scores, because the larger ones
# had not been read yet. No weight can be known until the whole row has been seen.

# %% [markdown]
# ## Two passes
#
# So the block reads its rows twice. The first pass writes nothing, and only computes the LSE. Each tile
# overwrites the one before, so the second pass reads the tiles again, and writes their weights.

# %%
draw_two_scans(running_lse)

# %% [markdown]
# ## The first pass
#
# Lesson 03 kept a pair, $(m, s)$, from tile to tile. The LSE combines both in one number, so this kernel
# keeps only that.
#
# Before any tile, the sum of exponentials is 0, so the LSE starts at $\log_2 0 = -\infty$. To merge a tile,
# turn the LSE back into a sum, add the tile's terms, and take the logarithm again:
#
# $$\text{lse}_\text{new} = \log_2\Big(2^{\text{lse}} + \sum_{j \in \text{tile}} 2^{z_j}\Big)$$
#
# That formula overflows or underflows, like the naive softmax. The fix is the same too: subtract a shift from
# every exponent, and add it back outside the logarithm.
#
# $$\begin{aligned}
# \text{shift} &= \max\big(\text{lse},\ \max_{j \in \text{tile}} z_j\big) \\
# \text{tile sum} &= \sum_{j \in \text{tile}} 2^{\,z_j - \text{shift}} \\
# \text{lse}_\text{new} &= \text{shift} + \log_2\big(2^{\,\text{lse} - \text{shift}} + \text{tile sum}\big)
# \end{aligned}$$

# %% [markdown] slide="subslide"
# Check three things before you write it:
#
# - **Why the larger of the two?** The old LSE is an exponent as well. With this shift no exponent is above
#   0, so nothing overflows. And for finite scores one exponent is exactly 0, so the sum is at least 1.
# - **What happens at the first tile?** $2^{-\infty} = 0$, so the old LSE adds nothing. No special case is
#   needed.
# - **What about padding?** There are now two reductions, and $-\infty$ is harmless to both. It never raises
#   the maximum, and it adds $2^{-\infty} = 0$ to the sum.
#
# Padding of 0 would count as scores and take a share of the weight. Here is how much would be left for three
# real scores in a tile of 256:

# %%
real = torch.tensor([-1.0, -2.0, -3.0])
for padding in (0.0, -math.inf):
    padded = torch.cat([real, torch.full((253,), padding)])
    print(f"padded with {padding:4}: the real weights sum to {torch.softmax(padded, dim=0)[:3].sum():.3f}")

# %% [markdown]
# ### Exercise: each row's LSE
#
# The loop is the same as in your row maximum. The given load puts $z$ in `tile`. Turn the three formulas into
# code that updates `lse`.
#
# A reduction takes a whole fragment, not a formula, so first store the values to add up. You need no more
# fragments: you may overwrite `tile`, and compute `shift` in two steps. *About 8 lines.*


# %% exercise="row_lse_kernel"
@tilelang.jit
def tl_row_lse(A, BLOCK_N: int, BLOCK_M: int):
    """LSE[row] = log2(sum(exp2(A[row] * LOG2_E)))."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    LSE = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        shift = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(lse, -T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column] * LOG2_E, -T.infinity(T.float32))
            ### BEGIN SOLUTION
            T.reduce_max(tile, shift, dim=1)
            for i in T.Parallel(BLOCK_N):
                shift[i] = T.max(shift[i], lse[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2(tile[i, j] - shift[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = shift[i] + T.log2(T.exp2(lse[i] - shift[i]) + tile_sum[i])
            ### END SOLUTION
        for i in T.Parallel(BLOCK_N):
            LSE[block * BLOCK_N + i] = lse[i]
    return LSE


# %% check="row_lse_kernel"
check("row_lse_kernel", tl_row_lse)

# %% [markdown]
# ## The second pass
#
# Once the LSE is known, each weight needs only its own score from the row:
#
# $$\text{weight}_j = 2^{\,x_j \log_2 e \;-\; \text{lse}}$$
#
# You wrote this for whole tensors in lesson 03. No $z$ is above its row's LSE, so it needs no further shift.
#
# **Predict:** does this pass need a reduction? Does it need padding?
#
# <details><summary>Answer</summary>
#
# Neither. Nothing is combined, so a padded element affects only its own weight, and that write is skipped.
#
# </details>

# %% [markdown]
# ### Exercise: write the weights
#
# This kernel receives each row's LSE, and the given lines load those of the block's rows into `lse`. Loop
# over the tiles: load each into `tile`, then store its weights in `B`. *About 5 lines.*
#
# A single loop from `A` to `B` also passes the check. Loading the tile first is for speed: it helps TileLang
# spread the work over all the block's threads.


# %% exercise="weights_kernel"
@tilelang.jit
def tl_weights(A, LSE, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), given each row's base-2 LSE."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    LSE: T.Tensor((N,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        for i in T.Parallel(BLOCK_N):
            lse[i] = LSE[block * BLOCK_N + i]
        ### BEGIN SOLUTION
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(tile[i, j] * LOG2_E - lse[i])
        ### END SOLUTION
    return B


# %% check="weights_kernel"
check("weights_kernel", tl_weights)

# %% [markdown]
# ## From two kernels to one
#
# Run your two kernels one after the other, and you have a softmax.

# %%
first_pass, second_pass = load_answer("row_lse_kernel"), load_answer("weights_kernel")
scores = torch.randn(3, 10, generator=torch.Generator().manual_seed(0))
weights = run(second_pass, scores, run(first_pass, scores, 2, 4), 2, 4)
torch.allclose(weights, torch.softmax(scores, dim=1))

# %% [markdown]
# But starting a kernel takes time, and one kernel writes the LSE to global memory only for the next to read
# it back. The same block handles the same rows in both, so the LSE could simply stay in its fragment. Joining
# kernels in this way is called **fusing** them.

# %% [markdown]
# ### Exercise: the two-pass softmax kernel
#
# Write the whole kernel, from `T.Kernel` on, with 128 threads per block. It must work for any N and M. First
# try with only the picture and the formulas. Look at your two halves if you are stuck. *About 23 lines.*


# %% exercise="two_pass_kernel"
@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), in two passes over the row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        shift = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(lse, -T.infinity(T.float32))

        # First pass: merge each tile into the running LSE.
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column] * LOG2_E, -T.infinity(T.float32))
            T.reduce_max(tile, shift, dim=1)
            for i in T.Parallel(BLOCK_N):
                shift[i] = T.max(shift[i], lse[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2(tile[i, j] - shift[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = shift[i] + T.log2(T.exp2(lse[i] - shift[i]) + tile_sum[i])

        # Second pass: the LSE is final, so read each tile again and write its weights.
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(tile[i, j] * LOG2_E - lse[i])
    ### END SOLUTION
    return B


# %% check="two_pass_kernel"
check("two_pass_kernel", tl_softmax)

# %% [markdown]
# ## Count the bytes
#
# **Predict:** a plain copy of the matrix reads each element once and writes it once. If a copy moves 1 MB,
# how much does your kernel move?

# %%
softmax_kernel = load_answer("two_pass_kernel")
matrix = torch.randn(5, 14, generator=torch.Generator().manual_seed(1))
record = simulate(softmax_kernel, matrix, 2, 4)
moved = record.bytes_read + record.bytes_written
print(f"read {record.bytes_read} bytes, wrote {record.bytes_written}")
print(f"that is {moved / (2 * matrix.nbytes):.2f} times the bytes of a copy")
draw_trace(record)

# %% [markdown]
# Remember that ratio. No softmax can move fewer bytes than a copy, so a copy's time will be our baseline.

# %% [markdown]
# ## On a real model
#
# These are the GPT-2 scores that broke the naive formula in lesson 02. They are a hard test: they are far
# below zero, and the last tile is mostly padding. The reference is PyTorch in float64 (`.double()`), which
# has about twice the digits of fp32. A **relative error** is an error divided by the true value.

# %%
gpt2 = gpt2_logits()
rows, columns = gpt2.logits.shape
ours = run(softmax_kernel, gpt2.logits, 1, 1024)
exact = torch.softmax(gpt2.logits.double(), dim=1)

print(f"{rows} rows of {columns} scores; the last tile has {columns % 1024} real columns of 1024")
print(f"row sums: {ours.sum(dim=1).min():.5f} to {ours.sum(dim=1).max():.5f}")
print(f"largest relative error in any weight: {((ours - exact).abs() / exact).max():.1e}")

# %% [markdown] slide="subslide"
# Those weights are the model's probabilities for the next token. Change `shown` to see another row.

# %%
shown = 0
tokens, places = gpt2.top(shown)
draw_next_tokens(gpt2.endings(words=7)[shown], tokens, ours[shown, places], exact[shown, places])

# %% [markdown]
# ## Using it outside this course
#
# Your kernel is ordinary TileLang, and needs nothing from `softmax_lab`. With a GPU you can call it directly,
# as `tl_softmax(x, 16, 256)` on a tensor in the GPU's memory, which PyTorch calls `device="cuda"`. Or compile
# it ahead of time for one shape, and get a function that takes only the tensor:
#
# ```python
# x = torch.randn(64, 4096, device="cuda")
# compiled = tl_softmax.compile(x, 16, 256)  # takes seconds, once
# weights = compiled(x)  # takes microseconds, for any scores of that shape
# ```
#
# TileLang first translates your kernel into **CUDA**, NVIDIA's version of C++. Lesson 07 shows you the
# result.

# %%
if gpu() is None:
    print("Kernels run in the simulator here, so there is nothing to compile.")
else:
    on_gpu = torch.randn(64, 4096, device="cuda")
    compiled = softmax_kernel.compile(on_gpu, 16, 256)
    print("matches PyTorch:", torch.allclose(compiled(on_gpu), torch.softmax(on_gpu, dim=1), rtol=1e-4))

# %% [markdown]
# ## Recap
#
# - No weight is known until the whole row has been seen, so the kernel makes **two passes**: two reads and
#   one write.
# - The first pass keeps one number per row, the running **LSE**. It shifts by the larger of the LSE and the
#   tile's maximum, and pads with $-\infty$.
# - **Fusing** the passes keeps the LSE in registers, and starts one kernel, not two.
#
# You have written a real GPU softmax. Is it fast? That depends on two numbers that we have not yet chosen
# with care: `BLOCK_N` and `BLOCK_M`.
#
# **Next:** [06 · Block sizes](06_block_sizes.ipynb).
