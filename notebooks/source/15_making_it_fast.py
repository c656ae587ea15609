# %% [markdown]
# # 15 · Making it fast
#
# A check tells you that a kernel is right. Two right kernels can differ by one index, and one of them can take
# several times as long.
#
# **My kernel is right. Why is it slow?**
#
# You will meet four right but slow kernels. For each you will predict, read its **profile**, and mend it. You
# need only lessons 00 to 06, and no GPU. (On macOS, TileLang cannot generate the GPU code that a profile
# reads. There the profiles are skipped, and the kernels' checks cannot pass.)

# %% setup=true
import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, profile, solution
from softmax_lab.lessons.making_it_fast import (
    bank_explorer,
    draw_roof,
    draw_sectors,
    draw_transpose,
    draw_waiting,
    occupancy_explorer,
)

# %% [markdown]
# ## Threads work in warps
#
# A GPU runs a block's threads in groups of 32, called **warps**. Threads 0 to 31 are warp 0, threads 32 to 63
# are warp 1, and so on. A thread's place in its warp, from 0 to 31, is its **lane**.
#
# All the threads of a warp run the same instruction at the same time. So when a line reads `A`, memory gets
# one **request** from all 32 lanes. A lane asks for one element, or for up to 16 bytes of neighbouring ones.
#
# Until now `T.Parallel` chose which thread takes which element. To see why that choice matters, we will make
# it by hand. `T.get_thread_binding()` gives each thread its own number, as `T.Kernel` does for each block.

# %% [markdown] slide="subslide"
# This kernel doubles a matrix. Its grid has two dimensions, so a block has two numbers. They follow the order
# of `T.Kernel`'s arguments: `across` counts tiles of columns, and `down` tiles of rows.
# Each block takes a 32×32 tile, and each of its 128 threads takes 8 elements.


# %%
@tilelang.jit
def tl_slow_double(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        for k in T.Serial(8):
            i, j = lane, 4 * k + warp  # this thread's place in the tile
            row, column = down * 32 + i, across * 32 + j
            B[row, column] = 2 * A[row, column]
    return B


# %% [markdown]
# ## A first profile
#
# `profile(kernel, arguments...)` reports what a kernel asks of the card. It needs only the shapes, so we give
# it a **meta tensor**, which has a shape but no values. The report has two kinds of number.
#
# - **Counts**, such as requests, come from the kernel's code. They need no GPU.
# - **The time** is *measured* if you have a GPU. Without one it is *estimated* for an H100. The report always
#   says which.
#
# It also names the **bottleneck**: what holds the kernel back the most. For now, read only the report's
# first line, with the time. The lesson explains the rest, piece by piece.
#
# **Predict:** this kernel reads and writes each element once, as a copy does, and it has thousands of blocks.
# Will it take the time of a copy?

# %% slide="subslide"
SQUARE = torch.empty(4096, 4096, device="meta")
slow_double = profile(tl_slow_double, SQUARE)
slow_double

# %% [markdown]
# ## Memory comes in sectors
#
# A matrix is stored row after row. Global memory never delivers a single value. It delivers **sectors** of 32
# bytes, each of which holds 8 neighbouring fp32 values. A request gets every sector that any lane touches.

# %%
draw_sectors()

# %% [markdown]
# A request like the left one is **coalesced**: its lanes share sectors, and no byte is wasted. Our kernel's
# requests are like the right one. A cache may keep the unused bytes for the next warp, but every request
# still has to handle all of its sectors.

# %% [markdown]
# ### Exercise: count the sectors
#
# Lane 0 reads element 0, and each next lane reads `stride` elements further on. That distance is called the
# **stride**. An element takes `itemsize` bytes, and the first sector holds bytes 0 to 31. How many different
# sectors does the warp touch? This is plain Python. *1 or 2 lines.*


# %% exercise="sectors_touched"
def sectors_touched(stride, itemsize):
    """The number of 32-byte sectors in one warp's request."""
    ### BEGIN SOLUTION
    return len({lane * stride * itemsize // 32 for lane in range(32)})
    ### END SOLUTION


# %% check="sectors_touched"
check("sectors_touched", sectors_touched)

# %% [markdown] slide="subslide"
# Going down a column of our matrix is a stride of one whole row. Does your count agree with the profile's?

# %%
count_sectors = load_answer("sectors_touched")
for step in (1, 2, 4, 8, SQUARE.shape[1]):
    print(f"stride {step:>4}: {int(count_sectors(step, 4)):>2} sectors a request")

# %% [markdown]
# ### Exercise: coalesce the kernel
#
# Copy the GPU's part of `tl_slow_double`, and mend it. *7 lines, of which you change one.*
#
# The check first tests the values, on small matrices. Then it reads the counts at 4096×4096. A request passes
# if it uses at least three quarters of the bytes in its sectors. No check in this lesson judges a time.
#
# Two more rules hold for every kernel here. A block must take at least 256 elements, because starting it takes
# time too. And the grid must have at least 2,048 working warps, or most of the card stands idle.


# %% exercise="coalesced_kernel"
@tilelang.jit
def tl_fast_double(A):
    """B = 2 * A, with coalesced reads and writes."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        for k in T.Serial(8):
            i, j = 4 * k + warp, lane  # neighbouring lanes take neighbouring columns
            row, column = down * 32 + i, across * 32 + j
            B[row, column] = 2 * A[row, column]
    ### END SOLUTION
    return B


# %% check="coalesced_kernel"
check("coalesced_kernel", tl_fast_double)

# %% [markdown] slide="subslide"
# `beside` shows two profiles together. Compare the rows *global loads* and *global stores*, and then the time.

# %%
slow_double.beside(profile(load_answer("coalesced_kernel"), SQUARE))

# %% [markdown]
# ## When rows must become columns
#
# `T.Parallel` normally gives neighbouring columns to neighbouring threads. That is why your earlier kernels
# were coalesced. But a **transpose**, `B[column, row] = A[row, column]`, has no good choice. If a warp reads
# along a row of `A`, it writes down a column of `B`.
#
# The way out is **shared memory**: a small, fast memory inside each multiprocessor. In a fragment, each
# element belongs to one thread. In shared memory, any thread of the block can use any element.

# %%
draw_transpose()

# %% [markdown] slide="subslide"
# `T.alloc_shared` makes the tile. A warp reads what other warps wrote, so it must wait for them.
# `T.sync_threads()` is a **barrier**: no thread goes on until the whole block has arrived. (If you leave it
# out, TileLang adds one itself between statements that use shared memory.)


# %%
@tilelang.jit
def tl_slow_transpose(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        tile = T.alloc_shared((32, 32), T.float32)
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        for k in T.Serial(8):
            i = 4 * k + warp
            tile[i, lane] = A[down * 32 + i, across * 32 + lane]
        T.sync_threads()
        for k in T.Serial(8):
            j = 4 * k + warp
            B[across * 32 + j, down * 32 + lane] = tile[lane, j]
    return B


# %% [markdown]
# **Predict:** how many sectors does each request touch now? One access still goes down a column. Which one?
#
# In the profile, read the first line, and the rows *global loads* and *global stores*. Banks come next.

# %% slide="subslide"
slow_transpose = profile(tl_slow_transpose, SQUARE)
slow_transpose

# %% [markdown]
# ## Shared memory has banks
#
# Global memory is now used perfectly, and the trouble has moved. Shared memory is made of 32 **banks**. Its
# 4-byte **words** are dealt out to the banks: word 0 to bank 0, word 31 to bank 31, and word 32 to bank 0 again.
#
# Each bank delivers one word at a time, and one delivery by all the banks is a **pass**. (This is a new meaning:
# not a walk along a row, as in lesson 05.) If lanes need different words of the same bank, they must queue.
# Each extra pass is a **bank conflict**.
#
# Our warp reads a column of the tile. **Predict:** how many passes would it take if a row were 48 words long?
# Then try it. Which lengths are the best?

# %% slide="subslide"
bank_explorer()

# %% [markdown]
# ### Exercise: count the passes
#
# A tile in shared memory has rows of `row_length` words, and starts at word 0. A warp reads column 0: lane 0
# from row 0, lane 1 from row 1, and so on. How many passes does that request take? *About 2 lines.*


# %% exercise="bank_passes"
def bank_passes(row_length):
    """The passes over shared memory that a warp needs to read one column."""
    ### BEGIN SOLUTION
    banks = [lane * row_length % 32 for lane in range(32)]
    return max(banks.count(bank) for bank in banks)
    ### END SOLUTION


# %% check="bank_passes"
check("bank_passes", bank_passes)

# %% [markdown]
# ### Exercise: a transpose without conflicts
#
# Copy the GPU's part of `tl_slow_transpose`, and mend it. At 4096×4096 it must have no bank conflicts, and stay
# coalesced. You may use a little more shared memory. *11 lines, of which you change one.*


# %% exercise="transpose_kernel"
@tilelang.jit
def tl_transpose(A):
    """B[column, row] = A[row, column], coalesced and without bank conflicts."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((M, N), T.float32)
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        tile = T.alloc_shared((32, 33), T.float32)  # the unused column starts each row one bank later
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        for k in T.Serial(8):
            i = 4 * k + warp
            tile[i, lane] = A[down * 32 + i, across * 32 + lane]
        T.sync_threads()
        for k in T.Serial(8):
            j = 4 * k + warp
            B[across * 32 + j, down * 32 + lane] = tile[lane, j]
    ### END SOLUTION
    return B


# %% check="transpose_kernel"
check("transpose_kernel", tl_transpose)

# %% slide="subslide"
slow_transpose.beside(profile(load_answer("transpose_kernel"), SQUARE))

# %% [markdown] slide="subslide"
# The conflicts are gone on any card. They cost the most on a card with fast global memory, because there the
# kernel has little else to wait for.
#
# There are two usual cures. One is to **pad** each row of the tile with an unused word. (Unlike the padding
# past the end of a row of scores, it is never read.) The other is a **swizzle**, which needs no extra memory. It
# stores each row in a different order, such as element `(i, j)` at `tile[i, (i + j) % 32]`.
#
# If you fill a padded tile with `T.Parallel`, a load may use only 25% of its sectors' bytes, and the check still
# accepts it. Each lane then takes 4 neighbours in 4 loads, so the cache has the bytes for the last three.

# %% [markdown]
# ## A softmax that reads once
#
# Your kernel of lesson 05 read every score twice. With shared memory, a block can keep its whole row, and read it
# only once. In this kernel a block is one warp, which walks along the row in steps of `width` scores. Each
# thread keeps its own running result in `partial`, and a reduction combines those at the end.


# %% slide="subslide"
@tilelang.jit
def tl_slow_wide_softmax(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    width = 32
    steps = T.ceildiv(M, width)
    with T.Kernel(N, threads=32) as row:
        kept = T.alloc_shared((steps, width), T.float32)  # the whole row
        partial = T.alloc_fragment((width,), T.float32)
        m, s = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        T.fill(partial, -T.infinity(T.float32))
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                kept[k, j] = T.if_then_else(k * width + j < M, A[row, k * width + j], -T.infinity(T.float32))
                partial[j] = T.max(partial[j], kept[k, j])
        T.reduce_max(partial, m, dim=0)
        T.fill(partial, 0)
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                partial[j] += T.exp(kept[k, j] - m[0])
        T.reduce_sum(partial, s, dim=0)
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                B[row, k * width + j] = T.exp(kept[k, j] - m[0]) / s[0]
    return B


# %% [markdown] slide="subslide"
# It is coalesced, it has no conflicts, and it moves only a copy's bytes. We give it 2,048 rows of 15,360
# scores, so there are many more blocks than multiprocessors.
#
# **Predict:** an H100's multiprocessor has 228 KiB of shared memory, where 1 KiB is 1,024 bytes. How many of
# these blocks can it hold at once? How many warps is that?
#
# In the profile, read the text at the top. Skip the pictures: the left one only shows that the sectors are fine.

# %% slide="subslide"
WIDE = torch.empty(2048, 15360, device="meta")
slow_wide = profile(tl_slow_wide_softmax, WIDE)
slow_wide

# %% [markdown]
# ## Occupancy: other warps fill the wait
#
# A load from global memory takes as long as hundreds of instructions. This wait is its **latency**. A
# multiprocessor does not shorten the wait. It runs another warp in the meantime, if it has one.

# %%
draw_waiting()

# %% [markdown] slide="subslide"
# An H100's multiprocessor has room for 64 warps. The share of that room in use is the **occupancy**. Blocks
# come whole, and the multiprocessor takes them until something runs out: room for warps, shared memory or
# registers. It also never takes more than 32 blocks.
#
# Our block has 32 threads, and its row takes 60 KiB. Find two different ways from there to 50%.

# %%
occupancy_explorer()

# %% [markdown]
# ### Exercise: fill the multiprocessor
#
# Copy `tl_slow_wide_softmax` from `width` on, and mend it. At 2048×15360, its threads and shared memory must
# allow an occupancy of at least 50%. Each score must still be read once.
#
# Give every thread a score of its own in each step: a warp that idles, or repeats another's work, does not help.
# And in TileLang, a reduction needs a number of threads that is a power of two. *20 lines, of which you change two.*


# %% exercise="occupancy_kernel"
@tilelang.jit
def tl_wide_softmax(A):
    """B[row] = softmax(A[row]), for rows of up to 15,360 scores."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    ### BEGIN SOLUTION
    width = 512  # 16 warps share the row, and each step has a score for every thread
    steps = T.ceildiv(M, width)
    with T.Kernel(N, threads=width) as row:
        kept = T.alloc_shared((steps, width), T.float32)
        partial = T.alloc_fragment((width,), T.float32)
        m, s = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        T.fill(partial, -T.infinity(T.float32))
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                kept[k, j] = T.if_then_else(k * width + j < M, A[row, k * width + j], -T.infinity(T.float32))
                partial[j] = T.max(partial[j], kept[k, j])
        T.reduce_max(partial, m, dim=0)
        T.fill(partial, 0)
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                partial[j] += T.exp(kept[k, j] - m[0])
        T.reduce_sum(partial, s, dim=0)
        for k in T.Serial(steps):
            for j in T.Parallel(width):
                B[row, k * width + j] = T.exp(kept[k, j] - m[0]) / s[0]
    ### END SOLUTION
    return B


# %% check="occupancy_kernel"
check("occupancy_kernel", tl_wide_softmax)

# %% slide="subslide"
slow_wide.beside(profile(load_answer("occupancy_kernel"), WIDE))

# %% [markdown] slide="subslide"
# Those were the two ways to 50%: more threads for the same row, as here, or so little shared memory that 32
# blocks of one warp fit. The second leaves no room for the row.
#
# The check and the sliders leave out registers, which the compiler chooses. The profile counts them too, so its
# occupancy can be lower.
#
# You do not need 100%. Once there are enough warps to keep memory busy, more of them gain nothing.

# %% [markdown]
# ## The roofline
#
# When should you stop? A card has two limits: the bytes that it can move in a second, and the operations, such
# as additions, that it can do in a second. Which one a kernel meets depends on its **arithmetic intensity**:
# the operations that it does for each byte that it must move.
#
# The **roofline** shows both limits, as a roof with a slope and a flat part. No kernel can be above it. Here is
# a sketch. Every profile has the real chart, whose title names a card. If your GPU is a different card, go by
# the time of a copy instead.

# %%
draw_roof()

# %% [markdown] slide="subslide"
# Under the slope a kernel is **memory-bound**, and under the flat part it is **compute-bound**. Each of your
# three cures aimed *up*: the same work in less time.
#
# Here is one more softmax, for short rows. Divide the top and the bottom of the formula by $e^{x_j}$:
#
# $$\text{weight}_j = \frac{e^{x_j}}{\sum_k e^{x_k}} = \frac{1}{\sum_k e^{x_k - x_j}}$$
#
# Now it needs no maximum and no reduction. If a term overflows, the weight becomes $1/\infty = 0$, which is
# right. A block takes 8 rows, and `BLOCK_M` is at least M, so one tile holds them.


# %% slide="subslide"
@tilelang.jit
def tl_slow_short_softmax(A, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 8), threads=128) as block:
        tile = T.alloc_shared((8, BLOCK_M), T.float32)
        total = T.alloc_fragment((8, BLOCK_M), T.float32)
        for i, j in T.Parallel(8, BLOCK_M):
            tile[i, j] = A[block * 8 + i, j]
        T.fill(total, 0)
        for k in T.Serial(M):
            for i, j in T.Parallel(8, BLOCK_M):
                total[i, j] += T.exp(tile[i, k] - tile[i, j])
        for i, j in T.Parallel(8, BLOCK_M):
            B[block * 8 + i, j] = 1 / total[i, j]
    return B


# %% [markdown]
# **Predict:** a score costs 8 bytes, 4 in and 4 out. Count a subtraction, an exponential and an addition as one
# operation each. With rows of 128, how many operations is that per byte?
#
# This time, look at the right-hand picture. The left one only shows that the sectors are fine.

# %% slide="subslide"
SHORT = torch.empty(131072, 128, device="meta")
slow_short = profile(tl_slow_short_softmax, SHORT, 128)
slow_short

# %% [markdown] slide="subslide"
# Sectors, banks and occupancy are all fine, and the kernel is under the flat part of the roof. (It stays well
# below it, because one exponential takes several instructions.) A request has 16 sectors here because each lane
# loads 16 bytes at once, and all of them are used.
#
# This kernel must move *left*: it must do less arithmetic. The only cure is a better algorithm.

# %% [markdown]
# ### Exercise: a softmax at the roof
#
# Write a softmax for short rows that comes close to the roof's slope. `BLOCK_M` is at least M, and you choose
# everything else. At 131072×128, the check asks for:
#
# - at most 5 operations per byte, and each score read once;
# - coalesced requests, and an occupancy of at least 50%;
# - at least 512 scores for each block, and at least 4,096 working warps in the grid.
#
# *About 12 lines.*


# %% exercise="roofline_kernel"
@tilelang.jit
def tl_short_softmax(A, BLOCK_M: int):
    """B[row] = softmax(A[row]). BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    ### BEGIN SOLUTION
    rows = 8
    with T.Kernel(T.ceildiv(N, rows), threads=128) as block:
        tile = T.alloc_fragment((rows, BLOCK_M), T.float32)
        m, s = T.alloc_fragment((rows,), T.float32), T.alloc_fragment((rows,), T.float32)
        for i, j in T.Parallel(rows, BLOCK_M):
            tile[i, j] = T.if_then_else(j < M, A[block * rows + i, j], -T.infinity(T.float32))
        T.reduce_max(tile, m, dim=1)
        for i, j in T.Parallel(rows, BLOCK_M):
            tile[i, j] = T.exp(tile[i, j] - m[i])  # one exponential for each score
        T.reduce_sum(tile, s, dim=1)
        for i, j in T.Parallel(rows, BLOCK_M):
            B[block * rows + i, j] = tile[i, j] / s[i]
    ### END SOLUTION
    return B


# %% check="roofline_kernel"
check("roofline_kernel", tl_short_softmax)

# %% [markdown] slide="subslide"
# **Predict:** will your kernel do more operations a second than the slow one, or fewer?

# %%
slow_short.beside(profile(load_answer("roofline_kernel"), SHORT, 128))

# %% [markdown] slide="subslide"
# The fast kernel can be *lower* on the chart, because it no longer does needless work. What you want is a short
# time, not many operations a second. Compare your time with the copy's. When they are close, you can stop:
# only moving fewer bytes would help.

# %% [markdown] slide="subslide"
# Use the same method on any kernel: check it, profile it, change one thing, and compare.
#
# | The profile says | Look at | Try |
# |---|---|---|
# | `uncoalesced` | the unused bytes in the sectors | neighbouring columns for neighbouring lanes |
# | `bank_conflicts` | the length of a row in shared memory | padding, or a swizzle |
# | `low_occupancy` | what limits the occupancy | more threads, or less memory for each block |
# | `compute` | operations per byte | computing a value once, and keeping it |
# | `repeated_reads` | how often a row is read | keeping the row in a fragment or in shared memory |
# | `too_few_blocks`, `register_spills` | the tile: a block has too much to do | smaller blocks, as in lesson 06 |
# | `tiny_blocks` | the tile: a block has too little to do | more elements for each block |
# | `launch` | the input: starting the kernel takes most of the time | more work in one kernel |
# | `memory_bandwidth` | the bytes | 2-byte numbers such as fp16, or fusing with the next kernel |

# %% [markdown]
# ## Recap
#
# - Memory serves a whole **warp** at once. Its lanes should share **sectors** in global memory, and use
#   different **banks** in shared memory.
# - Other warps fill the waits for memory, so a multiprocessor needs enough of them: that is **occupancy**.
# - The **roofline** says whether bytes or arithmetic set the limit, and when to stop.
#
# To profile a kernel in a file, run `softmax-lab profile FILE` in a terminal.
#
# **Next:** if you came from lesson 06, go on to [07 · Breaking the kernel](07_breaking_the_kernel.ipynb). Your
# kernels are fast. Are they right on every input? Otherwise, [16 · Thread by thread](16_thread_by_thread.ipynb)
# shows what `T.reduce_max` does with those warps and barriers.
