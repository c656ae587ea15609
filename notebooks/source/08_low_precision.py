# %% [markdown]
# # 08 · Low precision
#
# Lesson 06 found that bytes set a softmax's time. So most large models use a simple speed-up: they store
# numbers in 16 bits instead of 32, and move half the bytes. The cost is fewer digits. fp32 has about seven,
# fp16 about three, and bf16 about two.
#
# **Which of a softmax's numbers can safely be 16 bits, and which cannot?**
#
# You will watch a sum stop growing, fix it in three ways, and write a kernel whose 16-bit weights are as good
# as 16 bits allow.

# %% setup=true
import math

import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, run, simulate, solution
from softmax_lab.lessons.low_precision import (
    draw_additions,
    draw_mixed_precision,
    draw_orders,
    draw_sum_errors,
    draw_underflow,
    gpt2_logits,
    stall_explorer,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## Counting to ten thousand
#
# A **serial sum** adds one term at a time to a running total, the **accumulator**. This one adds up each row
# of a matrix, and keeps its accumulators in the matrix's own dtype.


# %%
def serial_sum(x):
    total = torch.zeros_like(x[:, 0])
    for term in x.T:  # one column at a time: the next term of every row
        total = total + term
    return total


# %% [markdown] slide="subslide"
# Take the easiest softmax there is: 10,000 equal scores. After the shift, every term is $e^0 = 1$.
#
# **Predict:** fp16 reaches 65,504 and bf16 goes far higher, so nothing will overflow. What sums will we get?

# %%
for dtype in (torch.float32, torch.float16, torch.bfloat16):
    terms = torch.ones(1, 10_000, dtype=dtype)
    s = serial_sum(terms)
    print(f"{dtype!s:>14}: s = {s.item():6.0f}, so the weights add up to {(terms / s).double().sum():.2f}")

# %% [markdown]
# These are not small errors in the last digit. At some point the sum simply stopped growing. It **stalled**.

# %% [markdown]
# ## Where a sum stalls
#
# A format holds only certain numbers, and every addition is rounded to the nearest of them. The **gap**
# between neighbours, or **ULP**, doubles at each power of two.

# %%
draw_additions([1024, 2048], term=1, format_name="fp16")

# %% [markdown]
# From 2048 on, the gap in fp16 is 2. The exact answer, 2049, lies halfway between two neighbours. Such a tie
# rounds to the one whose last bit is 0, which is 2048. Every later addition gives the same result. A smaller
# term does not even reach the tie: **a term under half the gap is always lost**.

# %% [markdown] slide="subslide"
# This sum adds the same term again and again. The curve is total ÷ term, which should equal the number of
# terms. The slider zooms in on one addition. Where does the sum grow too *fast*? Then **predict:** does a
# term of 0.001 delay the stall?

# %%
stall_explorer()

# %% [markdown]
# It does not. The sum stalls at a smaller total, after about as many additions. What matters is the *ratio*
# of total to term, so any long row can stall.

# %% [markdown]
# ## First fix: change the order
#
# Avoid adding a small term to a large total. Add the terms in pairs, then add those sums in pairs, and so on.
# This is a **tree sum**, or pairwise summation.

# %%
draw_orders()

# %% [markdown]
# Both make $M - 1$ additions. But in the serial sum the first term goes through $M - 1$ roundings, and in the
# tree only $\log_2 M$. Also, the additions of one level are independent, so threads can do them in parallel.

# %% [markdown]
# ### Exercise: add in pairs
#
# Return each row's sum, using only `+` in the dtype of `x`. (PyTorch's own `sum` works in fp32 internally, so
# it would hide the errors.) M can be any number from 1 up, odd ones included.
#
# Two tools: the slice `x[:, 0::2]` takes every second column, starting at column 0, and
# `torch.cat([a, b], dim=1)` joins matrices side by side. *About 5 lines.*


# %% exercise="tree_sum"
def tree_sum(x):
    """The sum of each row of an N×M matrix, as N values of the same dtype."""
    ### BEGIN SOLUTION
    while x.shape[1] > 1:
        if x.shape[1] % 2:
            x = torch.cat([x, torch.zeros_like(x[:, :1])], dim=1)  # a partner for the last column
        x = x[:, 0::2] + x[:, 1::2]
    return x[:, 0]
    ### END SOLUTION


# %% check="tree_sum"
check("tree_sum", tree_sum)

# %% [markdown]
# ## Second fix: Kahan summation
#
# A tree needs many terms at once. When they come one by one, use William Kahan's method. After an addition,
# you can *measure* what the rounding did:

# %%
total, wanted = torch.tensor([1024.0, 0.7], dtype=torch.float16)
arrived = (total + wanted) - total
print(f"we wanted to add {wanted:.2f}, the total grew by {arrived:.2f}, an error of {wanted - arrived:.2f}")

# %% [markdown]
# In algebra, `arrived` equals `wanted`. With rounding they differ, and the difference is the
# **compensation**. Here it is negative, since the total grew too much. It is small, and small numbers have
# small gaps, so 16 bits hold it well. **Kahan's sum** adds it to the *next term*. Small terms collect in the
# compensation, until together they change the total.

# %% [markdown]
# ### Exercise: carry what was lost
#
# Write Kahan's sum of each row, in the dtype of `x`, without PyTorch's `sum`. Start from `serial_sum`. Carry
# each row's total and compensation from one column to the next. *About 7 lines.*


# %% exercise="kahan_sum"
def kahan_sum(x):
    """The sum of each row of an N×M matrix, one column at a time, correcting each rounding."""
    ### BEGIN SOLUTION
    total = compensation = torch.zeros_like(x[:, 0])
    for term in x.T:
        wanted = term + compensation
        new_total = total + wanted
        compensation = wanted - (new_total - total)
        total = new_total
    return total
    ### END SOLUTION


# %% check="kahan_sum"
check("kahan_sum", kahan_sum)

# %% [markdown]
# ## Third fix: a wider accumulator
#
# This fix is the simplest. Keep the terms in 16 bits, but add them to an fp32 total. First **widen** (or
# upcast) each term: convert it to fp32 with `.float()`. Now compare all four sums on random terms between 0
# and 1. The reference is the float64 sum of the same 16-bit terms.
#
# **Predict:** rank them on rows of 10,000 terms.

# %%
methods = {
    "serial": serial_sum,
    "tree": load_answer("tree_sum"),
    "Kahan": load_answer("kahan_sum"),
    "serial in fp32": lambda x: serial_sum(x.float()),
}
lengths = [10, 30, 100, 300, 1000, 3000, 10_000]
samples = torch.rand(24, lengths[-1], generator=torch.Generator().manual_seed(0))


def errors_of(method, dtype):
    matrices = [samples[:, :M].to(dtype) for M in lengths]
    return [float((method(x).double() / x.double().sum(dim=1) - 1).abs().mean()) for x in matrices]


# %% slide="subslide"
errors = {
    dtype: {name: errors_of(method, dtype) for name, method in methods.items()}
    for dtype in (torch.float16, torch.bfloat16)
}
draw_sum_errors(lengths, errors)

# %% [markdown] slide="subslide"
# The serial sum's error grows until the answer is useless. The tree and Kahan stay near the dashed line: the
# largest error of one rounding to 16 bits. No sum that is *stored* in 16 bits can do much better. But the
# plain loop with an fp32 total is more accurate by orders of magnitude. (A missing point means that it made
# no error at all.)
#
# It is also the cheapest. Kahan makes four additions for each term. A wider accumulator makes one. It stays
# in a register, so it adds no memory traffic. Use Kahan's sum when you have no wider type.
#
# A kernel already uses a tree in part. In `T.reduce_sum`, each thread adds its own few values, and then the
# threads combine their sums in pairs. The loop over the tiles is still a serial sum.

# %% [markdown]
# ## Which underflow is harmless?
#
# That fixes the sum. What about storing the weights? Lesson 02 showed **underflow**: a number is too small
# for its format and becomes 0. In fp16 that happens below about $3 \times 10^{-8}$.
#
# **Predict:** we store one row of GPT-2's weights in fp16. What share of the tokens get exactly 0? And what
# share of the row's weight is lost?

# %% slide="subslide"
gpt2 = gpt2_logits()
draw_underflow(torch.softmax(gpt2.logits[0].double(), dim=0))

# %% [markdown]
# Many tokens get 0, but almost no weight is lost. The number of values that underflow is not important. Ask
# **what happens to them next**.

# %% [markdown] slide="subslide"
# | The tiny number is then... | Effect | Why |
# |---|---|---|
# | added to the sum $s$, in fp32 | harmless | The shift makes $s \ge 1$, and fp32 loses only terms below $10^{-37}$. |
# | used as a weight in an average | usually harmless | It would have added almost nothing. |
# | a divisor | **fatal** | This was lesson 02's $0/0$: without the shift, *every* term can be 0. |
# | given to a logarithm | **fatal** | $\log 0 = -\infty$. Lesson 12 avoids this. |
#
# Why "usually"? If all of a row's weights are small, small losses add up. Near 0, fp16's gaps stop shrinking,
# so tiny weights have large rounding errors even before they underflow. bf16's range avoids that:

# %%
for dtype in (torch.float16, torch.bfloat16):
    for M in (1_000_000, 40_000_000):
        weight = torch.tensor(1 / M, dtype=dtype)
        print(
            f"{dtype!s:>14}: {M:>10,} equal weights, each correctly rounded, add up to {M * weight.item():.3f}"
        )

# %% [markdown]
# ## When to widen
#
# **Predict:** the scores are already in bf16, and the exponential will be taken in fp32. Can it matter
# whether we widen before or after we subtract $m$?

# %%
x, m = torch.tensor([0.3, 30.0], dtype=torch.bfloat16)
exact = torch.exp(x.double() - m.double())
for name, exponent in {
    "subtract, then widen": (x - m).float(),
    "widen, then subtract": x.float() - m,
}.items():
    print(f"{name}: exponent {exponent:.4f}, term error {abs(torch.exp(exponent) / exact - 1):.2%}")

# %% [markdown]
# It can. The difference of two 16-bit numbers may not fit in 16 bits. And
# $e^{a + \delta} \approx e^a (1 + \delta)$, so a small error $\delta$ in the exponent gives the term a
# *relative* error of $\delta$. Widening loses nothing: fp32 holds every fp16 and bf16 number.

# %% [markdown]
# ### Exercise: a safe exponential
#
# Every safe softmax computes $e^{x - m}$, and must get it right. `x` holds scores in any of the three
# formats, and `m` is a column of their rows' maxima in the same format. Return fp32, and never round to 16
# bits.
#
# Keep lesson 07's rules too. A masked score gives 0, **even when its row's maximum is $-\infty$**. A NaN
# stays NaN. *About 2 lines.*


# %% exercise="safe_exp"
def safe_exp(x, m):
    """exp(x - m) in fp32, and 0 where x is -inf."""
    ### BEGIN SOLUTION
    shift = torch.where(m == -math.inf, 0.0, m.float())
    return torch.exp(x.float() - shift)
    ### END SOLUTION


# %% check="safe_exp"
check("safe_exp", safe_exp)

# %% [markdown]
# ## Mixed precision
#
# A softmax spends its time on global memory. So use 16 bits there, and fp32 in registers. This is called
# **mixed precision**.

# %%
draw_mixed_precision()

# %% [markdown] slide="subslide"
# In a kernel, `T.cast(value, dtype)` converts a value. Here is the safe exponential in TileLang. It is a
# plain Python function. When a kernel calls it, its formula is copied in (inlined), so the call costs nothing
# on the GPU.


# %% setup=true
def tl_safe_exp(x, m):
    """exp(x - m) in fp32, for one score x and a maximum m that is at least x."""
    x, m = T.cast(x, T.float32), T.cast(m, T.float32)
    return T.exp2((x - T.if_then_else(m == -T.infinity(T.float32), 0.0, m)) * LOG2_E)


# %% [markdown]
# The merge can use it too: an old sum is rescaled by $e^{m - m_\text{new}}$, which has the same form.

# %% [markdown]
# ### Exercise: 16 bits in, 16 bits out
#
# Rewrite lesson 07's robust kernel for tensors of type `dtype`, which is a name: `"float16"`, `"bfloat16"` or
# `"float32"`. Choose each fragment's type, and use `tl_safe_exp` for every exponential.
#
# The check is strict: a weight's error may be at most **one** rounding to `dtype`. One of its rows has 65,536
# equal scores. *About 24 lines, most of them from lesson 07.*


# %% exercise="half_kernel"
@tilelang.jit
def tl_softmax_16(A, BLOCK_N: int, BLOCK_M: int, dtype: str):
    """B[row] = softmax(A[row]), with A and B of type `dtype`."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        ### BEGIN SOLUTION
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        new_m = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                tile[i, j] = T.if_then_else(
                    column < M, T.cast(A[row, column], T.float32), -T.infinity(T.float32)
                )
            T.reduce_max(tile, new_m, dim=1)
            for i in T.Parallel(BLOCK_N):
                new_m[i] = T.max(new_m[i], m[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = tl_safe_exp(tile[i, j], new_m[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] * tl_safe_exp(m[i], new_m[i]) + tile_sum[i]
                m[i] = new_m[i]

        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.cast(A[block * BLOCK_N + i, k * BLOCK_M + j], T.float32)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                B[block * BLOCK_N + i, k * BLOCK_M + j] = T.cast(tl_safe_exp(tile[i, j], m[i]) / s[i], dtype)
        ### END SOLUTION
    return B


# %% check="half_kernel"
check("half_kernel", tl_softmax_16)

# %% [markdown]
# ## As good as 16 bits allow?
#
# At best, a kernel computes the exact weights and rounds them once. Count how often yours gives that result
# on GPT-2's rows. Then count its bytes.

# %%
kernel = load_answer("half_kernel")
for name in ("float16", "bfloat16"):
    scores = gpt2.logits.to(getattr(torch, name))
    best = torch.softmax(scores.double(), dim=1).to(scores.dtype)
    same = run(kernel, scores, 1, 1024, name) == best
    print(f"{name:>8}: {int(same.sum()):,} of {same.numel():,} weights are the best possible")

# %%
for name in ("float32", "bfloat16"):
    record = simulate(kernel, torch.zeros(4, 1024, dtype=getattr(torch, name)), 1, 256, name)
    print(f"{name:>8}: {record.bytes_read + record.bytes_written:,} bytes moved")

# %% [markdown] slide="subslide"
# The kernel moves half the bytes, and adds almost no error. One error remains, and no kernel can fix it. Our
# reference was the exact softmax *of the rounded scores*. Here is the error from rounding the scores:

# %%
truth = torch.softmax(gpt2.logits.double(), dim=1)
for dtype in (torch.float16, torch.bfloat16):
    moved = (torch.softmax(gpt2.logits.to(dtype).double(), dim=1) - truth).abs().sum(dim=1) / 2
    print(f"{dtype!s:>14}: up to {moved.max():.1%} of a row's weight goes to the wrong tokens")

# %% [markdown]
# GPT-2's scores are large, and large numbers have wide gaps. The model's author decides whether to store
# scores in 16 bits. The kernel's job is to add nothing to that error.

# %% [markdown]
# ## Recap
#
# - A serial sum **stalls** when its terms fall below half the gap at its total. Trees and Kahan's sum help,
#   and an **fp32 accumulator** helps most.
# - **Underflow** is harmless in a number that will be added to something large. It is fatal in a divisor, or
#   in the input of a logarithm.
# - Store in 16 bits, **widen first**, work in fp32, and **round once**.
#
# There are now half as many bytes, but a two-pass kernel still reads each of them twice.
#
# **Next:** [09 · Reading once](09_reading_once.ipynb).
