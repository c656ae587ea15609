# %% [markdown]
# # 05 · The two-pass kernel
#
# Lesson 03 gave you an algorithm that takes a row a tile at a time. Lesson 04 gave you blocks, fragments and
# reductions. Here they meet.
#
# **A block holds one tile at a time, yet every weight depends on the whole row. How can one kernel do it?**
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
# $z = x \log_2 e$, which makes $2^z = e^x$. And all that a weight needs from the rest of its row is one
# number, the **LSE** (log-sum-exp). Here it is always in base 2, so we write plain `lse` for lesson 03's
# `lse2`:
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
# ## Can one scan do it?
#
# A pass along a row is also called a **scan**. In lesson 03 a single one failed, because each tile ignored
# all the others. Reading global memory is slow, so it is worth a smarter try: load a tile, bring the LSE up
# to date, and write that tile's weights while we still hold it.
#
# **Predict:** will the weights add up to 1, to less, or to more? Will any tile be right?

# %%
tiles = z.reshape(3, 4)
running_lse = torch.log2(torch.exp2(tiles).sum(dim=1).cumsum(dim=0))  # cumsum: the total so far
early = torch.exp2(tiles - running_lse[:, None]).flatten()

# %% slide="subslide"
draw_early_weights(early, torch.softmax(x, dim=0), block_m=4)

# %% [markdown]
# Only the last tile is right. The first shared out all of the weight among its own scores, not knowing that
# larger ones were to come. No weight can be known until the whole row has been seen.

# %% [markdown]
# ## Two scans
#
# So the block walks along its rows twice. The first scan writes nothing, and only works out the LSE. By its
# end the early tiles have been overwritten, so the second scan reads them again, and writes their weights.

# %%
draw_two_scans(running_lse)

# %% [markdown]
# ## The first scan
#
# Lesson 03 carried a pair, $(m, s)$, from tile to tile. The LSE packs both into one number, so this kernel
# carries only that.
#
# Before any tile, the sum of exponentials is 0, so the LSE starts at $\log_2 0 = -\infty$. To fold in a
# tile, turn the LSE back into a sum, add the tile's terms, and take the logarithm again:
#
# $$\text{lse}_\text{new} = \log_2\Big(2^{\text{lse}} + \sum_{j \in \text{tile}} 2^{z_j}\Big)$$
#
# As it stands, that overflows or underflows just as the naive softmax did. The cure is the same too: subtract
# a shift from every exponent, and add it back outside the logarithm.
#
# $$\begin{aligned}
# \text{shift} &= \max\big(\text{lse},\ \max_{j \in \text{tile}} z_j\big) \\
# \text{tile sum} &= \sum_{j \in \text{tile}} 2^{\,z_j - \text{shift}} \\
# \text{lse}_\text{new} &= \text{shift} + \log_2\big(2^{\,\text{lse} - \text{shift}} + \text{tile sum}\big)
# \end{aligned}$$

# %% [markdown] slide="subslide"
# Three things to convince yourself of before you write it:
#
# - **Why the larger of the two?** The old LSE is an exponent as well. With this shift no exponent is above
#   0, so nothing overflows. And for finite scores one exponent is exactly 0, so the sum is at least 1.
# - **What happens at the first tile?** $2^{-\infty} = 0$, so the old LSE drops out. No special case is
#   needed.
# - **What about padding?** There are now two reductions, and $-\infty$ is harmless to both. It never wins the
#   maximum, and it has become $2^{-\infty} = 0$ by the time of the sum.
#
# Left at 0, each padded cell would count as a score and take a share of the weight. Here is what would be
# left for three real scores in a tile of 256:

# %%
real = torch.tensor([-1.0, -2.0, -3.0])
for padding in (0.0, -math.inf):
    padded = torch.cat([real, torch.full((253,), padding)])
    print(f"padded with {padding:4}: the real weights sum to {torch.softmax(padded, dim=0)[:3].sum():.3f}")

# %% [markdown]
# ### Exercise: each row's LSE
#
# The walk is that of your row maximum. The load is given, and leaves $z$ in `tile`. Turn the three formulas
# into code that updates `lse`.
#
# A reduction takes a whole fragment, not a formula, so what you want to add up must be stored first. You
# need no more fragments: you may overwrite `tile`, and build `shift` in two goes. *About 8 lines.*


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
# ## The second scan
#
# With the LSE known, each weight depends on its own score and on nothing else in the row:
#
# $$\text{weight}_j = 2^{\,x_j \log_2 e \;-\; \text{lse}}$$
#
# You wrote this for whole tensors in lesson 03. No $z$ is above its row's LSE, so it needs no further shift.
#
# **Predict:** does this scan need a reduction? Does it need padding?
#
# <details><summary>Answer</summary>
#
# Neither. Nothing is combined, so a padded cell can spoil only its own weight, and that write is skipped.
#
# </details>

# %% [markdown]
# ### Exercise: write the weights
#
# This kernel is handed each row's LSE, and the given lines load the block's share of them into `lse`. Walk
# over the tiles: load each into `tile`, then store its weights in `B`. *About 5 lines.*
#
# One loop straight from `A` to `B` also passes. Loading the tile first is a habit for speed: it helps
# TileLang spread the work over all the block's threads.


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
# Run one after the other, your two kernels already make a softmax.

# %%
first_scan, second_scan = load_answer("row_lse_kernel"), load_answer("weights_kernel")
scores = torch.randn(3, 10, generator=torch.Generator().manual_seed(0))
weights = run(second_scan, scores, run(first_scan, scores, 2, 4), 2, 4)
torch.allclose(weights, torch.softmax(scores, dim=1))

# %% [markdown]
# But starting a kernel takes time, and the LSE makes a needless trip: out to global memory at the end of one
# kernel, and back at the start of the next. The same block owns the same rows in both, so the LSE could
# simply stay in its fragment. Joining kernels in this way is called **fusing** them.

# %% [markdown]
# ### Exercise: the two-pass softmax kernel
#
# Write the whole kernel, from `T.Kernel` on, with 128 threads to a block. It must work for any N and M. Try
# it from the picture and the formulas first, and look back at your two halves when you are stuck.
# *About 23 lines.*


# %% exercise="two_pass_kernel"
@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), in two scans of the row."""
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

        # First scan: fold each tile into the running LSE.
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

        # Second scan: the LSE is final, so read each tile again and write its weights.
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
# ## What did it touch?
#
# **Predict:** a plain copy of the matrix reads each element once and writes it once. How many times as many
# bytes does your kernel move?

# %%
softmax_kernel = load_answer("two_pass_kernel")
matrix = torch.randn(5, 14, generator=torch.Generator().manual_seed(1))
record = simulate(softmax_kernel, matrix, 2, 4)
moved = record.bytes_read + record.bytes_written
print(f"read {record.bytes_read} bytes, wrote {record.bytes_written}")
print(f"that is {moved / (2 * matrix.nbytes):.2f} times the bytes of a copy")
draw_trace(record)

# %% [markdown]
# Keep that ratio in mind. No softmax can move fewer bytes than a copy, so a copy's time will be our
# yardstick.

# %% [markdown]
# ## On a real model
#
# These are the GPT-2 scores that broke the naive formula in lesson 02. They are a hard test: far below zero,
# and of a width that leaves the last tile mostly padding. We compare with PyTorch in float64 (`.double()`),
# which has about twice the digits of fp32. A **relative error** is an error as a share of the true value.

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
# as `tl_softmax(x, 16, 256)` on a tensor in the GPU's memory, which PyTorch calls `device="cuda"`. Or
# compile it ahead of time for one shape, and get back a function of the tensor alone:
#
# ```python
# x = torch.randn(64, 4096, device="cuda")
# compiled = tl_softmax.compile(x, 16, 256)  # takes seconds, once
# weights = compiled(x)  # takes microseconds, for any scores of that shape
# ```
#
# On the way, TileLang translates your kernel into **CUDA**, NVIDIA's dialect of C++. Lesson 07 shows you
# the result.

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
# - No weight is known until the whole row has been seen, so the kernel **scans twice**: two reads and one
#   write.
# - The first scan keeps one number per row, the running **LSE**. It shifts by the larger of that and the
#   tile's maximum, and pads with $-\infty$.
# - **Fusing** the scans keeps the LSE in registers, and starts one kernel in place of two.
#
# You have written a real GPU softmax. Is it fast? That depends a great deal on two numbers that we have so
# far picked without a thought, `BLOCK_N` and `BLOCK_M`.
#
# **Next:** [06 · Block sizes](06_block_sizes.ipynb).
