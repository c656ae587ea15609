# %% [markdown]
# # 10 · Wide rows
#
# Lesson 09 reached the speed of a copy by holding a whole row in one block's registers. But a language model
# has one score for every token it knows, and Llama 3 knows 128,256.
#
# **What if a row is too wide for any one block?**
#
# You will split a row among many blocks, and learn how blocks communicate. Your last kernel will read even
# such a row only once.

# %% setup=true
import itertools
import math

import tilelang
import tilelang.language as T
import torch

import softmax_lab
from softmax_lab import check, hint, load_answer, run, simulate, solution
from softmax_lab.lessons.wide_rows import (
    draw_arrivals,
    draw_barrier,
    draw_busy,
    draw_four_stages,
    draw_rivals,
    draw_wide_row_times,
    gpt2_logits,
    gpu,
    print_pieces,
    recorded_rivals,
    slice_explorer,
    time_wide_rows,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## One block is not enough
#
# A block runs on one multiprocessor, and can use only that one's registers. Each register holds one fp32
# number.

# %%
columns = 128_256
multiprocessors = 132  # in an H100
registers = 65_536  # in each of them
print(f"the row needs {columns / registers:.2f} times all the registers of a multiprocessor")

# %% [markdown]
# We could go back to lesson 07's kernel, which makes two passes. But a model that is writing a reply to one
# person makes just **one** row at a time.
#
# **Predict:** how much of the GPU does that kernel use on a single row?

# %% [markdown] slide="subslide"
# A row may be too wide for a block, or there may be too few rows to fill the GPU. One fix solves both: cut
# the row into $P$ **slices** of `BLOCK_M` scores, and give each slice its own block. A slice is like a tile.
# But tiles run one after another, and slices run in parallel.

# %%
draw_busy(multiprocessors, slices=math.ceil(columns / 4096))

# %% [markdown]
# ## Four stages
#
# Now no block sees the whole row, but every weight depends on it. As in lesson 03, slice $p$ needs only a
# **partial result**: its maximum $m_p$ and its sum $s_p = \sum_j e^{x_j - m_p}$. Blocks cannot see each
# other's registers. So they store these pairs in a **workspace**: a small temporary tensor in global memory.

# %%
twelve_scores = torch.tensor([1.0, 2.0, 0.5, 1.5, 3.0, 4.0, 2.0, 3.5, 3.0, 1.0, 0.5, 2.0])
draw_four_stages(twelve_scores, slices=3)

# %% [markdown]
# ## Stages 1 and 2: reduce and store
#
# The grid is now 2D. `T.Kernel(P, N)` starts $P \times N$ blocks, and tells each one two numbers: its slice
# `p` and its `row`. A block holds one slice of one row, so `tile` has a single dimension, `dim=0`. Reducing
# it gives a fragment of one element, such as `m_p[0]`.
#
# Wider slices get more threads, so that each thread's part still fits in its registers:


# %% setup=true
def threads_for(block_m):
    """About 32 scores per thread, within the limits of a block."""
    return min(max(block_m // 32, 128), 1024)


# %% [markdown]
# ### Exercise: each slice's pair
#
# Load the block's slice, compute $m_p$ and $s_p$, and store them in the workspace, `MAXES` and `SUMS`. There
# is no loop over tiles. Storing a single value needs no `T.Parallel` loop.
#
# Lesson 07's rules still hold. Subtract before you scale by `LOG2_E`. The last slice may reach past the row's
# end. And a slice may be fully masked: its pair must then be $(-\infty, 0)$, with no NaN. Lesson 08's
# `tl_safe_exp` is not defined here, so guard the shift yourself. *About 10 lines.*


# %% exercise="slice_stats_kernel"
@tilelang.jit
def tl_slice_stats(A, BLOCK_M: int):
    """MAXES[row, p] and SUMS[row, p] are the pair (m, s) of slice p of that row."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    P = T.ceildiv(M, BLOCK_M)
    MAXES = T.empty((N, P), T.float32)
    SUMS = T.empty((N, P), T.float32)
    with T.Kernel(P, N, threads=threads_for(BLOCK_M)) as (p, row):
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        m_p = T.alloc_fragment((1,), T.float32)
        s_p = T.alloc_fragment((1,), T.float32)
        ### BEGIN SOLUTION
        for j in T.Parallel(BLOCK_M):
            column = p * BLOCK_M + j
            tile[j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
        T.reduce_max(tile, m_p, dim=0)
        shift = T.if_then_else(m_p[0] == -T.infinity(T.float32), 0.0, m_p[0])
        for j in T.Parallel(BLOCK_M):
            tile[j] = T.exp2((tile[j] - shift) * LOG2_E)
        T.reduce_sum(tile, s_p, dim=0)
        MAXES[row, p] = m_p[0]
        SUMS[row, p] = s_p[0]
        ### END SOLUTION
    return MAXES, SUMS


# %% check="slice_stats_kernel"
check("slice_stats_kernel", tl_slice_stats)

# %% [markdown]
# ## Stage 3: merge
#
# The row's maximum is the largest of the slices' maxima. The sums cannot simply be added, because each was
# shifted by a different $m_p$. Since $e^{x - m} = e^{x - m_p} \cdot e^{m_p - m}$, one factor converts a whole
# slice:
#
# $$m = \max_p m_p \qquad\qquad s = \sum_p s_p \, e^{\,m_p - m}$$
#
# This is lesson 03's merge, for $P$ pairs at once. No exponent is above 0, so nothing overflows.
#
# **Predict:** does a masked slice need special care here?
#
# <details><summary>Answer</summary>
#
# No. As long as the row has one real score, $m$ is finite, and the masked slice adds $0 \cdot e^{-\infty} = 0$.
#
# </details>

# %% [markdown]
# ### Exercise: merge all the pairs
#
# In PyTorch first, without a loop. Every row has at least one real score. *About 2 lines.*


# %% exercise="merge_slices"
def merge_slices(maxes, sums):
    """From the slices' pairs, of shape (N, P), to each row's m and s, of shape (N,)."""
    ### BEGIN SOLUTION
    m = maxes.amax(dim=1)
    return m, (sums * torch.exp(maxes - m[:, None])).sum(dim=1)
    ### END SOLUTION


# %% check="merge_slices"
check("merge_slices", merge_slices)

# %% [markdown] slide="subslide"
# Change the number of slices. Does $s$ change? Then switch **rescale** off, which drops the factor
# $e^{m_p - m}$. Try each row. Which one is still correct? What would a test on that row alone prove?

# %%
slice_explorer(load_answer("merge_slices"))

# %% [markdown]
# ## Blocks do not wait for each other
#
# Why not continue, and merge in the same kernel? Here is a small version of that plan. Each block stores one
# number, then looks for the largest of them all.
#
# `T.alloc_var` is new. It gives each thread its own variable, which has no index. A loop can update it.


# %%
@tilelang.jit
def tl_hasty_max(A):
    P = T.const("P")
    A: T.Tensor((P,), T.float32)
    FOUND = T.empty((P,), T.float32)
    WORKSPACE = T.empty((P,), T.float32)
    with T.Kernel(P, threads=32) as p:
        largest = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        WORKSPACE[p] = A[p]
        for q in T.Serial(P):
            largest = T.max(largest, WORKSPACE[q])
        FOUND[p] = largest
    return FOUND, WORKSPACE


# %% [markdown] slide="subslide"
# **Predict:** given 2, 4, 3 and 1, will every block find 4?

# %%
slice_maxima = torch.tensor([2.0, 4.0, 3.0, 1.0])
for hazard in simulate(tl_hasty_max, slice_maxima).hazards:
    print(hazard)

# %% [markdown]
# Only by luck. This is a data race between blocks. The GPU starts blocks in any order, when it has room. So
# one block may read a value before another has written it.
#
# Could a block wait in a loop until the others have written? No. If waiting blocks fill the GPU, the others
# never start, and the kernel hangs. This is a **deadlock**.

# %% [markdown] slide="subslide"
# We need a **barrier**: no block may pass it until all blocks have reached it. Every GPU has one. Starting a
# kernel is called a **launch**. With two launches, the second begins only after every block of the first has
# ended.

# %%
draw_barrier()

# %% [markdown]
# ### Exercise: merge and normalise
#
# Stages 3 and 4 are the second launch. The given lines load the block's slice again. Merge the row's $P$
# pairs into `m` and `s`, then store the slice's weights, $e^{x - m} / s$.
#
# Every thread does the whole merge for itself, with `T.Serial`. That repeats a little work, but a third
# launch just for the merge would add another wait. *About 6 lines.*


# %% exercise="finish_kernel"
@tilelang.jit
def tl_finish(A, MAXES, SUMS, BLOCK_M: int):
    """B[row] = softmax(A[row]), given the pair of every slice."""
    N, M, P = T.const("N, M, P")
    A: T.Tensor((N, M), T.float32)
    MAXES: T.Tensor((N, P), T.float32)
    SUMS: T.Tensor((N, P), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(P, N, threads=threads_for(BLOCK_M)) as (p, row):
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        for j in T.Parallel(BLOCK_M):
            tile[j] = A[row, p * BLOCK_M + j]
        ### BEGIN SOLUTION
        for q in T.Serial(P):
            m = T.max(m, MAXES[row, q])
        for q in T.Serial(P):
            s += SUMS[row, q] * T.exp2((MAXES[row, q] - m) * LOG2_E)
        for j in T.Parallel(BLOCK_M):
            B[row, p * BLOCK_M + j] = T.exp2((tile[j] - m) * LOG2_E) / s
        ### END SOLUTION
    return B


# %% check="finish_kernel"
check("finish_kernel", tl_finish)

# %% [markdown] slide="subslide"
# Together, your two kernels make a softmax for a row of any width. Here they run on a GPT-2 row.
#
# **Predict:** how many times a copy's bytes do they move? Does the workspace matter?

# %%
first_launch, second_launch = load_answer("slice_stats_kernel"), load_answer("finish_kernel")
logits = gpt2_logits().logits[:1]
exact = torch.softmax(logits.double(), dim=1)

first = simulate(first_launch, logits, 4096)
second = simulate(second_launch, logits, *first.result, 4096)
moved = sum(record.bytes_read + record.bytes_written for record in (first, second))
print(
    f"{first.blocks} blocks share the row; largest relative error {(second.result / exact - 1).abs().max():.1e}"
)
print(f"the row is {logits.nbytes:,} bytes, and the workspace {first.bytes_written}")
print(f"they move {moved / (2 * logits.nbytes):.2f} times the bytes of a copy")

# %% [markdown]
# The workspace is tiny. But registers are lost when their block ends, so once more we read each score twice.
# Can we avoid the second launch?

# %% [markdown]
# ## Can atomics help?
#
# An **atomic** operation reads a number in global memory, changes it and writes it back in one step. No other
# thread can interrupt it. Any number of blocks may update the same place, with no data race.
# `T.atomic_max(place, value)` keeps the larger of the two, and `T.atomic_add` adds.


# %%
@tilelang.jit
def tl_atomic_max(A, LARGEST):
    P = T.const("P")
    A: T.Tensor((P,), T.float32)
    LARGEST: T.Tensor((1,), T.float32)
    with T.Kernel(P, threads=1) as p:
        T.atomic_max(LARGEST[0], A[p])


largest = torch.tensor([-math.inf])
run(tl_atomic_max, slice_maxima, largest)
largest

# %% [markdown] slide="subslide"
# So could each block merge as soon as it is ready? It would raise a shared $m$, and then add its rescaled sum
# to a shared $s$. Atomic updates happen one at a time, but in any order. So let us try every order of the
# three pairs in the picture of the four stages.
#
# **Predict:** in how many of the six is $m$ right? And $s$?


# %%
def merge_on_arrival(pairs):
    m, s = -math.inf, 0.0
    for m_p, s_p in pairs:
        m = max(m, m_p)  # T.atomic_max
        s += s_p * math.exp(m_p - m)  # T.atomic_add
    return m, s


def pair_of(x):
    return x.max().item(), torch.exp(x - x.max()).sum().item()


# %% slide="subslide"
orders = itertools.permutations(pair_of(part) for part in twelve_scores.split(4))
draw_arrivals([merge_on_arrival(order) for order in orders], *pair_of(twelve_scores))

# %% [markdown]
# A maximum needs only the one number that it updates, and is the same in any order. But what a block should
# add to $s$ depends on the **final** $m$, which is unknown until the last block has arrived. The sum is right
# only when the largest score comes first, by chance.

# %% [markdown] slide="subslide"
# Lesson 03 fixed this by rescaling the old $s$ whenever $m$ rose. That changes **two** numbers together, but
# an atomic protects only one. Suppose block 1 raises $m$, and block 2 runs before block 1 rescales $s$:
#
# | Who | Does | Shared $m$ | Shift used in the shared $s$ |
# |---|---|---|---|
# | block 0 | has added its sum | 2 | 2 |
# | block 1 | raises $m$ | 4 | 2 |
# | block 2 | sees $m = 4$, and adds a sum shifted by 4 | 4 | a mixture |
# | block 1 | multiplies $s$ by $e^{2 - 4}$, which wrongly shrinks block 2's part | 4 | none: $s$ is wrong |
#
# This can be avoided: for example, pack the pair into 64 bits and update both at once. But the rounding would
# then depend on the order, and vary from run to run. And no block could start stage 4 before the last had
# arrived. **We would still need a barrier.**

# %% [markdown]
# ## A barrier inside the kernel
#
# Waiting was dangerous because the other blocks might not have started. A **cluster** is a group of up to 8
# blocks that the GPU always runs at the same time. They can safely wait for each other, and they keep their
# registers while they wait.

# %%
draw_barrier(cluster=True)

# %% [markdown] slide="subslide"
# Two lines fix the data race. `T.ClusterKernel` groups every `cluster_dims` neighbouring blocks, along the
# grid's first dimension. `T.cluster_sync()` is the barrier. Writes before it are visible to the whole cluster
# after it.


# %%
@tilelang.jit
def tl_patient_max(A):
    A: T.Tensor((4,), T.float32)
    FOUND = T.empty((4,), T.float32)
    WORKSPACE = T.empty((4,), T.float32)
    with T.ClusterKernel(4, cluster_dims=4, threads=32) as p:  # changed
        largest = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        WORKSPACE[p] = A[p]
        T.cluster_sync()  # new
        for q in T.Serial(4):
            largest = T.max(largest, WORKSPACE[q])
        FOUND[p] = largest
    return FOUND, WORKSPACE


# %% [markdown] slide="subslide"
# Clusters came with the H100's generation: **sm_90**, or *capability* 9.0. On an older card, `run` and
# `check` send such a kernel to the simulator, so you can still do everything below.

# %%
card = gpu()
if card and card.capability >= (9, 0):
    print(f"Cluster kernels run on your {card.name}.")
else:
    print(
        f"{card.name + ' has no clusters' if card else 'There is no GPU here'}, so they run in the simulator."
    )

print("each block found:", run(tl_patient_max, slice_maxima)[0].tolist())
print("hazards:", simulate(tl_patient_max, slice_maxima).hazards)

# %% [markdown]
# One detail: stage 1 overwrote the scores in `tile` with $e^{x - m_p}$. But stage 4 does not need the scores,
# or their exponentials, a second time. One factor turns the whole slice into weights:
#
# $$\text{weight} = e^{\,x - m_p} \cdot \frac{e^{\,m_p - m}}{s}$$

# %% [markdown]
# ### Exercise: four stages, one launch
#
# One cluster of `P` blocks takes each row. `P` is now an argument, because a cluster's size is fixed when the
# kernel is compiled. Join your two kernels, and read each score of `A` only once. *About 18 lines.*
#
# (A kernel returns all that it makes with `T.empty`, including the workspace. The check also counts reads of
# the workspace, so expect a little over 1 read per score.)


# %% exercise="cluster_kernel"
@tilelang.jit
def tl_cluster_softmax(A, P: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), in one launch that reads each score once. Needs P * BLOCK_M >= M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    MAXES = T.empty((N, P), T.float32)
    SUMS = T.empty((N, P), T.float32)
    with T.ClusterKernel(P, N, cluster_dims=P, threads=threads_for(BLOCK_M)) as (p, row):
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        m_p = T.alloc_fragment((1,), T.float32)
        s_p = T.alloc_fragment((1,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32, init=0.0)
        ### BEGIN SOLUTION
        for j in T.Parallel(BLOCK_M):
            column = p * BLOCK_M + j
            tile[j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
        T.reduce_max(tile, m_p, dim=0)
        shift = T.if_then_else(m_p[0] == -T.infinity(T.float32), 0.0, m_p[0])
        for j in T.Parallel(BLOCK_M):
            tile[j] = T.exp2((tile[j] - shift) * LOG2_E)
        T.reduce_sum(tile, s_p, dim=0)

        MAXES[row, p] = m_p[0]
        SUMS[row, p] = s_p[0]
        T.cluster_sync()

        for q in T.Serial(P):
            m = T.max(m, MAXES[row, q])
        for q in T.Serial(P):
            s += SUMS[row, q] * T.exp2((MAXES[row, q] - m) * LOG2_E)

        factor = T.exp2((m_p[0] - m) * LOG2_E) / s
        for j in T.Parallel(BLOCK_M):
            B[row, p * BLOCK_M + j] = tile[j] * factor
        ### END SOLUTION
    return B, MAXES, SUMS


# %% check="cluster_kernel"
check("cluster_kernel", tl_cluster_softmax)

# %% slide="subslide"
one_launch = load_answer("cluster_kernel")
record = simulate(one_launch, logits, 8, 8192)
moved = record.bytes_read + record.bytes_written
print(
    f"{record.blocks} blocks share the row; largest relative error {(record.result[0] / exact - 1).abs().max():.1e}"
)
print(f"they move {moved / (2 * logits.nbytes):.2f} times the bytes of a copy")

# %% [markdown]
# ## The benchmark
#
# Three kernels take rows of 128,256 fp32 scores. With a GPU, yours are compiled and timed in a minute or two.
# A card without clusters skips the third. With no GPU, you see a recording of the course's answers.
#
# | The course's kernel | Blocks for each row | Launches | Reads of each score |
# |---|---|---|---|
# | one block a row (lesson 07, tiles of 1×4096) | 1 | 1 | 2 |
# | two launches (slices of 4096) | 32 | 2 | 2 |
# | cluster (slices of 16,384) | 8 | 1 | 1 |
#
# **Predict:** which column of this table matters most for a single row? And for hundreds of rows?

# %% slide="subslide"
result = time_wide_rows(load_answer("robust_kernel"), first_launch, second_launch, one_launch)
draw_wide_row_times(result.times, result.label)

# %% slide="subslide"
for rows, times in result.times.items():
    ratios = (f"{method} {time / times['copy']:.2f}" for method, time in times.items() if method != "copy")
    print(f"N = {rows:3}, time ÷ copy's: {', '.join(ratios)}")

# %% [markdown]
# Look at the two extremes.
#
# - **With one row**, there are too few bytes to keep the memory busy. It matters most that several
#   multiprocessors share the row. Next comes the number of launches.
# - **With hundreds of rows**, every kernel has enough blocks, so bytes set the time. Compare each ratio with
#   the bytes that you counted: two reads and a write are 1.5 times a copy, and one read and a write are 1.
#
# A cluster has a limit too: the registers of its 8 blocks. Beyond that, part of a row must be read twice.

# %% [markdown]
# ## One softmax function
#
# No kernel is best for every shape, so a library keeps several. `softmax_lab.softmax` works like
# `torch.softmax`, on fp32, fp16 and bf16. It chooses among the three kernels that you now know: a row in one
# block's registers, a row across a cluster, and two launches. Very short rows of odd width do not suit lesson
# 09's vector loads. So a fourth kernel loads many such rows as if they were one. For a tensor on the CPU, the
# function runs its kernels in the simulator.

# %%
weights = softmax_lab.softmax(logits.cuda() if gpu() else logits, dim=-1).cpu()
print(f"largest relative error: {(weights / exact - 1).abs().max():.1e}")

# %% [markdown] slide="subslide"
# Its source is in `softmax_lab/kernels/`: the kernels in `row_kernels.py`, and the choice among them in
# `choosing.py`. To control every load, it is written for **one thread**, not for a block. Each thread
# reduces its own scores to a pair. The pairs are merged among threads, then among blocks. You know these
# pieces: `state` holds $(m, s)$ for a thread's row `j`, and `@T.macro` copies a function's lines into a kernel.

# %%
print_pieces("weight", "merge")

# %% [markdown] slide="subslide"
# Here is `softmax_lab.softmax` on twelve shapes, beside PyTorch, `torch.compile` (which generates kernels from
# PyTorch code), and Liger and QuACK (libraries of tuned kernels). This is a recording. With a GPU,
# `softmax-lab bench` in a terminal measures your own card.

# %%
draw_rivals(recorded_rivals())

# %% [markdown]
# ## The same ideas under other names
#
# **CUDA** is NVIDIA's C++. **Triton** is a Python language for kernels, like TileLang. **Ascend C** is the
# C++ for Huawei's Ascend chips, where an *AI Core* is like a multiprocessor.
#
# | Idea | TileLang | CUDA | Triton | Ascend C |
# |---|---|---|---|---|
# | Which block am I? | `T.Kernel(...) as p` | `blockIdx.x` | `tl.program_id(0)` | `GetBlockIdx()` |
# | A slice on the chip | a fragment | registers | the result of `tl.load` | a `LocalTensor` |
# | Reductions | `T.reduce_max`, `T.reduce_sum` | `cub::BlockReduce` | `tl.max`, `tl.sum` | `ReduceMax`, `ReduceSum` |
# | The workspace | a global tensor | a global pointer | a global pointer | `GetUserWorkspace` |
# | Atomic maximum | `T.atomic_max` | `atomicMax` (integers) | `tl.atomic_max` | `SetAtomicMax`, then `DataCopy` |
# | Atomic sum | `T.atomic_add` | `atomicAdd` | `tl.atomic_add` | `SetAtomicAdd`, then `DataCopy` |
# | A cluster | `T.ClusterKernel` | `__cluster_dims__` | `num_ctas` | not needed for `SyncAll` |
# | Barrier between blocks | `T.cluster_sync()` | `cluster.sync()` | left to the compiler | `SyncAll()` |

# %% [markdown] slide="subslide"
# The names are similar ideas, not exact translations. Which of them does this course run?
#
# | Language | In this course |
# |---|---|
# | TileLang | **Run**, on your GPU or in the simulator. |
# | CUDA | **Run on a GPU, but only as TileLang generates it**, with its own helpers for reductions and barriers. |
# | Triton | **Run** in lesson 11, where another language, NineToothed, generates it, but without atomics or clusters. |
# | Ascend C | **Never run.** Its column is there to help you read other people's code. |

# %% [markdown]
# ## Recap
#
# - A wide row is shared among blocks in **four stages**: reduce each slice, store its partial result, merge
#   with $s = \sum_p s_p\, e^{m_p - m}$, and normalise.
# - The merge needs a **barrier** before it. **Atomics** can compute a maximum, but not a sum whose terms
#   depend on the final maximum.
# - A second **launch** is a barrier on any card, but it costs a second read. A **cluster** waits inside the
#   kernel, and reads once.
#
# That completes the softmax. You began with a formula that overflowed. Now your kernel moves almost as few
# bytes as a copy. The rest of the course uses it. First comes another way to write it.
#
# **Next:** [11 · NineToothed](11_ninetoothed.ipynb).
