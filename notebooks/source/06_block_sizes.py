# %% [markdown]
# # 06 · Block sizes
#
# Apart from rounding, `BLOCK_N` and `BLOCK_M` do not change your kernel's answer. But they do change its
# time.
#
# **Which block sizes are fast compared with PyTorch, and why?**
#
# You will find a case where the kernel is slow, and explain it by counting. Then you will test the
# explanation on many block sizes. We write a tile as rows × columns, so 16×256 means `BLOCK_N = 16` and
# `BLOCK_M = 256`.

# %% setup=true
import math

import torch

from softmax_lab import check, hint, load_answer, simulate, solution
from softmax_lab.lessons.block_sizes import (
    bench,
    device_and_wall,
    latency_explorer,
    shape_name,
    sweep,
    tiling_explorer,
)

# %%
kernel = load_answer("two_pass_kernel")

# %% [markdown]
# **Measuring a time needs a GPU** (also called a **card**). With one, this lesson times your own kernel.
# Without one, it shows a recording of the **reference kernel**, the course's answer to lesson 05, on a real
# card. Later, a chart adds an **estimate** for your own kernel. Every table and chart says whether a time is
# measured, recorded or estimated. The text describes the recording, and your card may differ.

# %% [markdown]
# ## How to time a kernel
#
# A softmax takes microseconds: **µs**, millionths of a second. A simple timer around one call mostly measures
# other work, not the kernel. So our benchmark, `bench`, follows four rules.
#
# - **Check first.** A wrong kernel can be very fast, so only a correct one is timed.
# - **Warm up.** The first call compiles, which takes seconds. That time is reported separately. A few untimed
#   calls follow.
# - **Use the GPU's clock.** Python only *queues* a kernel, and does not wait for it to run. The time from the
#   kernel's start to its end, as the GPU sees it, is the **device time**.
# - **Clear the cache.** The GPU keeps recently used data in a small, fast **cache**, which speeds up a
#   repeated call. So we clear it before each of many calls, and take the median time.
#
# **Predict:** with 16×256 tiles, we time a 64×4096 matrix and a 4096×4096 one, which holds 64 times as many
# scores. How many times longer will the large one take?

# %% slide="subslide"
table = bench(kernel, block_n=16, block_m=256)
table

# %%
SMALL, LARGE = (64, 4096), (4096, 4096)
small_us, large_us = (table.timings.at(shape, 16, 256, threads=None).device_us for shape in (SMALL, LARGE))
print(f"64 times the scores took {large_us / small_us:.1f} times as long.")
torch_us = table.timings.rivals[SMALL].torch_us
print(f"On the small matrix the kernel took {small_us / torch_us:.1f} times as long as PyTorch.")

# %% [markdown]
# ## Where did the time go?
#
# Much more work took only a little more time. So the small job must have left most of the GPU idle.
#
# Recall how the work is divided. Each block takes `BLOCK_N` rows, and runs on one multiprocessor. Different
# blocks can run **at the same time**. But a block takes its tiles **one after another**. In this lesson, a
# **step** is one visit to one tile.

# %% [markdown]
# ### Exercise: count the blocks and their steps
#
# For an N×M matrix, return how many blocks the two-pass kernel starts, and how many steps each block takes
# from start to finish. The sizes need not divide evenly. This is plain Python, where `math.ceil` rounds up.
# *About 3 lines.*


# %% exercise="blocks_and_steps"
def blocks_and_steps(N, M, BLOCK_N, BLOCK_M):
    """(blocks started, tiles that one block visits in both passes)"""
    ### BEGIN SOLUTION
    blocks = math.ceil(N / BLOCK_N)
    tiles_per_pass = math.ceil(M / BLOCK_M)
    return blocks, 2 * tiles_per_pass
    ### END SOLUTION


# %% check="blocks_and_steps"
check("blocks_and_steps", blocks_and_steps)

# %% [markdown] slide="subslide"
# Now simulate your kernel on the small matrix. Compare its number of blocks with the size of the card.

# %%
scores = torch.randn(SMALL, generator=torch.Generator().manual_seed(0))
blocks = simulate(kernel, scores, 16, 256).blocks
card = table.timings.provenance
print(f"16×256 tiles start {blocks} blocks. The {card.card} has {card.multiprocessors} multiprocessors.")
print(f"So {max(0, 1 - blocks / card.multiprocessors):.0%} of them have nothing to do.")

# %% [markdown]
# The kernel is slow because few multiprocessors are working. Each of them runs many steps, one after another,
# and each step first waits for global memory. The large matrix has just as many steps in each block, but it
# has enough blocks to fill the GPU.

# %% [markdown]
# ## Explore the tiling
#
# Each square on the right is a multiprocessor. It is blue if it has a block. (With more blocks than squares,
# each multiprocessor takes several.) Which slider fills more squares? Which one reduces the steps? Then
# choose 16384×128, and increase `BLOCK_M`.

# %%
tiling_explorer()

# %% [markdown]
# ## Why not use the widest tile?
#
# A tile with fewer rows gives more blocks. More columns give fewer steps. But a tile has a fixed size, and
# any part outside the matrix is filled with **padding**. Padding is never read from memory. It still uses
# registers, and the threads still compute its maximum, exponential and sum.

# %% [markdown]
# ### Exercise: the share of the tiles that is padding
#
# What share of all the tiles' elements is padding? A 1×3 matrix in one 1×4 tile gives 0.25. Tiles can extend
# past both the right edge and the bottom edge. *About 3 lines.*


# %% exercise="padding_share"
def padding_share(N, M, BLOCK_N, BLOCK_M):
    """The share of the tiles' slots that lie outside the matrix, from 0 to 1."""
    ### BEGIN SOLUTION
    height = math.ceil(N / BLOCK_N) * BLOCK_N
    width = math.ceil(M / BLOCK_M) * BLOCK_M
    return 1 - (N * M) / (height * width)
    ### END SOLUTION


# %% check="padding_share"
check("padding_share", padding_share)

# %% [markdown]
# ## How fast could it possibly be?
#
# The sliders never changed one number in the picture: the bytes. Here is your kernel's own count.

# %%
scores = torch.zeros(SMALL)
for block_n, block_m in [(16, 256), (4, 1024), (1, 4096)]:
    record = simulate(kernel, scores, block_n, block_m)
    print(
        f"{block_n:>2}×{block_m:<4} tiles: read {record.bytes_read:,} bytes, wrote {record.bytes_written:,}"
    )

# %% [markdown]
# Block sizes decide *which block* moves each byte, not how many bytes the kernel asks for. Global memory
# delivers a limited number of bytes a second. This is the card's **bandwidth**, in terabytes a second: 1 TB/s
# is $10^{12}$ bytes a second. No kernel can finish before its bytes have moved.

# %% [markdown]
# ### Exercise: the least time that any softmax needs
#
# Imagine a perfect kernel, better than ours. It moves as few bytes as possible, and its arithmetic takes no
# time. How many **microseconds** does it need for an N×M matrix in fp32 (4 bytes a value)? *About 2 lines.*


# %% exercise="least_time"
def least_time(N, M, terabytes_per_second):
    """Microseconds to move the bytes that no fp32 softmax can avoid moving."""
    ### BEGIN SOLUTION
    bytes_moved = 2 * 4 * N * M  # each value is read once and written once
    return bytes_moved / (terabytes_per_second * 1e6)
    ### END SOLUTION


# %% check="least_time"
check("least_time", least_time)

# %% [markdown] slide="subslide"
# A plain copy of the matrix moves exactly those bytes. We call its time the **copy floor**: a lower bound for
# any softmax. The large copy gives us the card's real bandwidth. If it takes a third of the time that your
# formula gives for 1 TB/s, the card moves 3 TB/s. Does your formula then predict the smaller copies?

# %%
floor = load_answer("least_time")
rivals = table.timings.rivals
bandwidth = float(floor(*LARGE, 1.0)) / rivals[LARGE].copy_us
print(f"{table.timings.label}. The large copy moved {bandwidth:.2f} TB/s.")
for shape in (16384, 128), SMALL:
    predicted, measured = float(floor(*shape, bandwidth)), rivals[shape].copy_us
    print(f"copying {shape_name(shape):>9}: predicted {predicted:4.1f} µs, measured {measured:4.1f} µs")

# %% [markdown]
# Both take longer than predicted, by about the same amount. Starting a kernel and waiting for its first bytes
# takes a few microseconds, even for a tiny job. The measured copy includes that time, so it is the fairer
# baseline.

# %% [markdown]
# ## Try them all
#
# Counting tells us whether to raise or lower each size, but not how far. So we **sweep**: compile, check and
# time every combination, on four shapes. The last is the shape of our GPT-2 scores.
#
# **Predict:** which tile will be fastest at 64×4096, and which at 16384×128? Write both down. Are they the
# same?

# %%
timings = sweep(kernel)
timings

# %% [markdown]
# With a GPU this compiles a smaller set of combinations, which can take a few minutes on two cores. You can
# interrupt it and run it again: finished work is kept. To choose your own values, import `Grid` from
# `softmax_lab.timing.sweep`, and pass for instance
# `Grid(block_n=[1, 2], block_m=[1024, 4096], threads=[128, 512])` as a second argument.

# %% [markdown] slide="subslide"
# On the left is a map of every tile's time at one shape. On the right is the tile that you chose, at every
# shape. The `threads` slider sets the number of threads in a block, which was 128 until now. On how many of
# the four shapes can one tile size beat PyTorch?
#
# Without a GPU, the solid colours are the recording. The hollow bars and the numbers with ≈ are **your own
# kernel, estimated** for the same card. They appear one by one, nearest to the sliders first. You can run
# other cells while you wait.

# %%
latency_explorer(timings, kernel)

# %% [markdown] slide="subslide"
# An estimate is calculated from the code that TileLang generates for your kernel. Nothing runs on a card.
# The legend gives the typical error, and some estimates are wrong by much more. So a gap between your bar
# and the reference kernel's does not prove that one kernel is faster. Use the estimates to see how the time
# changes with the tile.
#
# Each estimate also names your kernel's **bottleneck**: the thing that limits its speed. If you see
# estimates, choose 64×4096 and move the sliders from 16×256 to 1×4096. Where does the bottleneck change?

# %% [markdown]
# ## The sweep's results
#
# Here is each shape's best tile. Its time is divided by three others: the 16×256 tile's, PyTorch's and a
# copy's. Below 1, the best tile is faster. No time from here on is an estimate.

# %%
print(f"{timings.label}\n{'shape':>10}  {'best':<26}{'µs':>7}{'÷ 16×256':>10}{'÷ PyTorch':>11}{'÷ copy':>8}")
shapes = [shape for shape in timings.shapes if timings.timed(shape)]  # where some tile ran correctly
for shape in shapes:
    best, rival = timings.best(shape), timings.rivals[shape]
    others = timings.at(shape, 16, 256).device_us or math.nan, rival.torch_us, rival.copy_us
    ratios = "{:10.2f}{:11.2f}{:8.2f}".format(*(best.device_us / other for other in others))
    print(f"{shape_name(shape):>10}  {best.trial!s:<26}{best.device_us:7.1f}{ratios}")

# %% [markdown]
# Each shape has a different bottleneck.
#
# - **64×4096** has too few blocks. Give each block few rows, and few steps.
# - **4096×4096** has enough blocks, so the bytes set the time. Two reads and a write should take 1.5 times as
#   long as a copy. A tile that is faster than that avoids the second read from global memory. Its block needs
#   the scores again so soon that they are still in the cache or in registers.
# - **16384×128** has short rows. A wide tile is nearly all padding, so match the row's width. Give each block
#   several rows to keep its threads busy.
# - **8×50257** has so few rows that no tile can make enough blocks, and PyTorch stays faster. It needs a new
#   idea: many blocks share one row.

# %% [markdown] slide="subslide"
# Is one shape's best tile also good for the other shapes? Try each, and see where it does worst.

# %%
for tuned in shapes:
    _, *settings = fastest = timings.best(tuned).trial
    times = {shape: timings.at(shape, *settings).device_us for shape in timings.shapes}
    slowdown, worst = max((us / timings.best(shape).device_us, shape) for shape, us in times.items() if us)
    print(f"{fastest}: best at {shape_name(tuned)}, but {slowdown:.1f}× the best at {shape_name(worst)}")

# %% [markdown]
# This is why libraries choose block sizes from the shape, by a rule or by a sweep like ours. Such a sweep is
# **autotuning**.
#
# Padding is not the only cost of a large tile. A tile is spread over its block's threads, and each thread has
# a limited number of registers. What does not fit **spills** to slow memory. Go back to the map, and look at
# the tiles that are both tall and wide. Do more threads help there?

# %% [markdown]
# ## The time that you wait
#
# So far every time came from the GPU's clock. **Wall time** is the real time from Python's call until the
# result is ready. It includes the work of the **host**, the CPU that runs Python. The host checks the
# arguments, allocates the result, starts the kernel, and waits for it to finish.

# %%
device_and_wall(timings, [timings.best(SMALL), timings.best(LARGE)])

# %% slide="subslide"
for shape in SMALL, LARGE:
    best = timings.best(shape)
    extra = best.wall_us - best.device_us
    print(f"{shape_name(shape):>9}: the host adds {extra:.0f} µs, or {extra / best.wall_us:.0%} of the wait")

# %% [markdown]
# The host's time varies from run to run, and no block size removes it. On the small matrix it is longer than
# the kernel itself. Our best tile matches PyTorch in device time, but is slower in wall time. To go faster
# there, start fewer kernels. When you see a GPU time, ask whether it is device time or wall time.

# %% [markdown]
# ## Recap
#
# - `BLOCK_N` sets how many **blocks** share the work, and `BLOCK_M` how many **steps** each takes. Large
#   tiles cost padding and registers, so the best tile depends on the shape.
# - Once the whole GPU is busy, **bytes** set the time, and a plain copy is the baseline.
# - Check, warm up, then time. Report compile time, **device time** and **wall time** separately.
#
# That completes the core of the course. You began with a formula that gave NaN. Now you have your own GPU
# kernel: checked, tuned and timed against PyTorch. To time a kernel in a file, run `softmax-lab bench FILE`
# in a terminal.
#
# **Next:** [07 · Breaking the kernel](07_breaking_the_kernel.ipynb). Your kernel passed its check. Is it
# right?
#
# **Or stay with speed:** [15 · Making it fast](15_making_it_fast.ipynb) can follow this lesson. There
# `profile` shows why a kernel is slow, and at which line. It needs no GPU.
