# %% [markdown]
# # 06 · Block sizes
#
# Up to rounding, your kernel gives the same answer whatever `BLOCK_N` and `BLOCK_M` are. It does not take
# the same time.
#
# **Which block sizes are fast, against PyTorch, and why?**
#
# You will catch the kernel being slow, explain it with nothing more than counting, and then put the
# explanation to the test on many block sizes. We write a tile as rows × columns, so 16×256 means
# `BLOCK_N = 16` and `BLOCK_M = 256`.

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
# **Times need a GPU** (also called a **card**). If you have one, the times in this lesson are your own
# kernel's. If not, they are a recording of the course's answer to lesson 05 on a real card. Every table and
# chart of times says which. The text describes the recording, and your card may differ.

# %% [markdown]
# ## Timing without fooling yourself
#
# A softmax takes microseconds: **µs**, millionths of a second. At that scale a stopwatch around one call
# measures almost everything except the kernel. So our timer, `bench`, takes four precautions.
#
# - **Check first.** A wrong kernel can be very fast, so only a right one gets a time.
# - **Warm up.** The first call compiles, which takes seconds. That is reported apart, and a few untimed
#   calls follow.
# - **Use the GPU's clock.** Python only *queues* a kernel, and moves on before it has run. The time from
#   the kernel's start to its end, as the GPU sees it, is the **device time**.
# - **Start cold.** The GPU keeps recently used data in a small, fast **cache**, which flatters a repeated
#   call. So the cache is cleared before each of many calls, and we take their median.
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
# If much more work takes only a little more time, then the small job must have left most of the GPU idle.
#
# Recall how the work is shared out. Each block takes `BLOCK_N` rows, and runs on one multiprocessor.
# Different blocks can run **at the same time**. But within a block the tiles come **one after another**:
# in this lesson, a **step** is one visit to one tile.

# %% [markdown]
# ### Exercise: count the blocks and their steps
#
# For an N×M matrix, return how many blocks the two-pass kernel starts, and how many steps each block takes
# from start to finish. The sizes need not divide evenly. This is plain Python, where `math.ceil` rounds up.
# *About 3 lines.*


# %% exercise="blocks_and_steps"
def blocks_and_steps(N, M, BLOCK_N, BLOCK_M):
    """(blocks started, tiles that one block visits over both scans)"""
    ### BEGIN SOLUTION
    blocks = math.ceil(N / BLOCK_N)
    tiles_per_scan = math.ceil(M / BLOCK_M)
    return blocks, 2 * tiles_per_scan
    ### END SOLUTION


# %% check="blocks_and_steps"
check("blocks_and_steps", blocks_and_steps)

# %% [markdown] slide="subslide"
# Now ask the simulator what your kernel does with the small matrix, and set that beside the size of the card.

# %%
scores = torch.randn(SMALL, generator=torch.Generator().manual_seed(0))
blocks = simulate(kernel, scores, 16, 256).blocks
card = table.timings.provenance
print(f"16×256 tiles start {blocks} blocks. The {card.card} has {card.multiprocessors} multiprocessors.")
print(f"So {max(0, 1 - blocks / card.multiprocessors):.0%} of them have nothing to do.")

# %% [markdown]
# The kernel is not slow because it does too much. It is slow because almost nobody is working, and the few
# who are have a long queue of steps, each of which begins with a wait for global memory. The large matrix
# has the same queue in every block, but enough blocks to go round.

# %% [markdown]
# ## The tiling, live
#
# Each square on the right is a multiprocessor, blue if there is a block for it. (When there are more blocks
# than squares, each multiprocessor takes several.) Which slider fills more squares? Which one shortens the
# queue? Then choose 16384×128, and push `BLOCK_M` up.

# %%
tiling_explorer()

# %% [markdown]
# ## So why not the widest tile there is?
#
# Few rows in a tile make many blocks, and many columns make few steps. But a tile has a fixed size, and
# where it overhangs the matrix it is filled with **padding**. Padding is never read from memory, yet it
# takes up registers, and the threads still take its maximum, its exponential and its sum.

# %% [markdown]
# ### Exercise: the share of the tiles that is padding
#
# Of all the slots in all the tiles, what share holds no score? A 1×3 matrix in one 1×4 tile gives 0.25.
# Tiles can overhang both the right edge and the bottom. *About 3 lines.*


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
# One thing in the picture never moved with the sliders: the bytes. Here is your kernel's own count.

# %%
scores = torch.zeros(SMALL)
for block_n, block_m in [(16, 256), (4, 1024), (1, 4096)]:
    record = simulate(kernel, scores, block_n, block_m)
    print(
        f"{block_n:>2}×{block_m:<4} tiles: read {record.bytes_read:,} bytes, wrote {record.bytes_written:,}"
    )

# %% [markdown]
# Block sizes decide *who* moves the bytes, not how many the kernel asks for. And global memory delivers
# only so many bytes a second. That limit is the card's **bandwidth**, given in terabytes a second: 1 TB/s
# is $10^{12}$ bytes a second. However clever the arithmetic, no kernel finishes before its bytes have
# moved.

# %% [markdown]
# ### Exercise: the least time that any softmax needs
#
# Picture a perfect kernel, better than ours: it moves no byte that it could avoid, and its arithmetic is
# free. How many **microseconds** does it need for an N×M matrix in fp32, at 4 bytes a value?
# *About 2 lines.*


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
# A plain copy of the matrix moves exactly those bytes, so timing one tells us what the card really
# delivers. We call its time the **copy floor**. The large copy gives us the bandwidth: if it takes a third
# of the time that your formula allows at 1 TB/s, the card moves 3 TB/s. Does your formula then predict the
# smaller copies?

# %%
floor = load_answer("least_time")
rivals = table.timings.rivals
bandwidth = float(floor(*LARGE, 1.0)) / rivals[LARGE].copy_us
print(f"{table.timings.label}. The large copy moved {bandwidth:.2f} TB/s.")
for shape in (16384, 128), SMALL:
    predicted, measured = float(floor(*shape, bandwidth)), rivals[shape].copy_us
    print(f"copying {shape_name(shape):>9}: predicted {predicted:4.1f} µs, measured {measured:4.1f} µs")

# %% [markdown]
# Both take longer than predicted, and by about the same amount: starting a kernel and waiting for its first
# bytes takes a few microseconds, however little there is to do. The measured copy includes that, which
# makes it the fairer yardstick.

# %% [markdown]
# ## Try them all
#
# Counting tells us which way to turn each knob, but not how far. For that we **sweep**: compile, check and
# time every combination, on four shapes. The last shape is that of our GPT-2 scores.
#
# **Predict:** write down the tile that you expect to win at 64×4096, and the one at 16384×128. Are they the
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
# shape. The `threads` slider is the number of threads in a block, until now always 128. On how many of the
# four shapes can you beat PyTorch with a single tile?

# %%
latency_explorer(timings)

# %% [markdown]
# ## What the sweep says
#
# Here is each shape's winner, with its time divided by that of the 16×256 tiles we began with, of PyTorch,
# and of a copy. Below 1, the winner is the faster.

# %%
print(
    f"{timings.label}\n{'shape':>10}  {'winner':<26}{'µs':>7}{'÷ 16×256':>10}{'÷ PyTorch':>11}{'÷ copy':>8}"
)
shapes = [shape for shape in timings.shapes if timings.timed(shape)]  # where some tile ran correctly
for shape in shapes:
    best, rival = timings.best(shape), timings.rivals[shape]
    others = timings.at(shape, 16, 256).device_us or math.nan, rival.torch_us, rival.copy_us
    ratios = "{:10.2f}{:11.2f}{:8.2f}".format(*(best.device_us / other for other in others))
    print(f"{shape_name(shape):>10}  {best.trial!s:<26}{best.device_us:7.1f}{ratios}")

# %% [markdown]
# Each shape is held back by something different.
#
# - **64×4096** is short of blocks. Give each block few rows, and take them in few steps.
# - **4096×4096** has blocks to spare, so bytes are what count. Two reads and a write should cost one and a
#   half copies. A winner below that has dodged the second trip to global memory: its block comes back to
#   the scores so soon that they are still close by, in the cache or in registers.
# - **16384×128** has short rows. A wide tile is nearly all padding, so match the row's width, and give each
#   block several rows to keep its threads busy.
# - **8×50257** has so few rows that no tile can make enough blocks, and PyTorch stays ahead. It needs a new
#   idea: many blocks sharing one row.

# %% [markdown] slide="subslide"
# Does the choice carry over? Take each shape's winner to the other shapes, and see where it does worst.

# %%
for home in shapes:
    _, *settings = winner = timings.best(home).trial
    times = {shape: timings.at(shape, *settings).device_us for shape in timings.shapes}
    slowdown, away = max((us / timings.best(shape).device_us, shape) for shape, us in times.items() if us)
    print(f"{winner} win at {shape_name(home)}, but take {slowdown:.1f}× the best at {shape_name(away)}")

# %% [markdown]
# This is why libraries choose block sizes from the shape, by a rule or by a sweep like ours, which they
# call **autotuning**.
#
# Padding is not the only price of a large tile. A tile is spread over its block's threads, and each thread
# has only so many registers. What does not fit **spills** into slow memory. Go back to the map, and look at
# the corner where tiles are both tall and wide. Do more threads help there?

# %% [markdown]
# ## The time that you wait
#
# So far every time came from the GPU's clock. **Wall time** is what a clock on the wall would show, from
# Python's call until the result is ready. It adds the work of the **host**, the CPU that runs Python:
# checking the arguments, making room for the result, handing the kernel over, and hearing back.

# %%
device_and_wall(timings, [timings.best(SMALL), timings.best(LARGE)])

# %% slide="subslide"
for shape in SMALL, LARGE:
    best = timings.best(shape)
    extra = best.wall_us - best.device_us
    print(f"{shape_name(shape):>9}: the host adds {extra:.0f} µs, or {extra / best.wall_us:.0%} of the wait")

# %% [markdown]
# The host's part wavers from run to run, and no block size removes it. On the small matrix it outweighs the
# kernel itself: our winner matches PyTorch on the GPU's clock, and loses on the wall's. The way to go
# faster there is to start fewer kernels. Whenever someone quotes you a GPU time, ask which clock it came
# from.

# %% [markdown]
# ## Recap
#
# - `BLOCK_N` sets how many **blocks** share the work, and `BLOCK_M` how many **steps** each takes.
#   Oversized tiles pay in padding and registers, so the best tile depends on the shape.
# - Once the whole GPU is busy, **bytes** set the time, and a plain copy is the floor to measure against.
# - Check, warm up, then time, and keep compilation, **device time** and **wall time** apart.
#
# That completes the core of the course: from a formula that gave NaN to a GPU kernel of your own, checked,
# tuned and timed against PyTorch. To time a kernel that lives in a file, run `softmax-lab bench FILE` in a
# terminal.
#
# **Next:** [07 · Breaking the kernel](07_breaking_the_kernel.ipynb). Your kernel passed its check. Is it
# right?
