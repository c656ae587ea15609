# %% [markdown]
# # 07 · Breaking the kernel
#
# A softmax kernel passes every test it is given. Someone puts it in a language model, and the model writes
# nonsense. Nothing has crashed, and there is no error message.
#
# **How can a kernel pass all its tests and still be wrong? And how do you find the wrong line?**
#
# This lesson is about debugging. You will trace a kernel line by line, and write one that does not have its
# bugs. Then your own tests will find bugs in seven more.

# %% setup=true
import math

import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, run, show_cuda, solution, stages, step_through
from softmax_lab.lessons.breaking_the_kernel import (
    FAULTY_KERNELS,
    course_answer,
    draw_masked_result,
    draw_offset_errors,
    draw_test_matrix,
    find_failures,
    gpt2_attention,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## A shorter kernel
#
# Here is a shorter way to keep the running LSE. It comes from a course called gollamago. Let $t$ be the
# tile's maximum, and shift by that:
#
# $$\text{lse}_\text{new} = t + \log_2\big(2^{\,\text{lse} - t} + \text{tile sum}\big)
# \qquad\qquad \text{tile sum} = \sum_{j \in \text{tile}} 2^{\,z_j - t}$$
#
# The algebra is exact. It takes one step fewer than lesson 05, which shifted by the larger of $t$ and the old
# LSE. In the code, `s` holds just one tile's sum.


# %% slide="subslide"
@tilelang.jit
def tl_taught(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        t = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(lse, -T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column] * LOG2_E, -T.infinity(T.float32))
            T.reduce_max(tile, t, dim=1)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2(tile[i, j] - t[i])
            T.reduce_sum(tile, s, dim=1)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] + T.log2(T.exp2(lse[i] - t[i]) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = T.exp2(A[row, column] * LOG2_E - lse[i])
    return B


# %% [markdown] slide="subslide"
# It passes the same check as your own kernel in lesson 05, with huge scores, tiny scores and ragged edges.
# (`remember=False` leaves your saved answer unchanged.)

# %%
check("two_pass_kernel", tl_taught, remember=False)

# %% [markdown]
# ## A masked input
#
# A language model runs most of its softmaxes inside **attention**. There each token of a text chooses which
# other tokens to look at. Every token has a **query** and a **key**, each a list of numbers. Row $i$, column
# $j$ of the scores says how well token $i$'s query matches token $j$'s key. Multiply the two lists pair by
# pair, and add. `@` does this for all tokens.
#
# A model that predicts the next token must not see it. So a **causal mask** sets every score with $j > i$ to
# $-\infty$. Their weight is $e^{-\infty} = 0$. Here is one of GPT-2's attention units, or **heads**, reading
# a short story.

# %%
head = gpt2_attention()
unmasked = head.q @ head.k.T / math.sqrt(head.q.shape[1])  # GPT-2 divides, to keep scores small
position = torch.arange(len(unmasked))
future = position[None, :] > position[:, None]
causal_scores = unmasked.masked_fill(future, -math.inf)  # -inf wherever `future` is True
print(f"{len(causal_scores)} tokens: {''.join(head.tokens[:13])} ...")

# %% [markdown] slide="subslide"
# **Predict:** the kernel pads with $-\infty$ itself, and that does no harm. Will a mask be any different?

# %%
weights = run(tl_taught, causal_scores, 16, 256)
draw_masked_result(causal_scores, weights, block_m=256)

# %% [markdown]
# ## Which rows fail?
#
# Look at where the NaNs stop. The early rows are all NaN, and the late rows are all correct. The change comes
# at a round number. And the same early rows are correct if we make the story shorter:

# %%
print("last row with a NaN:", int(weights.isnan().any(dim=1).nonzero().max()))
print(
    "NaNs when the story stops at 256 tokens:",
    int(run(tl_taught, causal_scores[:256, :256].clone(), 16, 256).isnan().sum()),
)

# %% [markdown]
# So a short test would never find this bug. **Predict:** what do the NaN rows have that the others do not?
# Look to the right of the picture's dashed line.

# %% [markdown]
# ## Trace every line
#
# NaN propagates: nearly any arithmetic on it gives NaN again. So you rarely find one where it began. Call
# `stages` as you call `run`. It runs the kernel in the simulator, records what each line stored, and traces
# the output's NaNs back to their source. Each row of its table is one line of the kernel at one tile `k`. It
# counts the NaNs and infinities that the line stored. Find the first entry in the NaN column. What did the
# line before it store?

# %% slide="subslide"
stages(tl_taught, causal_scores, 16, 256, block=0)

# %% [markdown]
# ## A minimal input
#
# Now shrink the input until every number fits on the screen: two rows, and tiles of four. In the first row,
# the second tile is fully masked. In the second row, it has one real score. We start after that tile's
# maximum `t` is computed. Press **Next**, and watch `tile`, then `s`, then `lse`.

# %% slide="subslide"
small = torch.tensor([[1.0, 2, 3, 2, 0, 0, 0, 0], [1.0, 2, 3, 2, 1, 0, 0, 0]])
small[0, 4:] = small[1, 5:] = -math.inf
step_through(tl_taught, small, 2, 4, start=8)

# %% [markdown] slide="subslide"
# Here is the bug. If a **whole tile** is masked, its maximum $t$ is $-\infty$, and the shift computes
# $-\infty - (-\infty)$. That is undefined, so it is NaN. The NaN goes into the sum, then into the LSE, and
# then into every weight of the row.
#
# Padding never did this, because a padded tile always holds at least one real score.

# %% [markdown]
# ## A second bug
#
# The fix seems obvious. If infinity is the problem, mask with an ordinary number such as $-10000$. Many real
# models do this. The weight still rounds to 0.
#
# **Predict:** will any NaN remain? Will the weights be right?

# %% slide="subslide"
finite_scores = unmasked.masked_fill(future, -1e4)
draw_masked_result(finite_scores, run(tl_taught, finite_scores, 16, 256), block_m=256)

# %% [markdown] slide="subslide"
# The NaNs are gone, and that is worse. Those rows are now all zeros, so a test for NaN will not notice them.
# Trace the lines again, and find the first entry in the `+inf` column. Which part of that line can grow so
# large? For which values of `lse` and `t`?

# %%
stages(tl_taught, finite_scores, 16, 256, block=0)

# %% [markdown]
# ### Exercise: shrink the failure
#
# You understand a bug when you can cause it on purpose. Return one row of 8 scores on which `tl_taught`, with
# tiles of 4, gives all zeros. No masks this time: every score must lie between -1000 and 1000. Try your ideas
# with `step_through(tl_taught, x, 1, 4)`. *About 3 lines.*


# %% exercise="tiny_failure"
def tiny_failure():
    """An fp32 tensor of shape (1, 8) on which tl_taught(x, 1, 4) gives all zeros."""
    ### BEGIN SOLUTION
    x = torch.zeros(1, 8)
    x[0, 0] = 100
    return x
    ### END SOLUTION


# %% check="tiny_failure"
check("tiny_failure", tiny_failure)

# %% [markdown]
# ## The cause

# %%
spike = load_answer("tiny_failure")().contiguous()  # a kernel needs a row with no gaps
print("scores: ", spike)
print("PyTorch:", torch.softmax(spike, dim=1))
print("kernel: ", run(tl_taught, spike, 1, 4))
print(f"a drop of {128 / LOG2_E:.1f} from one tile to the next is enough")

# %% [markdown]
# Even without a mask, any large drop fails. A shift is safe if it is no smaller than **every** exponent, and
# the old LSE is one of them. This kernel shifts by the new tile's maximum alone. After a large drop,
# $2^{\,\text{lse} - t}$ reaches $2^{128}$ and overflows fp32. The LSE becomes $+\infty$, and each weight
# becomes $2^{-\infty} = 0$. One **spike** (high score) before a low tile is enough.
#
# Lesson 05's check missed this because none of its rows drops that far, or has a masked tile.

# %% [markdown]
# ## Is lesson 05 safe?
#
# Lesson 05's kernel shifts by the larger of the two, so it should be safe. Let us test it. To process texts
# of different lengths together, models often fill the *start* of the shorter ones with masked tokens. This is
# called **left padding**.
#
# **Predict:** which inputs will the course's answer get right? And yours?

# %%
tl_lesson_05 = course_answer("two_pass_kernel")
kernels = {"the course's": tl_lesson_05, "yours": load_answer("two_pass_kernel")}
left_padded = torch.cat([torch.full((len(causal_scores), 256), -math.inf), causal_scores], dim=1)
trials = {"causal mask": causal_scores, "mask of -10000": finite_scores, "left padding": left_padded}
for name, x in trials.items():
    for whose, kernel in kernels.items():
        good = (run(kernel, x, 16, 256).sum(dim=1) - 1).abs() < 1e-3
        print(f"{name:>14}, {whose:>12}: {int(good.sum())} of {len(x)} rows sum to 1")

# %% [markdown]
# The course's answer fails on left padding. When the masked tile comes first, the old LSE is still $-\infty$
# as well. The larger of the two is $-\infty$, so the same subtraction gives NaN. To see it, pass
# `tl_lesson_05` and `left_padded` to `stages`.

# %% [markdown]
# ## A silent error
#
# The last bug gives no NaN and no zero. Lesson 02 showed that adding a constant to a row changes no weight.
# So add larger and larger constants. The reference uses float64 **on the same rounded scores**, so any error
# comes from the kernel.

# %%
offsets = [10.0**power for power in range(7)]
random_rows = torch.randn(3, 512, generator=torch.Generator().manual_seed(0))


def errors_of(softmax):
    shifted = [random_rows + offset for offset in offsets]
    return [float((softmax(x) / torch.softmax(x.double(), dim=1) - 1).abs().max()) for x in shifted]


errors = {
    "lesson 05": errors_of(lambda x: run(tl_lesson_05, x, 16, 256)),
    "PyTorch": errors_of(lambda x: x.softmax(1)),
}

# %% slide="subslide"
draw_offset_errors(offsets, errors)

# %% [markdown] slide="subslide"
# An fp32 number has about seven digits. With more digits before the decimal point, fewer are left after it:

# %%
for size in (1.0, 1e3, 1e6):
    gap = torch.nextafter(torch.tensor(size), torch.tensor(math.inf)) - size
    print(f"near {size:9,.0f}, neighbouring fp32 numbers are {gap:.1g} apart")

# %% [markdown]
# Near a million, the kernel makes two such large rounding errors. One is in $x \log_2 e$. The other is in the
# LSE, which adds a small logarithm to a huge maximum. Then it subtracts the two. The leading digits cancel
# and the errors stay. This is **cancellation**. The fix is to subtract *first*. The difference of two nearby
# fp32 scores is exact and small, so **scaling** it by $\log_2 e$ loses almost nothing.

# %% [markdown]
# ## The fix
#
# | Symptom | Cause | Rule |
# |---|---|---|
# | zeros after a spike | an exponent above 0 | Shift by the largest score **so far**. |
# | NaN from a masked tile | $-\infty - (-\infty)$ | Never shift by $-\infty$. |
# | errors at large scores | rounding too soon | Keep no LSE. Subtract, **then** scale by $\log_2 e$. |
#
# So we return to lesson 03's pair: the running maximum $m$, and the running sum $s$. A fully masked part of a
# row has the **empty state**, $m = -\infty$ and $s = 0$. Its terms are 0 for any finite shift, so you can
# pick any. The shift and $m$ are now two different values: $m$ itself stays $-\infty$ until the first real
# score.
#
# Why not start $m$ at some very low finite number? Because a row may lie far below that number. Then all of
# its exponentials underflow.

# %% [markdown]
# ### Exercise: merge empty states
#
# Try the rule in PyTorch first. Write lesson 03's merge again, so that either state may be empty, or both.
# Two empty states merge into an empty state. `torch.where(condition, a, b)` chooses element by element.
# *About 3 lines.*


# %% exercise="merge_masked"
def merge_masked(max_a, sum_a, max_b, sum_b):
    """The (max, sum) of two parts of a row, in base e. An empty part has (-inf, 0)."""
    ### BEGIN SOLUTION
    m = torch.maximum(max_a, max_b)
    shift = torch.where(m == -math.inf, 0.0, m)
    return m, sum_a * torch.exp(max_a - shift) + sum_b * torch.exp(max_b - shift)
    ### END SOLUTION


# %% check="merge_masked"
check("merge_masked", merge_masked)

# %% [markdown]
# ### Exercise: the robust kernel
#
# Write the two-pass kernel with all three rules. You can start from your answer to lesson 05. The first pass
# merges each tile into the running $(m, s)$. Do not scale $m$: keep it in the scores' own units. Allocate as
# many fragments as you like. The second pass computes $\text{weight}_j = 2^{\,(x_j - m)\log_2 e} \,/\, s$.
# *About 28 lines.*
#
# A score may be any fp32 value, and a score of $-\infty$ gets weight 0. Three kinds of row have no softmax:
# one that is **all $-\infty$**, one that holds **$+\infty$**, and one that holds **NaN**. Such a row must
# give **all NaN**, as in PyTorch, and must not affect the other rows. You need no special case for them: just
# do not hide the NaN.


# %% exercise="robust_kernel"
@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    """B[row] = softmax(A[row]), whatever masks, spikes or offsets the row holds."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        new_m = T.alloc_fragment((BLOCK_N,), T.float32)
        shift = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(column < M, A[row, column], -T.infinity(T.float32))
            T.reduce_max(tile, new_m, dim=1)
            for i in T.Parallel(BLOCK_N):
                new_m[i] = T.max(new_m[i], m[i])
                # While every score so far is masked, any finite shift will do.
                shift[i] = T.if_then_else(new_m[i] == -T.infinity(T.float32), 0.0, new_m[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp2((tile[i, j] - shift[i]) * LOG2_E)
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] * T.exp2((m[i] - shift[i]) * LOG2_E) + tile_sum[i]
                m[i] = new_m[i]

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = A[block * BLOCK_N + i, k * BLOCK_M + j]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.exp2((tile[i, j] - m[i]) * LOG2_E) / s[i]
    ### END SOLUTION
    return B


# %% check="robust_kernel"
check("robust_kernel", tl_softmax)

# %% [markdown]
# ## Test on GPT-2
#
# Each token has a third list of numbers, its **values** `v`. A head uses its weights to average them. Our
# reference is GPT-2's own result for that average.

# %%
robust = load_answer("robust_kernel")
for name, x in trials.items():
    real_columns = run(robust, x, 16, 256)[:, -len(causal_scores) :]
    print(
        f"{name:>14}: at most {(real_columns @ head.v - head.output).abs().max():.0e} from GPT-2's own output"
    )

# %% slide="subslide"
draw_offset_errors(offsets, {**errors, "robust kernel": errors_of(lambda x: run(robust, x, 16, 256))})

# %% [markdown] slide="subslide"
# If you doubt the compiler, read the CUDA that TileLang generates. This is the code that each thread runs.
# You need not understand all of it. Find the loops over the tiles, and then an exponential, `exp2f` or
# `expf`. Does the subtraction still come before any scaling?

# %%
show_cuda(robust, random_rows, 1, 256)

# %% [markdown]
# ## Seven faulty kernels
#
# Now you write the tests. Seven kernels, A to G, pass lesson 05's check, but each has one bug. You cannot
# read them. You can only give them inputs, and see which results are wrong. They run in the simulator with
# tiles of 16 × 256.
#
# A table of inputs against kernels is a **test matrix**. Here is what the usual tests find:

# %%
usual = {
    "random": random_rows,
    "ragged": random_rows[:, :300],
    "all zeros": torch.zeros(3, 512),
    "large": random_rows + 100,
}
draw_test_matrix(find_failures(usual), FAULTY_KERNELS)

# %% [markdown]
# ### Exercise: expose all seven
#
# Return a dict of up to 12 named fp32 matrices, each of at most 32 rows and 16,384 columns. An input exposes
# a kernel if a weight is wrong by more than 0.1%, or if the kernel and PyTorch differ in where they give NaN.
# It counts only if the course's robust kernel gets it right.
#
# You have seen some of these bugs, but not all. What have the tests so far *never* tried? You may need
# several tries. The check gives a hint for each kernel that is not yet exposed. *About 10 lines.*


# %% exercise="exposing_inputs"
def exposing_inputs():
    """{name: matrix}, with at least one input that each of the seven kernels gets wrong."""
    ### BEGIN SOLUTION
    spike, left_padding, one_nan = torch.zeros(3, 1, 512)
    spike[0, 0] = 100
    left_padding[0, :256] = -math.inf
    one_nan[0, 7] = math.nan
    return {
        "a spike": spike,
        "left padding": left_padding,
        "a ramp near a million": torch.linspace(0, 5, 512)[None, :] + 1e6,
        "very low": torch.full((1, 512), -20000.0),
        "very low and ragged": torch.full((1, 300), -20000.0),
        "one NaN": one_nan,
        "very wide": torch.zeros(1, 8192),
    }
    ### END SOLUTION


# %% check="exposing_inputs"
check("exposing_inputs", exposing_inputs)

# %% [markdown]
# ## Your test matrix

# %%
draw_test_matrix(find_failures(load_answer("exposing_inputs")()), FAULTY_KERNELS)

# %% [markdown] slide="subslide"
# Read it both ways. A column with one mark is a bug that only one test finds. A row with one mark is a test
# whose failure tells you which bug it is. One kernel fails only on two edge cases at once. So combine unusual
# *values* with unusual *shapes*.
#
# Adding bugs on purpose, to see whether the tests find them, is **mutation testing**. It tests the tests.

# %% [markdown]
# ## Recap
#
# - A test covers only its own inputs. Try masks, spikes, offsets and NaN, **across tile boundaries**.
# - To find a NaN, go to the **first** stage that has one. Shrink the input to a **minimal failing input**.
# - Keep $(m, s)$, shift by the maximum so far but never by $-\infty$, and **subtract before you scale**.
#
# All of this happened in fp32, with seven digits. Real models often store their scores with only three.
#
# **Next:** [08 · Low precision](08_low_precision.ipynb).
