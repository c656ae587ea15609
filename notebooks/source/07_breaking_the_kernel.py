# %% [markdown]
# # 07 · Breaking the kernel
#
# A softmax kernel passes every test it is given. Someone puts it in a language model, and the model writes
# nonsense. Nothing has crashed, and there is no error message.
#
# **How can a kernel pass all its tests and still be wrong? And how do you find the guilty line?**
#
# In this lesson you are the detective. You will question a kernel line by line, write one that survives the
# same questions, and then catch seven more with tests of your own.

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
# ## The suspect
#
# Here is a shorter way to keep the running LSE. We have it from a course called gollamago. Let $t$ be the
# tile's maximum, and shift by that:
#
# $$\text{lse}_\text{new} = t + \log_2\big(2^{\,\text{lse} - t} + \text{tile sum}\big)
# \qquad\qquad \text{tile sum} = \sum_{j \in \text{tile}} 2^{\,z_j - t}$$
#
# The algebra is exact, and it takes one step fewer than lesson 05, which shifted by the larger of $t$ and
# the old LSE. In the code, `s` holds just one tile's sum.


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
# It has an alibi. This is the very check that your own kernel faced in lesson 05, with its huge scores, tiny
# scores and ragged edges. (With `remember=False`, your saved answer stays yours.)

# %%
check("two_pass_kernel", tl_taught, remember=False)

# %% [markdown]
# ## The scene
#
# A language model runs most of its softmaxes inside **attention**, where each token of a text chooses which
# other tokens to look at. Every token has a **query** and a **key**, each a list of numbers. Row $i$, column
# $j$ of the scores says how well token $i$'s query matches token $j$'s key: multiply them pair by pair and
# add up, which `@` does for all tokens at once.
#
# A model that predicts the next token must not peek at it. So a **causal mask** sets every score with $j > i$
# to $-\infty$, whose weight is $e^{-\infty} = 0$. Here is one of GPT-2's attention units, or **heads**,
# reading a short story.

# %%
head = gpt2_attention()
unmasked = head.q @ head.k.T / math.sqrt(head.q.shape[1])  # GPT-2 divides, to keep scores modest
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
# ## The first clue
#
# Look at where the damage stops. The early rows are all NaN, the late ones are all fine, and the change comes
# at a suspiciously round number. Even stranger, the same kernel handles those same early rows if the story is
# cut short:

# %%
print("last row with a NaN:", int(weights.isnan().any(dim=1).nonzero().max()))
print(
    "NaNs when the story stops at 256 tokens:",
    int(run(tl_taught, causal_scores[:256, :256].clone(), 16, 256).isnan().sum()),
)

# %% [markdown]
# So a short test would never have found it. **Predict:** what do the ruined rows have that the others lack?
# Look to the right of the picture's dashed line.

# %% [markdown]
# ## Question every line
#
# NaN is contagious: nearly any arithmetic on it gives NaN again. The place where you find one is seldom the
# place where it began. `stages` is called like `run`. It runs the kernel in the simulator, notes what each
# line stored, and follows the output's NaNs back to their source. Each row of its table is one line of the
# kernel at one tile `k`, with counts of the NaNs and infinities that it stored. Read down the NaN column to
# its first entry. What had the line before it just stored?

# %% slide="subslide"
stages(tl_taught, causal_scores, 16, 256, block=0)

# %% [markdown]
# ## The reconstruction
#
# Now shrink the case until every number fits on the screen: two rows, and tiles of four. The first row's
# second tile is wholly masked. The second row's has one real score left. We join just as that tile's maximum
# `t` has been found. Press **Next**, and watch `tile`, then `s`, then `lse`.

# %% slide="subslide"
small = torch.tensor([[1.0, 2, 3, 2, 0, 0, 0, 0], [1.0, 2, 3, 2, 1, 0, 0, 0]])
small[0, 4:] = small[1, 5:] = -math.inf
step_through(tl_taught, small, 2, 4, start=8)

# %% [markdown] slide="subslide"
# There it is. When a **whole tile** is masked, its maximum $t$ is $-\infty$, and the shift computes
# $-\infty - (-\infty)$. That has no answer, so it is NaN. The NaN passes into the sum, from there into the
# LSE, and from the LSE into every weight of the row.
#
# Padding never did this, because a padded tile always holds at least one real score.

# %% [markdown]
# ## A second victim
#
# The cure seems obvious. If infinity is the trouble, mask with an ordinary number such as $-10000$, as plenty
# of real models do. Its weight still rounds to 0.
#
# **Predict:** will the NaNs go? Will the weights be right?

# %% slide="subslide"
finite_scores = unmasked.masked_fill(future, -1e4)
draw_masked_result(finite_scores, run(tl_taught, finite_scores, 16, 256), block_m=256)

# %% [markdown] slide="subslide"
# The NaNs have gone, and that is worse. Those rows are now all zeros, which no alarm for NaN will ever
# notice. Question the lines again, and this time read down the `+inf` column. Which part of that line can
# grow so large, and what must `lse` and `t` be for it to do so?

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
# ## The confession

# %%
spike = load_answer("tiny_failure")().contiguous()  # a kernel wants its row packed together
print("scores: ", spike)
print("PyTorch:", torch.softmax(spike, dim=1))
print("suspect:", run(tl_taught, spike, 1, 4))
print(f"a fall of {128 / LOG2_E:.1f} from one tile to the next is enough")

# %% [markdown]
# The mask was only an accomplice: any steep fall will do. A shift is safe when it is at least as large as
# **every** exponent, and the old LSE is one of the exponents. Shift by the new tile's maximum alone, and
# after such a fall $2^{\,\text{lse} - t}$ passes $2^{128}$, where fp32 ends. The LSE becomes $+\infty$, and
# each weight becomes $2^{-\infty} = 0$. One spike does it, followed by one quiet tile.
#
# The alibi was true, too. No row in lesson 05's check falls that far, or has a masked tile.

# %% [markdown]
# ## Closer to home
#
# Lesson 05's kernel shifts by the larger of the two, so it should be innocent. Let us be thorough. To process
# texts of different lengths together, models often fill the *start* of the shorter ones with masked tokens.
# This is called **left padding**.
#
# **Predict:** which of these will the course's answer survive? And yours?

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
# The course's answer falls to left padding. When the masked tile comes first, the old LSE is still $-\infty$
# as well. The larger of the two is $-\infty$, and the same subtraction strikes again. For proof, hand
# `tl_lesson_05` and `left_padded` to `stages`.

# %% [markdown]
# ## A crime without a trace
#
# The last fault leaves no NaN and no zero. Lesson 02 showed that adding a constant to a row changes no
# weight. So add larger and larger ones, and compare with float64 **on the same rounded scores**: any error is
# then the kernel's own.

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
# An fp32 number has about seven digits. The more of them stand before the point, the fewer are left after it:

# %%
for size in (1.0, 1e3, 1e6):
    gap = torch.nextafter(torch.tensor(size), torch.tensor(math.inf)) - size
    print(f"near {size:9,.0f}, neighbouring fp32 numbers are {gap:.1g} apart")

# %% [markdown]
# With scores near a million, the kernel rounds twice to steps that coarse: once in $x \log_2 e$, and once
# in the LSE, which adds a small logarithm to a huge maximum. Then it subtracts the two. The leading digits
# cancel and the rounding errors stay, which is called **cancellation**. The cure is to subtract *first*:
# the difference of two nearby fp32 scores is exact, and small, so **scaling** it by $\log_2 e$ afterwards
# loses almost nothing.

# %% [markdown]
# ## The repair
#
# | Evidence | Cause | Rule |
# |---|---|---|
# | zeros after a spike | an exponent above 0 | Shift by the largest score **so far**. |
# | NaN from a masked tile | $-\infty - (-\infty)$ | Never shift by $-\infty$. |
# | errors at large scores | rounding too soon | Keep no LSE. Subtract, **then** scale by $\log_2 e$. |
#
# So we return to lesson 03's pair: the running maximum $m$, and the running sum $s$. A stretch of masked
# scores has the **empty state**, $m = -\infty$ and $s = 0$. All its terms are 0 whatever finite number you
# shift by, so you are free to pick one. That makes the shift and $m$ two different things: $m$ itself stays
# $-\infty$ until a real score comes.
#
# Why not start $m$ at some very low finite number? Because one day a row will lie below it, and all of that
# row's exponentials will underflow.

# %% [markdown]
# ### Exercise: merge empty states
#
# Try the rule in PyTorch first. Write lesson 03's merge again, so that either state may be empty, or both.
# Two empty states merge into an empty state. `torch.where(condition, a, b)` chooses element by element.
# *About 3 lines.*


# %% exercise="merge_masked"
def merge_masked(max_a, sum_a, max_b, sum_b):
    """The (max, sum) of two stretches together, in base e. An empty stretch has (-inf, 0)."""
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
# Write the two-pass kernel with all three rules. You can start from your answer to lesson 05. The first
# scan merges each tile into the running $(m, s)$, with $m$ in the scores' own units, not yet scaled.
# Allocate as many fragments as you like. The second scan computes
# $\text{weight}_j = 2^{\,(x_j - m)\log_2 e} \,/\, s$. *About 28 lines.*
#
# A score may be any fp32 value, and a score of $-\infty$ gets weight 0. Three kinds of row have no softmax:
# one that is **all $-\infty$**, one that holds **$+\infty$**, and one that holds **NaN**. Such a row must
# come out **all NaN**, as in PyTorch, and must leave the other rows alone. You need no special case for them:
# just do not hide the NaN.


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
# ## Back to the scene
#
# A head uses its weights to average a third list of numbers per token, the **values** `v`. We kept what GPT-2
# itself got for that average, so the model can be our witness.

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
# One tool remains, for when you doubt the translation itself: the CUDA that TileLang writes, which is what
# each thread runs. You need not follow all of it. Find the loops over the tiles, and then an exponential,
# `exp2f` or `expf`. Does the subtraction still come before any scaling?

# %%
show_cuda(robust, random_rows, 1, 256)

# %% [markdown]
# ## The line-up
#
# Now the roles turn. Seven kernels, A to G, all pass lesson 05's check, and each has one fault. You do not
# get to read them. You may only hand them inputs, and see whose result is wrong. They run in the simulator
# with tiles of 16 × 256.
#
# A table of inputs against kernels is a **test matrix**. Here is what the usual tests are worth:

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
# a kernel when a weight is off by more than 0.1%, or is NaN where PyTorch's is not, or the other way round.
# It counts only if the course's robust kernel gets it right.
#
# You have met some of these faults, but not all. Ask what the tests so far have *never* tried. Expect to
# need several rounds: the check gives a clue for each kernel that is still free. *About 10 lines.*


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
# Read it both ways. A column with a single mark is a bug that only one test stands against. A row with a
# single mark is a test that names its bug when it fails. And one of these kernels falls only to two oddities
# at once, a reason to cross awkward *values* with awkward *shapes*.
#
# Planting faults to see whether the tests notice is called **mutation testing**. It is how you test the
# tests.

# %% [markdown]
# ## Recap
#
# - A test speaks only for its own inputs. Try masks, spikes, offsets and NaN, **across tile boundaries**.
# - To find a NaN, go to the **first** stage that has one, and shrink the input until you can read it all.
# - Keep $(m, s)$, shift by the maximum so far but never by $-\infty$, and **subtract before you scale**.
#
# All of this happened with seven digits to spend. Real models often keep their scores in numbers that have
# three.
#
# **Next:** [08 · Low precision](08_low_precision.ipynb).
