# %% [markdown]
# # 02 · The max shift
#
# Lesson 01 ended with a failure. The textbook softmax passed its checks, but on a real model's scores it gave
# `nan`: not a number. One NaN can ruin a model's output, because any arithmetic with a NaN gives NaN too.
#
# **This lesson's question:** why does a correct formula fail, and how can we fix it without changing its
# answer?

# %% setup=true
import math

import torch

from softmax_lab import check, hint, load_answer, solution
from softmax_lab.lessons.max_shift import (
    bars,
    bit_layouts,
    exp_windows,
    gpt2_logits,
    rows_in_window,
    shift_slider,
)

# %% [markdown]
# ## Which rows fail?
#
# Here is the naive formula again, so that this lesson does not depend on your code. Beside each of GPT-2's
# rows we print its highest score. (`amax` is a reduction like `sum`, but it keeps the largest value.)
#
# **Predict:** what will the failing rows have in common?


# %%
def naive(x):
    exponentials = torch.exp(x)
    return exponentials / exponentials.sum(dim=1, keepdim=True)


gpt2 = gpt2_logits()
logits, endings = gpt2.logits, gpt2.endings()

for ending, highest, total in zip(endings, logits.amax(dim=1), naive(logits).sum(dim=1), strict=True):
    print(f"{ending:>28} ___   highest score {highest:7.1f}   weights add up to {total:.4f}")

# %% [markdown]
# ### Follow one row
#
# The rows with the *lowest* scores fail. Let us follow one through the formula, a step at a time. The model
# has just read "… drank a".

# %%
words, columns = gpt2.top(row=4)
row = logits[4]

print("the row's total of exponentials:", torch.exp(row).sum())
bars(
    words,
    {"score": row[columns], "exp(score)": torch.exp(row)[columns], "÷ total": naive(logits)[4, columns]},
)

# %% [markdown]
# In mathematics $e^x$ is never zero. Here it is zero for *every* token, so the total is zero, and $0 / 0$ has
# no answer. To see why, look at how a computer stores a number.

# %% [markdown]
# ## Numbers have limits
#
# A **floating-point** number is scientific notation with a fixed size. In $6.02 \times 10^{23}$ there are
# *digits* and an *exponent*. A computer does the same with powers of 2, and divides a fixed number of
# **bits** (0s and 1s) between those two parts.
#
# Torch calls a tensor's number format its **dtype**. Three matter on a GPU: **fp32** (`torch.float32`),
# **fp16** (`torch.float16`) and **bf16** (`torch.bfloat16`). Each box below is one bit.

# %%
bit_layouts()

# %% [markdown]
# Exponent bits give **range**: how large or small a number can be. Digit bits (the *mantissa*) give
# **precision**: how finely it is rounded. fp32 is torch's default. The other two take half the memory. fp16
# loses most of the range. bf16 keeps the range, but loses more digits.

# %% [markdown]
# ### Overflow and underflow
#
# `torch.finfo` gives each dtype's limits. `3.4e+38` means $3.4 \times 10^{38}$.

# %%
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    info = torch.finfo(dtype)
    print(f"{dtype!s:15} largest {info.max:9.3g}    smallest that keeps all its digits {info.tiny:9.3g}")

# %% [markdown]
# A result that is too large becomes `inf`, infinity: that is **overflow**. A very small result first loses
# digits, then becomes 0: that is **underflow**. Neither raises an error.
#
# **Predict:** for which scores does `exp` work in fp32?

# %%
for score in torch.tensor([-110.0, -80.0, 0.0, 80.0, 110.0]):
    print(f"exp({score:4.0f}) = {torch.exp(score):.3g}")

# %% [markdown]
# ### Exercise: where does exp overflow?
#
# Given a dtype, return the score whose exponential equals the largest number of that dtype, as a Python
# number. Above it, `exp` overflows. *One line.*
#
# You need the **natural logarithm**, which undoes `exp`: $\log(e^x) = x$. In Python it is `math.log`.


# %% exercise="overflow_score"
def overflow_score(dtype):
    """The x for which exp(x) is the largest finite number of this dtype."""
    ### BEGIN SOLUTION
    return math.log(torch.finfo(dtype).max)
    ### END SOLUTION


# %% check="overflow_score"
check("overflow_score", overflow_score)

# %% [markdown]
# ### The window
#
# There is a lower limit too, so each format has a **window**: the scores for which `exp` works. Just below
# the window, the result is **subnormal**: not yet 0, but with fewer digits.

# %%
exp_windows()

# %% [markdown]
# fp32 can hold a number with 39 digits before the point, but `exp(89)` is already too large. In fp16,
# `exp(12)` is too large.

# %% [markdown]
# ### GPT-2 and the window
#
# Each line runs from a row's lowest score to its highest (the dot). On the right is the naive formula's
# result for that row.

# %%
rows_in_window(logits, naive(logits), endings)

# %% [markdown]
# So a row gives NaN when even its **highest** score is left of the subnormal range.
#
# Now look at the row that ends in "Every". Its highest scores are in the subnormal range, where `exp` keeps
# only a digit or two. The rest give 0. Its weights add up to 1 and look fine, but the share marked
# *misplaced* went to the wrong tokens. A NaN at least shows that something failed.

# %% [markdown]
# ### High scores
#
# GPT-2's scores are low, but another model's could be high. Let us make a copy with 200 added to every score.
# The gaps do not change.
#
# **Predict:** does that fix the NaNs?

# %%
raised = logits + 200
rows_in_window(raised, naive(raised), endings)

# %% [markdown]
# It fixes one row, and all the others are NaN. Now `exp` overflows, and $\infty / \infty$ is NaN just as
# $0 / 0$ was.
#
# But look at the row that was fixed. We changed all its scores, and the weights are **right**. Why?

# %% [markdown]
# ## The idea: a shift changes no weight
#
# Subtract any number $c$ from every score in a row. Since $e^{x - c} = e^x \cdot e^{-c}$, every exponential
# is multiplied by the same factor. So is their total, and the factor cancels:
#
# $$\frac{e^{x_j - c}}{\sum_k e^{x_k - c}}
# = \frac{e^{x_j} \cdot e^{-c}}{\left(\sum_k e^{x_k}\right) \cdot e^{-c}}
# = \frac{e^{x_j}}{\sum_k e^{x_k}}$$
#
# This is exact, not an approximation. A **shift** by $c$ changes the scores, but not the gaps between them.

# %%
small = torch.tensor([[2.0, 1.0, -1.0]])
for c in (0, 2, -30, 50):
    print(f"scores {(small - c).tolist()[0]!s:22} weights {naive(small - c)[0]}")

# %% [markdown]
# ### Which shift?
#
# We may choose $c$ freely, and differently for each row.
#
# **Predict:** subtracting the row's mean (its average) would centre the scores on 0. Is that enough? Here
# is a row with one score far above the others.

# %%
spiky = torch.tensor([[-300.0, -299.0, -298.0, 1.0]])

for name, c in {"lowest": spiky.min(), "mean": spiky.mean(), "highest": spiky.max()}.items():
    print(f"subtract the {name:8} exponentials", *(f"{value:10.3g}" for value in torch.exp(spiky - c)[0]))

# %% [markdown]
# Only the highest score is safe. Call it $m$, the row's **maximum**. Subtracting it gives two guarantees
# for any finite scores:
#
# 1. Every shifted score is at most 0, so every exponential is at most 1. **Nothing overflows.**
# 2. The top score becomes exactly 0, and $e^0 = 1$. So the total is at least 1. **We never divide by zero.**
#
# Low scores can still underflow, as three did here. That is now harmless: their true weights are too small
# to store anyway.

# %% [markdown]
# ### Exercise: shift each row
#
# `x` has shape `(N, M)`. Return a new tensor in which each row is shifted so that its own highest score is 0.
# Use `amax`, because `max` with a `dim` returns both positions and values. *One line.*


# %% exercise="shift_rows"
def shift_rows(x):
    """x with each row's maximum subtracted from that row."""
    ### BEGIN SOLUTION
    return x - x.amax(dim=1, keepdim=True)
    ### END SOLUTION


# %% check="shift_rows"
check("shift_rows", shift_rows)

# %% [markdown]
# ### Every row in the window
#
# The same naive formula, on the same rows, after your shift:

# %%
shift = load_answer("shift_rows")
shifted = shift(gpt2.logits)
rows_in_window(shifted, naive(shifted), endings)

# %% [markdown]
# ### Exercise: the stable softmax
#
# Let $s$ be the row's **sum** of shifted exponentials. We use the letters $m$ and $s$ for the rest of the
# course.
#
# $$m = \max_k x_k \qquad s = \sum_k e^{x_k - m} \qquad \mathrm{softmax}(x)_j = \frac{e^{x_j - m}}{s}$$
#
# Return the weights for every row of an `(N, M)` tensor. Compute $m$ and $s$ yourself, without
# `torch.softmax` or `torch.logsumexp`. *Three or four lines.*


# %% exercise="stable_softmax"
def stable_softmax(x):
    """Row-wise softmax: exp(x - m) / s, where m is the row's maximum and s its sum of exp(x - m)."""
    ### BEGIN SOLUTION
    m = x.amax(dim=1, keepdim=True)
    exponentials = torch.exp(x - m)
    s = exponentials.sum(dim=1, keepdim=True)
    return exponentials / s
    ### END SOLUTION


# %% check="stable_softmax"
check("stable_softmax", stable_softmax)

# %% [markdown]
# ## Try to break it
#
# The slider adds the same amount to five scores, so the right weights (the outlines) never move. Find the
# shift at which the naive formula first goes wrong, in each direction. Can you make it wrong *without* a NaN?
# Then choose fp16, and see how narrow its window is.
#
# In fp32, "stable" is your softmax, as it was checked. In the other two formats, it is `naive` after the
# shift.

# %%
stable = load_answer("stable_softmax")
shift_slider(naive, stable)

# %% [markdown]
# ## Measure it
#
# Back to GPT-2, in all three formats. The reference is PyTorch's softmax of the same numbers, with
# `.double()`. For each row we measure how much weight goes to the wrong tokens. We call a row right if that
# is under 1%.


# %%
def rows_right(softmax, x):
    # Halved, because weight that moves counts twice: once as a loss, once as a gain.
    misplaced = (softmax(x) - torch.softmax(x.double(), dim=1)).abs().sum(dim=1) / 2
    return int((misplaced < 0.01).sum())  # a NaN is not less than anything, so it counts as wrong


print(f"Of {len(gpt2.logits)} rows in fp32, the stable softmax gets {rows_right(stable, gpt2.logits)}.")
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    x = gpt2.logits.to(dtype)  # the same scores, rounded to this format
    shifted = x - x.amax(dim=1, keepdim=True)
    print(f"{dtype!s:15} naive gets {rows_right(naive, x)}; after the shift, {rows_right(naive, shifted)}")

# %% [markdown]
# One subtraction fixes every row in every format. But the shift only solves the problem of *range*. It cannot
# restore *digits* that were lost when the scores were stored. See what bf16 does to three different scores:

# %%
print(torch.tensor([-110.1, -110.2, -109.9]).to(torch.bfloat16))

# %% [markdown]
# ## The logarithm of the total
#
# The naive total, $\sum_k e^{x_k}$, is often too large or too small to store. Its *logarithm* is easy to
# store, and your kernel will use it. It is called the **log-sum-exp**, or **LSE**.
#
# We can compute it without computing the total. The shift divided every term by $e^m$, so the total is
# $e^m \cdot s$. And a logarithm turns a product into a sum:
#
# $$\mathrm{LSE} = \log \sum_k e^{x_k} = \log\left(e^m \cdot s\right) = m + \log s$$
#
# **Predict:** $s$ lies between 1 and M. So how far above the row's maximum can the LSE be?

# %% [markdown]
# ### Exercise: log-sum-exp
#
# Return the LSE of each row of an `(N, M)` tensor, as an `(N, 1)` column. It must work for scores of any
# size. Use `torch.log`, but not `torch.logsumexp`. *Three lines.*


# %% exercise="log_sum_exp"
def log_sum_exp(x):
    """log(sum over k of exp(x[i, k])) for each row i, as an (N, 1) column."""
    ### BEGIN SOLUTION
    m = x.amax(dim=1, keepdim=True)
    s = torch.exp(x - m).sum(dim=1, keepdim=True)
    return m + torch.log(s)
    ### END SOLUTION


# %% check="log_sum_exp"
check("log_sum_exp", log_sum_exp)

# %% [markdown]
# ### One number for a whole row
#
# The LSE is at most $\log M$ above the maximum. It is also a useful shift. The total is $e^{\mathrm{LSE}}$,
# so a weight is $e^{x_j} / e^{\mathrm{LSE}} = e^{x_j - \mathrm{LSE}}$, and no division is needed. Here is the
# row that gave NaN at the start.

# %%
lse_of = load_answer("log_sum_exp")
logits = gpt2.logits
words, columns = gpt2.top(row=4)
lse = lse_of(logits)
weights = torch.exp(logits - lse)

print(f"maximum {logits[4].max():.2f}   LSE {lse[4, 0]:.2f}   the weights add up to {weights[4].sum():.4f}")
print(endings[4], "___")
bars(words, {"score": logits[4, columns], "exp(score − LSE)": weights[4, columns]})

# %% [markdown]
# ## Recap
#
# - `exp` works only inside a window of scores. Below it softmax gives $0/0$, and above it $\infty/\infty$.
#   Subnormals give wrong weights, not NaN.
# - Shifting a row changes no weight. Shifting by its maximum $m$ keeps the sum $s$ between 1 and M.
# - $\mathrm{LSE} = m + \log s$ is the logarithm of the total, and each weight is $e^{x_j - \mathrm{LSE}}$.
#
# The fix has a cost: we must read the *whole* row to find its maximum before we start the sum. Can we avoid
# that?
#
# **Next:** [03 · The online merge](03_online_merge.ipynb).
