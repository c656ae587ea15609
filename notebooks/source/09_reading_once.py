# %% [markdown]
# # 09 · Reading once
#
# No softmax can move fewer bytes than a plain copy, which reads each value once and writes it once. Lesson 06
# called the copy's time the **copy floor**. A softmax must also find a maximum, take an exponential of every
# score, sum, and divide.
#
# **Can it do all that in the time of a copy?**
#
# You will predict the times of four softmaxes by counting bytes. Then you will write the fastest of them, and
# test the predictions.

# %% setup=true
import inspect
import math
import re

import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, cuda_source, hint, load_answer, show_cuda, simulate, solution
from softmax_lab.lessons.reading_once import (
    NO_CUDA,
    TOO_WIDE,
    WIDE,
    alignment_explorer,
    draw_bandwidths,
    draw_race,
    draw_row_in_registers,
    draw_trace,
    draw_trips,
    plain_function,
    race,
    race_explorer,
    reading_twice,
    row_settings,
    tl_three_pass,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## Five lines, five kernels
#
# Here is lesson 02's softmax, one operation per line. On a GPU, PyTorch runs each line as a separate kernel.
# Registers are lost when a kernel ends. So every line reads its inputs from global memory, and writes its
# result back there. Such code is called **unfused**.


# %%
def unfused_softmax(x):
    m = x.amax(dim=1, keepdim=True)
    shifted = x - m
    terms = shifted.exp()
    s = terms.sum(dim=1, keepdim=True)
    return terms / s


# %% [markdown]
# ### Exercise: count the bytes
#
# How many bytes do those five lines move in total for an N×M matrix? One value takes `itemsize` bytes: 4 in
# fp32, and 2 in fp16 or bf16. Each line reads each input tensor once, and writes its result once. Do not
# forget `m` and `s`, which hold one value per row. *About 3 lines.*


# %% exercise="unfused_bytes"
def unfused_bytes(N, M, itemsize):
    """Bytes read plus bytes written by unfused_softmax."""
    ### BEGIN SOLUTION
    reads = 5 * N * M + 2 * N  # x twice, shifted, terms twice; m and s
    writes = 3 * N * M + 2 * N  # shifted, terms, the result; m and s
    return (reads + writes) * itemsize
    ### END SOLUTION


# %% check="unfused_bytes"
check("unfused_bytes", unfused_bytes)

# %% [markdown]
# ## Less memory traffic
#
# Fusing the five lines into one kernel removes `shifted` and `terms`. That leaves lesson 03's three passes,
# given here as `tl_three_pass`. The online merge of $(m, s)$ needs only two passes. Each arrow below is one
# transfer of the whole matrix. The last version is our goal.

# %%
draw_trips()

# %% [markdown] slide="subslide"
# The simulator can count the bytes for us. Divide them by a copy's bytes to get a **prediction**. If only
# bytes matter, each softmax will take that many times the copy's time.

# %%
four_rows = torch.randn(4, 4096, generator=torch.Generator().manual_seed(0))
two_pass = reading_twice(load_answer("robust_kernel"))
copy_bytes = 2 * four_rows.nbytes


def times_a_copy(kernel, *settings):
    record = simulate(kernel, four_rows, *settings)
    return (record.bytes_read + record.bytes_written) / copy_bytes


predicted = {
    "unfused": float(load_answer("unfused_bytes")(*four_rows.shape, four_rows.itemsize)) / copy_bytes,
    "three-pass": times_a_copy(tl_three_pass, 1, 1024),
    "two-pass": times_a_copy(two_pass, 1, 1024),
}
print({name: round(ratio, 2) for name, ratio in predicted.items()})

# %% [markdown]
# ## Keep the row in registers
#
# Lesson 05 showed that no weight is known until the whole row has been seen. So how could one read be enough?
#
# We read twice only because each tile overwrote the one before. Make the tile **as wide as the row**, and
# nothing is overwritten. The block still makes several passes, but over its own registers, which costs almost
# no time. Here is the idea with four threads:

# %%
draw_row_in_registers()

# %% [markdown] slide="subslide"
# Is there room? A multiprocessor has 65,536 registers of 4 bytes each. A block can have up to 1,024 threads,
# so each gets 64 registers. Keep half for temporary values. The rule is then **about 32 scores per thread**.
# `row_settings` applies it, with 128 to 1,024 threads. It rounds the tile up to a power of two, which
# TileLang can always divide evenly.

# %%
for M in (1000, 4096, 20_000, 32_768, 65_536):
    BLOCK_M, THREADS = row_settings(M)
    print(
        f"M = {M:>6,}: a tile of {BLOCK_M:>6,} over {THREADS:>5,} threads is {BLOCK_M // THREADS} values each"
    )

# %% [markdown]
# The last width needs too many threads, and breaks the rule. Remember it.

# %% [markdown]
# ### Exercise: a row in registers
#
# Each block takes one row, and `BLOCK_M` is at least M, so a single tile of shape `(1, BLOCK_M)` holds it.
# There is no loop over tiles, and no merge. Keep the earlier rules: pad with $-\infty$, subtract before you
# scale, work in fp32, and round once. A shift of $-\infty$ needs no guard here, since a fully masked row
# *should* give NaN.
#
# The check counts your bytes, and allows no more than a copy's. For speed, multiply by $1/s$. Division is
# slow, and each thread then divides only once. *About 11 lines.*


# %% exercise="row_in_registers"
@tilelang.jit
def tl_row_softmax(A, BLOCK_M: int, THREADS: int, dtype: str):
    """B[row] = softmax(A[row]), reading each score once. BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(N, threads=THREADS) as row:
        ### BEGIN SOLUTION
        tile = T.alloc_fragment((1, BLOCK_M), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        for i, j in T.Parallel(1, BLOCK_M):
            tile[i, j] = T.if_then_else(j < M, T.cast(A[row, j], T.float32), -T.infinity(T.float32))
        T.reduce_max(tile, m, dim=1)
        for i, j in T.Parallel(1, BLOCK_M):
            tile[i, j] = T.exp2((tile[i, j] - m[i]) * LOG2_E)
        T.reduce_sum(tile, s, dim=1)
        for i, j in T.Parallel(1, BLOCK_M):
            B[row, j] = T.cast(tile[i, j] * (1 / s[i]), dtype)  # one slow division for the whole row
        ### END SOLUTION
    return B


# %% check="row_in_registers"
check("row_in_registers", tl_row_softmax)

# %% [markdown] slide="subslide"
# In lesson 05's trace, every score was read twice. Here is the trace of your new kernel.

# %%
in_registers = load_answer("row_in_registers")
predicted["row in registers"] = times_a_copy(in_registers, *row_settings(4096), "float32")
draw_trace(simulate(in_registers, four_rows[:, :14].clone(), 256, 128, "float32"))

# %% [markdown]
# ## The benchmark
#
# Our predictions ignore every exponential, every reduction and every division.
#
# **Predict:** how wrong will they be? And how fast is `torch.softmax`, which is one fused kernel?
#
# With a GPU, the next cell compiles, checks and times your kernels, which takes a minute or two. Without one,
# it loads a recording of the course's kernels. The three-pass and two-pass kernels use tiles of 1×1024.

# %% slide="subslide"
results = race(tl_three_pass, two_pass, in_registers)
draw_race(results, WIDE, predicted)

# %% [markdown] slide="subslide"
# How far is each measurement from its prediction?

# %%
for name, ratio in predicted.items():
    measured = results.over_copy(WIDE)[name]
    print(f"{name:>16}: predicted {ratio:.2f}, measured {measured:.2f} ({measured / ratio - 1:+.0%})")
speed_up = results.times[WIDE]["torch.softmax"] / results.times[WIDE]["row in registers"]
print(f"The row in registers is {speed_up:.2f} times as fast as torch.softmax.")

# %% [markdown]
# Counting alone puts the four in the right order, and is close for each. Fusing is not enough: in the
# recording, `torch.softmax` is between two passes and three.
#
# Why does the arithmetic matter so little? A multiprocessor holds many threads at once. While some wait for
# their bytes, others compute. So most of the arithmetic adds no time. Such a kernel is called
# **memory-bound**: to speed it up, move fewer bytes.

# %% [markdown]
# ## When the count is wrong
#
# **Predict:** with shorter rows, and more of them, the ratios of bytes stay the same. Is that true of the
# times? Try each width.

# %%
race_explorer(results, predicted, start=WIDE)

# %% [markdown] slide="subslide"
# On shorter rows, kernels that read again can be faster than predicted. Three passes can even beat two. We
# counted the reads that a kernel *asks* for. Two things can avoid a transfer.
#
# - **The cache.** Reads and writes go through lesson 06's cache, the **L2 cache**. It holds 50 MB on an H100,
#   the card of our recording. A second read is cheap if the row is still there. But up to two thousand blocks
#   run at once, several per multiprocessor, and their rows evict each other.
# - **The compiler.** When a row has only a few tiles, it may notice that the passes load the same scores, and
#   keep them in registers. That kernel reads once, like yours.

# %%
for shape in results.times:
    if shape.dtype == "float32":
        ratios, room = results.over_copy(shape), 50_000_000 // (4 * shape.columns)
        text = ", ".join(f"{name} {ratios[name]:.2f}×" for name in ("three-pass", "two-pass"))
        print(f"M = {shape.columns:>6,}: 50 MB holds {room:>5,} rows; {text}")

# %% [markdown] slide="subslide"
# In the recording, the ratios near 1 come from the compiler: it kept the row in registers. At 16,384 columns
# it kept all three reads, so the cache is the likely cause. There the three-pass kernel uses so many
# registers that only a few hundred blocks run at once. Their rows fit in the cache.
#
# These effects depend on the width, the card and the compiler's version. So time a kernel on inputs large
# enough to show its extra reads. If you want one read, write it that way.

# %% [markdown]
# ## How close to the limit?
#
# "Faster than PyTorch" does not say when to stop tuning. **Achieved bandwidth** does: the bytes that the job
# *needs*, divided by the time that the kernel took. Extra transfers add time but no needed bytes, so they
# lower it. When a kernel's bandwidth matches the copy's, there is little left to gain.

# %% [markdown]
# ### Exercise: from a time to a bandwidth
#
# A softmax of an N×M matrix took `microseconds`. Return its achieved bandwidth in TB/s, where 1 TB/s is
# $10^{12}$ bytes a second. *About 2 lines.*


# %% exercise="achieved_bandwidth"
def achieved_bandwidth(N, M, itemsize, microseconds):
    """The bytes that no softmax can avoid moving, per unit of time, in TB/s."""
    ### BEGIN SOLUTION
    needed = 2 * N * M * itemsize
    return needed / (microseconds * 1e-6) / 1e12
    ### END SOLUTION


# %% check="achieved_bandwidth"
check("achieved_bandwidth", achieved_bandwidth)

# %% slide="subslide"
bandwidth = load_answer("achieved_bandwidth")
speeds = {
    shape: {name: float(bandwidth(shape.rows, shape.columns, 4, time)) for name, time in times.items()}
    for shape, times in results.times.items()
    if shape.dtype == "float32"
}
draw_bandwidths(results, speeds)

# %% [markdown] slide="subslide"
# Look at the row in registers at the largest width, which broke the rule of 32. Its scores alone would fill
# every register of a multiprocessor. So some of them **spill**: the compiler stores them in memory. That adds
# transfers, although no line of the kernel shows them.

# %%
for shape in (WIDE, TOO_WIDE):
    share = speeds[shape]["row in registers"] / speeds[shape]["copy"]
    print(f"M = {shape.columns:,}: a row in registers reaches {share:.0%} of the copy's bandwidth")

# %% [markdown]
# ## Sixteen bytes at a time
#
# To keep memory this busy, a kernel must also *ask* for bytes quickly enough. Look at the CUDA that TileLang
# generated. It is the program of a single thread: `threadIdx.x` is that thread's number, and `blockIdx.x` is
# its block's. Find your tile (this thread's part of the row) and the line that reads `A`. Skip the rest.

# %%
show_cuda(in_registers, four_rows, *row_settings(4096), "float32")

# %% [markdown] slide="subslide"
# You asked for one score at a time, but `*(float4*)(A + ...)` fetches **four neighbouring scores** with one
# instruction. This is a **vector load**. It is why each thread in our picture got four columns at a time. The
# next thread takes the next four, so together they read one contiguous range. Such reads are called
# **coalesced**, and they are the fastest kind. (Is that line missing in yours? A `T.Serial` loop may load
# single scores. `T.copy` into shared memory may leave the loads to the card's copy engine.)
#
# A load can fetch 2, 4, 8 or 16 bytes, on one condition. Bytes in memory are numbered, and a byte's number is
# its **address**. A load must be **aligned**: it must start at an address that is a multiple of its own size.

# %% [markdown] slide="subslide"
# A matrix is stored row after row. Every block runs the same code, so one load size must suit every row.
# Remove one column, and watch where the second row starts. Which values of M allow 16-byte loads in bf16?

# %%
alignment_explorer()

# %% [markdown]
# ### Exercise: the widest load
#
# A matrix starts at address 0, and its rows hold M values of `itemsize` bytes. Return the size in bytes of
# the widest load that is aligned at the start of **every** row. *About 3 lines.*


# %% exercise="widest_load"
def widest_load(M, itemsize):
    """16, 8, 4 or 2."""
    ### BEGIN SOLUTION
    for size in (16, 8, 4, 2):
        if M * itemsize % size == 0:
            return size
    ### END SOLUTION


# %% check="widest_load"
check("widest_load", widest_load)

# %% [markdown]
# ## Check the CUDA
#
# Does TileLang agree with you? Here is how it reads `A` at four widths in bf16. It moves 16-bit values in
# groups of 4 bytes: a `uint4` is four groups, a `uint2` two, and a `uint1` one. Plain `A[...]` is one value.

# %%
widest = load_answer("widest_load")
A, *_ = inspect.signature(plain_function(in_registers)).parameters  # your kernel's name for the scores
for M in (8192, 8188, 8190, 8191):
    source = cuda_source(in_registers, torch.empty(4, M, dtype=torch.bfloat16), *row_settings(M), "bfloat16")
    if source == NO_CUDA:
        print(source)
        break
    load = re.search(rf"\*\(\w+\*\)\({A} \+|\b{A}\[", source)  # the first place that reads them
    found = f"{load[0]} ..." if load else "no load of these kinds"
    print(f"M = {M}: you expect {int(widest(M, 2)):2} bytes, and the CUDA has  {found}")

# %% [markdown] slide="subslide"
# **Predict:** M = 8191 moves slightly *fewer* bytes than 8192, in eight times as many loads. Is it slower?

# %%
print(results.label)
for shape, times in results.times.items():
    if shape.dtype == "bfloat16":
        ours, theirs = (times[name] / times["copy"] for name in ("row in registers", "torch.softmax"))
        size = int(widest(shape.columns, 2))
        print(f"M = {shape.columns}, {size:2}-byte loads: {ours:.2f}× a copy (PyTorch: {theirs:.2f}×)")

# %% [markdown]
# Bytes set a lower bound on time. A kernel reaches it only with few instructions per byte. Odd widths are not
# rare: GPT-2's rows have 50,257 scores. That is one reason why models often pad their **vocabulary**, the
# list of tokens that they know, to a round number.

# %% [markdown]
# ## Recap
#
# - A softmax is **memory-bound**: its memory traffic predicts its time, unless the **L2 cache** or the
#   compiler avoids some reads.
# - A **row held in registers** is read once and written once. Compare its **achieved bandwidth** with a
#   copy's.
# - It needs **aligned vector loads**, and a row that fits.
#
# A modern vocabulary has over 100,000 tokens, and such a row fits in no block. Several blocks must share it.
#
# **Next:** [10 · Wide rows](10_wide_rows.ipynb).
