# %% [markdown]
# # 03 · The online merge
#
# A GPU keeps its data in a large, slow memory, and computes in a small, very fast one. A long row does not
# fit in the fast memory, so it is loaded one piece at a time. Each piece is a **tile**.
#
# For softmax, loading takes longer than arithmetic. So we count the **passes**. One pass reads the row once,
# from its first tile to its last.
#
# **This lesson's question:** if you can see only one tile at a time, how many passes does softmax need?
#
# We stay in plain torch. The algorithm here becomes your GPU kernel in lesson 05.

# %% setup=true
import math
import random

import torch

from softmax_lab import check, hint, load_answer, solution
from softmax_lab.lessons.online_merge import (
    gpt2_logits,
    loads_in_order,
    merge_stepper,
    merge_trees,
    record_loads,
    rescaling,
    tiled_row,
)

# %% [markdown]
# ## A row in tiles
#
# A tile is `BLOCK_M` columns wide. In torch, `x[:, 4:8]` means "every row, columns 4 to 7". As with a list, a
# slice stops at the end of the row, so the last tile may be narrower. We call such a row **ragged**.

# %%
small_row = torch.tensor([1.0, 2.0, 0.0, 1.5, 2.0, 3.0, 1.0, 2.5, 0.5, 1.0])
x = small_row.reshape(1, 10)  # a matrix of one row
BLOCK_M = 4

for start in range(0, x.shape[1], BLOCK_M):
    print(f"columns from {start}:", x[:, start : start + BLOCK_M])
tiled_row({"scores": x[0]}, BLOCK_M)

# %% [markdown]
# ### A first try
#
# One pass would be ideal: load each tile and take its softmax.
#
# **Predict:** what will the whole row add up to?

# %%
each_alone = torch.empty_like(x)  # the same shape as x, not yet filled
for start in range(0, x.shape[1], BLOCK_M):
    columns = slice(start, start + BLOCK_M)  # a name for start : start + BLOCK_M
    each_alone[:, columns] = torch.softmax(x[:, columns], dim=1)

tiled_row(
    {"scores": x[0], "each tile alone": each_alone[0], "right weights": torch.softmax(x, dim=1)[0]}, BLOCK_M
)

# %% [markdown]
# Each tile's weights add up to 1, and a low score in the last tile gets more weight than the row's maximum.
# No weight is final until we have seen *every* tile, and by then the early tiles are gone. So one pass is not
# enough for a row that does not fit in fast memory.

# %% [markdown]
# ## Three passes
#
# The stable softmax has three steps, and each needs the result of the one before. That suggests a pass for
# each:
#
# | Pass | For each tile | Afterwards we know |
# |---|---|---|
# | 1 | update the **running maximum** $m$, if this tile holds a higher score | $m = \max_k x_k$ |
# | 2 | add this tile's $e^{x_k - m}$ to the **running sum** $s$ | $s = \sum_k e^{x_k - m}$ |
# | 3 | write this tile's weights, $e^{x_j - m} / s$ | the answer |
#
# Between tiles we keep only $m$ and $s$: two numbers for each row, of any length. You will need to make a
# column of starting values, and to compare two tensors element by element. Python's own `max` cannot do that,
# and `amax` works on just one tensor.

# %%
print(torch.full((2, 1), -math.inf))  # a (2, 1) column, filled with minus infinity
print(torch.zeros(2, 1))
print(torch.maximum(torch.tensor([1.0, 5.0]), torch.tensor([3.0, 2.0])))  # the larger of each pair

# %% [markdown]
# ### Exercise: three passes
#
# Write the table as three loops over the tiles of an `(N, M)` tensor, and return the `(N, M)` weights. Handle
# all rows at once, so that $m$ and $s$ are `(N, 1)` columns. What should they be before the first tile? Store
# the weights in the same way as `each_alone`. *About ten lines.*
#
# The rule: use only one tile of `x` at a time, and do not call `torch.softmax`. The picture after the check
# shows which tiles you loaded.


# %% exercise="three_pass_softmax"
def three_pass_softmax(x, BLOCK_M):
    """Row-wise softmax, one tile at a time: a pass for m, a pass for s, and a pass to write."""
    N, M = x.shape
    tiles = [slice(start, start + BLOCK_M) for start in range(0, M, BLOCK_M)]  # read one as x[:, columns]
    ### BEGIN SOLUTION
    m = torch.full((N, 1), -math.inf)
    for columns in tiles:
        m = torch.maximum(m, x[:, columns].amax(dim=1, keepdim=True))

    s = torch.zeros(N, 1)
    for columns in tiles:
        s = s + torch.exp(x[:, columns] - m).sum(dim=1, keepdim=True)

    weights = torch.empty_like(x)
    for columns in tiles:
        weights[:, columns] = torch.exp(x[:, columns] - m) / s
    return weights
    ### END SOLUTION


# %% check="three_pass_softmax"
check("three_pass_softmax", three_pass_softmax)

# %% [markdown]
# ### See the loads
#
# `record_loads` runs a function and records each time that it reads a different part of the input. Here it
# runs yours on one of GPT-2's rows, in tiles of 8192 columns. Each bar is one load, and time runs downwards,
# so each diagonal is one pass. A full-width bar is a step that read the whole row at once, such as a copy of
# `x`.

# %%
three_passes = load_answer("three_pass_softmax")
gpt2 = gpt2_logits()
one_row = gpt2.logits[:1]

loads_in_order({"three passes": record_loads(three_passes, one_row, 8192)}, width=one_row.shape[1])

# %% [markdown]
# The last pass must stay: it needs the final $m$ and $s$. Can we combine the first two?

# %% [markdown]
# ## Two passes?
#
# The sum needs the maximum, which we do not know until the end. So let us try using the highest score *so
# far*.
#
# **Predict:** in our small row the maximum is 2 after the first tile, and rises to 3 in the second. Will
# $s$ come out too large, too small, or right?

# %%
m, s = -math.inf, 0.0
for tile in small_row.split(4):  # split cuts a row into tiles
    m = max(m, tile.max().item())  # item turns a tensor of one element into a Python number
    s = s + torch.exp(tile - m).sum().item()
    print(f"after {tile.tolist()!s:22} m = {m}   s = {s:.3f}")

print(f"the right sum is {torch.exp(small_row - small_row.max()).sum():.3f}")

# %% [markdown]
# Too large. The first tile's terms were shifted by a maximum of 2, and the later ones by 3. Terms with
# different shifts cannot simply be added. And the first tile is gone. Loading it again is exactly what we
# want to avoid.

# %% [markdown]
# ### The idea: rescale the old sum
#
# We do not need the old scores. When the maximum rises from $m$ to a new value $m'$, each old term should
# change like this:
#
# $$e^{x_k - m'} = e^{x_k - m} \cdot e^{m - m'}$$
#
# The factor $e^{m - m'}$ does not contain $x_k$. It is **the same for every term**, so one multiplication
# corrects their sum. This is called **rescaling**.

# %%
rescaling(small_row[:4], new_max=3.0)

# %% [markdown]
# ### Merging partial results
#
# So any part of a row reduces to a **partial result**, or *summary*: the pair $(m, s)$. Here $m$ is the
# part's maximum, and $s$ is its sum of $e^{x_k - m}$. The pair is a safe way to write the total,
# $e^m \cdot s$, which may be too large to store.
#
# To **merge** the pairs of two parts, $a$ and $b$:
#
# 1. Find the maximum of the two parts together.
# 2. Rescale each sum from its own maximum to that one.
# 3. Now they have the same shift, so add them.
#
# The new maximum is never below an old one, so each factor is at most 1 and cannot overflow.
#
# An empty part has the pair $(-\infty, 0)$. Any real score is above $-\infty$, and $e^{-\infty} = 0$, so
# merging with it should change nothing.

# %% [markdown]
# ### Exercise: merge two partial results
#
# `max_a` and `sum_a` summarise one part, and `max_b` and `sum_b` another. All four are tensors of the same
# shape, with an element for each row. Return the merged maximum and the merged sum, as a tuple. Either side
# may hold the larger maximum, and that can differ from row to row. One side may be the empty pair
# $(-\infty, 0)$, but never both. *Three lines.*


# %% exercise="merge_stats"
def merge_stats(max_a, sum_a, max_b, sum_b):
    """The (max, sum) of two parts together, given the (max, sum) of each."""
    ### BEGIN SOLUTION
    m = torch.maximum(max_a, max_b)
    s = sum_a * torch.exp(max_a - m) + sum_b * torch.exp(max_b - m)
    return m, s
    ### END SOLUTION


# %% check="merge_stats"
check("merge_stats", merge_stats)

# %% [markdown]
# ### Tile by tile
#
# Here your merge runs on a longer row. Before each step, look at the next tile and predict: will the old sum
# shrink, or stay? Then try the rising row and the falling one. Which gives the right sum even without
# rescaling?

# %%
merge = load_answer("merge_stats")
merge_stepper(merge)

# %% [markdown]
# ### Exercise: two passes
#
# An algorithm that keeps its answer up to date as the data arrives is called **online**. This one is the
# *online softmax* of [Milakov and Gimelshein (2018)](https://arxiv.org/abs/1805.02867). It is the main idea
# in FlashAttention, a fast kernel that many language models use.
#
# In the first pass, update $m$ and $s$ together. In the second, write the weights. Write the update yourself,
# without `merge_stats` or `torch.softmax`. Again, the picture after the check counts your passes.
# *About ten lines.*


# %% exercise="online_softmax"
def online_softmax(x, BLOCK_M):
    """Row-wise softmax, one tile at a time: a pass for m and s together, and a pass to write."""
    N, M = x.shape
    tiles = [slice(start, start + BLOCK_M) for start in range(0, M, BLOCK_M)]
    ### BEGIN SOLUTION
    m, s = torch.full((N, 1), -math.inf), torch.zeros(N, 1)
    for columns in tiles:
        tile = x[:, columns]
        new_m = torch.maximum(m, tile.amax(dim=1, keepdim=True))
        # The tile is shifted by new_m directly, so only the old sum needs rescaling.
        s = s * torch.exp(m - new_m) + torch.exp(tile - new_m).sum(dim=1, keepdim=True)
        m = new_m

    weights = torch.empty_like(x)
    for columns in tiles:
        weights[:, columns] = torch.exp(x[:, columns] - m) / s
    return weights
    ### END SOLUTION


# %% check="online_softmax"
check("online_softmax", online_softmax)

# %% [markdown]
# ### Measure it
#
# Are two passes less accurate?

# %%
two_passes = load_answer("online_softmax")
versions = {"three passes": three_passes, "online": two_passes}
logits = gpt2.logits
expected = torch.softmax(logits.double(), dim=1)

for name, softmax in versions.items():
    error = (softmax(logits, 8192) - expected).abs() / expected
    print(f"{name:13} largest relative error {error.max():.1e}")
loads = {name: record_loads(softmax, logits[:1], 8192) for name, softmax in versions.items()}
loads_in_order(loads, width=logits.shape[1])

# %% [markdown]
# No: both errors are only rounding. With three passes, each score needs three loads and one write of its
# weight. With two, it needs two loads and one write. The cost is a little arithmetic: one rescaling for each
# tile of a row.

# %% [markdown]
# ## Does the order matter?
#
# We merged from left to right. On a GPU, different threads take the tiles, and merge their partial results
# two at a time, in rounds. This is a **tree reduction**. Here is our small row again, cut into four tiles.
#
# **Predict:** will the two ways end at the same $(m, s)$?


# %%
def summary(tile):
    m = tile.amax(dim=0, keepdim=True)  # a merge needs an element for each row, and we have one row
    return m, torch.exp(tile - m).sum(dim=0, keepdim=True)


merge = load_answer("merge_stats")
merge_trees([summary(tile) for tile in small_row.split(3)], merge)

# %% [markdown]
# Yes. A pair represents the total $e^m \cdot s$, and a merge just adds two totals. A sum and a maximum do not
# depend on the order or grouping of their terms, so neither does the merge. The tree needs fewer rounds,
# because the merges in one round can run at the same time.

# %% [markdown]
# ### Shuffle a real row
#
# That is true in theory, but a computer rounds after every step. We cut one of GPT-2's rows into tiles and
# merge them in many random orders.

# %%
pairs = [summary(tile) for tile in logits[4].split(256)]
shuffler, maxima, sums = random.Random(0), set(), set()
for _ in range(50):
    shuffler.shuffle(pairs)
    m, s = pairs[0]
    for tile_max, tile_sum in pairs[1:]:
        m, s = merge(m, s, tile_max, tile_sum)
    maxima.add(m.item())
    sums.add(s.item())

print(f"{len(pairs)} tiles, 50 orders: m from {min(maxima):.7f} to {max(maxima):.7f}")
print(f"{'':21} s from {min(sums):.7f} to {max(sums):.7f}")

# %% [markdown]
# The maximum is identical, and the sum can differ only in its last digits. That is why two correct kernels
# can disagree very slightly, and why the checks allow for a little rounding.
#
# That is the main idea of the lesson, and a good place for a break. The rest changes it into the form that
# your kernel will use.

# %% [markdown]
# ## The pair as one number
#
# Lesson 02 introduced the logarithm of the total, $\mathrm{LSE} = m + \log s$. Like the pair, it is a safe
# way to write the total, and it is only one number. So we could keep a running LSE instead, starting from
# $\log 0 = -\infty$.
#
# To merge two LSEs, $L_a$ and $L_b$, turn them back into totals, add, and take the logarithm again:
#
# $$L = \log\left(e^{L_a} + e^{L_b}\right)$$
#
# **Predict:** what happens if we compute that just as it is written, for the two halves of a GPT-2 row?

# %%
first_half, second_half = logits[4].chunk(2)
left, right = torch.logsumexp(first_half, dim=0), torch.logsumexp(second_half, dim=0)  # torch's own LSE

print(f"halves {left:.2f} and {right:.2f};  whole row {torch.logsumexp(logits[4], dim=0):.2f}")
print("as written:", torch.log(torch.exp(left) + torch.exp(right)))

# %% [markdown]
# Both exponentials underflowed to 0, and $\log 0 = -\infty$. But this formula is itself a log-sum-exp, of a
# row with two scores. You already know how to fix that.

# %% [markdown]
# ### Exercise: merge two LSEs
#
# The arguments are tensors of the same shape, with an element for each row. Return the merged LSE without
# overflow or underflow, and without calling `torch.logaddexp` or `torch.logsumexp`. Either side may be far
# larger than the other. One may be $-\infty$, but never both. *Two lines.*


# %% exercise="merge_lse"
def merge_lse(lse_a, lse_b):
    """log(exp(lse_a) + exp(lse_b)), computed safely."""
    ### BEGIN SOLUTION
    larger = torch.maximum(lse_a, lse_b)
    return larger + torch.log(torch.exp(lse_a - larger) + torch.exp(lse_b - larger))
    ### END SOLUTION


# %% check="merge_lse"
check("merge_lse", merge_lse)

# %% [markdown]
# ### Pair or single number?
#
# On the real row, a running LSE agrees with the pair.

# %%
merge_logs = load_answer("merge_lse")

lse = torch.tensor([-math.inf])
for tile in gpt2.logits[4].split(256):
    lse = merge_logs(lse, torch.logsumexp(tile, dim=0, keepdim=True))

m, s = summary(gpt2.logits[4])
print(f"running LSE {lse.item():.3f}     m + log(s) {(m + torch.log(s)).item():.3f}")

# %% [markdown]
# One number is simpler to keep, and each weight is then just $e^{x_j - \mathrm{LSE}}$, so the kernel in
# lesson 05 will use it. It has one weakness. When $m$ is huge, fp32 has too few digits to hold $m$ and the
# small $\log s$ together:

# %%
huge = torch.tensor([1e8, 1e8])  # two equal scores, so each weight should be 0.5
print("from the LSE:", torch.exp(huge - torch.logsumexp(huge, dim=0)))

# %% [markdown]
# Adding $\log 2$ to a hundred million changed nothing, so each weight is $e^0 = 1$. GPT-2's scores are much
# closer to 0. If the input may be this large, keep the pair.

# %% [markdown]
# ## Base 2 on the GPU
#
# One last change. An NVIDIA GPU has an instruction for $2^x$, called `exp2`. Its inverse, $\log_2$, is called
# `log2`: $\log_2 8 = 3$, because $2^3 = 8$. There is no instruction for $e^x$, so it is computed with `exp2`.
# Kernels often do that step themselves.
#
# By the definition of $\log_2$, we have $e = 2^{\log_2 e}$. Raising both sides to the power $x$ gives
#
# $$e^x = 2^{x \cdot \log_2 e}$$

# %% setup=true
LOG2_E = math.log2(math.e)

# %% [markdown]
# **Predict:** if we swap `exp` for `exp2` and forget the constant, will the weights still add up to 1?

# %%
scores = torch.tensor([2.0, 1.0, -1.0])
ways = {
    "exp(x)": torch.exp(scores),
    "exp2(x * LOG2_E)": torch.exp2(scores * LOG2_E),
    "exp2(x)": torch.exp2(scores),
}

print(f"LOG2_E = {LOG2_E:.6f}")
for name, powers in ways.items():
    weights = powers / powers.sum()
    print(f"{name:17} {weights}  add up to {weights.sum():.4f}")

# %% [markdown]
# Yes, but they are wrong. Without the factor every gap is smaller, as with a higher temperature in lesson 01.
# A total of 1 proves very little.

# %% [markdown]
# ### Exercise: the second pass, in base 2
#
# It is safest to convert each score once, as it is loaded. Let $z_k = x_k \cdot \log_2 e$, so that
# $2^{z_k} = e^{x_k}$. In every formula of this lesson, replace $x$ by $z$, `exp` by `exp2` and `log` by
# `log2`. The first pass then ends with the base-2 logarithm of the row's total:
#
# $$\mathrm{lse2} = \log_2 \sum_k 2^{z_k}$$
#
# The scores `x` have shape `(N, M)` and are not yet converted. `lse2` has shape `(N, 1)`. Return the weights,
# using `torch.exp2` and `LOG2_E`, with no sum and no division. This will be the last line of your kernel.
# *One line.*


# %% exercise="weights_from_lse2"
def weights_from_lse2(x, lse2):
    """Softmax weights from raw scores and the base-2 logarithm of each row's total."""
    ### BEGIN SOLUTION
    return torch.exp2(x * LOG2_E - lse2)
    ### END SOLUTION


# %% check="weights_from_lse2"
check("weights_from_lse2", weights_from_lse2)

# %% [markdown]
# ## Recap
#
# - Any part of a row reduces to $(m, s)$. Pairs merge, in any order, by rescaling to the larger $m$.
# - So softmax needs two passes: one to merge, and one to write. The LSE is the pair as one number.
# - Kernels work in base 2: multiply each score by $\log_2 e$, then use `exp2` and `log2` throughout.
#
# You now have all the mathematics that the kernel needs. Next comes the GPU.
#
# **Next:** [04 · A first kernel](04_first_kernel.ipynb).
