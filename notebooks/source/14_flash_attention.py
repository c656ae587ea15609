# %% [markdown]
# # 14 · FlashAttention
#
# Attention gives every token a score for every other token. Double the text, and there are four times as many
# scores. But they are only an intermediate result: the output is no larger than the input.
#
# **Can we compute attention exactly, in one pass, without ever holding a row of scores?**
#
# We can, and the method is called **FlashAttention** ([Dao and others, 2022](https://arxiv.org/abs/2205.14135)).
# You already know its main idea: lesson 03's merge. You will derive it, write it for the CPU and then for the
# GPU, run it on GPT-2, and benchmark it against PyTorch's version.

# %% setup=true
import math

import numpy as np
import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, run, simulate, solution
from softmax_lab.lessons.flash_attention import (
    Compiled,
    attention_costs,
    causal_explorer,
    draw_costs,
    draw_flash_step,
    draw_gpu_costs,
    draw_outputs,
    draw_settings,
    gpt2_attention,
    output_stepper,
    time_flash,
    where_kernels_run,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## The matrix of scores
#
# Recall attention. Each token has a **query**, a **key** and a **value**, each a list of $D$ numbers called
# **features**. Stack $N$ queries as the rows of $Q$, and $M$ keys and values as the rows of $K$ and $V$. Then
#
# $$\text{scores} = Q K^\top / \sqrt{D} \qquad\qquad \text{output} = \text{softmax}(\text{scores})\; V$$
#
# In words: a query's output is a weighted mean of all the values, and the keys that match it best get the most
# weight. A model does this separately for each of $H$ **heads**, and for each of $B$ passages in a **batch**.
# Here are the sizes, at 2 bytes per number:

# %%
heads, features = 4 * 16, 64  # 4 passages with 16 heads each
for tokens in (1024, 4096, 32768):
    output, scores = (heads * tokens * width * 2 / 1e6 for width in (features, tokens))
    print(f"{tokens:6} tokens: output {output:4.0f} MB, scores {scores:8,.0f} MB")

# %% [markdown]
# Lesson 13's row-fused form holds just one row of scores, but each query then reads all of $K$ and $V$ for
# itself. We want many queries to share each read, but a GPU block has no room for many whole rows. So we cut the
# rows into tiles.

# %% [markdown]
# ## A tile at a time
#
# Take one query with six scores, and give each value just two features. As in lesson 13, we use NumPy on the
# CPU. Its arrays work like torch's tensors, with `max(axis=1, keepdims=True)` for `amax(dim=1, keepdim=True)`.
#
# **Predict:** we run attention on each half of the row, and average the two outputs. Is that right?


# %%
def attend(x, values):
    terms = np.exp(x - x.max())
    return terms @ values / terms.sum()


x = np.array([1.0, 2.0, 0.5, 5.0, 3.0, 4.0])
values = np.array([[2.0, 0.0], [3.0, 1.0], [2.0, 1.0], [0.0, 3.0], [1.0, 2.0], [0.0, 2.0]])
first_half, second_half = attend(x[:3], values[:3]), attend(x[3:], values[3:])
print("each half:", first_half.round(2), second_half.round(2))
print("averaged: ", ((first_half + second_half) / 2).round(2))
print("right:    ", attend(x, values).round(2))

# %% [markdown]
# The second half has the high scores, so it should get nearly all the weight. Each half divided too early, and
# lost the size of its sum. Lesson 05 had the same problem, and needed two passes: no weight is known until the
# whole row has been read.
#
# But this time *we do not need the weights*.

# %% [markdown]
# ## The idea: divide last
#
# Write out one query's output. Its scores are $x_j$, their maximum is $m$, and $v_j$ is the value of token $j$.
# We call $e^{x_j - m}$ a **term**: a weight that has not yet been divided by the sum $s$. That divisor is the
# same for every $j$, so we can divide once, at the end:
#
# $$\text{output} = \sum_j \frac{e^{x_j - m}}{s}\, v_j = \frac{o}{s}
# \qquad\text{where}\qquad s = \sum_j e^{x_j - m} \qquad o = \sum_j e^{x_j - m}\, v_j$$
#
# We call $o$ the **output accumulator**. It has $D$ numbers, however long the row is. Now compare $s$ and $o$.
# They are the same kind of sum! If every value were 1, $o$ would equal $s$.
#
# So when the maximum rises from $m$ to $m'$, lesson 03's rescaling works for $o$ too:
#
# $$\sum_j e^{x_j - m'}\, v_j \;=\; e^{m - m'} \sum_j e^{x_j - m}\, v_j \;=\; e^{m - m'} \cdot o$$
#
# One multiplication corrects every term that was added to $o$. A softmax cannot do that, since its early weights
# are already written to memory. Here we still hold all the terms, as one sum.

# %% [markdown]
# ### Exercise: merge two partial results, with their outputs
#
# A group of keys now has the partial result $(m, s, o)$. Merge those of two groups, `a` and `b`, and
# return the new triple. There is a row for each query: $m$ and $s$ have shape `(N, 1)`, and $o$ has shape
# `(N, D)`. One side may be the empty state, $(-\infty, 0, 0)$. You will need `np.maximum` and `np.exp`.
# *About three lines.*


# %% exercise="merge_outputs"
def merge_outputs(m_a, s_a, o_a, m_b, s_b, o_b):
    """The (m, s, o) of two groups of keys together, given the (m, s, o) of each."""
    ### BEGIN SOLUTION
    m = np.maximum(m_a, m_b)
    factor_a, factor_b = np.exp(m_a - m), np.exp(m_b - m)
    return m, s_a * factor_a + s_b * factor_b, o_a * factor_a + o_b * factor_b
    ### END SOLUTION


# %% check="merge_outputs"
check("merge_outputs", merge_outputs)

# %% [markdown]
# ### Watch the output move
#
# With two features, each value is a point in a plane. The output, a star, is their weighted mean. Your merge adds
# one tile at a time. **Predict** before each step: will the star move a lot, or a little? Then switch off the
# rescaling of $o$, and find where the star goes wrong.

# %%
output_stepper(load_answer("merge_outputs"))

# %% [markdown]
# ## The whole algorithm
#
# A **query block** is `BLOCK_N` queries. We never load its scores: we *compute* a tile from `BLOCK_M` keys, merge
# it, and drop it.

# %%
draw_flash_step()

# %% [markdown] slide="subslide"
# Each query block starts from the empty state. Then, for each tile of keys and values:
#
# | Step | Formula | Shape |
# |---|---|---|
# | compute the scores | $x = \text{queries} \cdot \text{keys}^\top / \sqrt{D}$ | `BLOCK_N × BLOCK_M` |
# | new maximum | $m' = \max(m,\ \text{row maximum of } x)$ | one per row |
# | find the factor | $\text{factor} = e^{m - m'}$ | one per row |
# | compute the terms | $\text{terms} = e^{x - m'}$ | `BLOCK_N × BLOCK_M` |
# | update the sum | $s \leftarrow s \cdot \text{factor} + \text{row sum of terms}$ | one per row |
# | update the output | $o \leftarrow o \cdot \text{factor} + \text{terms} \cdot \text{values}$ | `BLOCK_N × D` |
# | update the maximum | $m \leftarrow m'$ | one per row |
#
# After the last tile, the output is $o / s$. The new terms already use $m'$, so only the old $s$ and $o$ need a
# factor. And $\text{terms} \cdot \text{values}$ is a matrix product, which does the sum over $j$ for every query
# at once.

# %% [markdown]
# ### Exercise: FlashAttention on the CPU
#
# The loops over heads and query blocks are given. Write the loop over the keys, and store the result in `out`.
# There is no mask yet. A slice that runs past the end of an array just stops there, so a ragged last tile needs
# no padding. *About ten lines.*


# %% exercise="flash_attention"
def flash_attention(q, k, v, BLOCK_N=128, BLOCK_M=128):
    """Attention with one tile of scores at a time. q is (B, H, N, D); k and v are (B, H, M, D)."""
    B, H, N, D = q.shape
    M = k.shape[2]
    out = np.empty_like(q)
    for b, h in np.ndindex(B, H):  # every head of every passage
        for first in range(0, N, BLOCK_N):
            rows = slice(first, first + BLOCK_N)
            queries = q[b, h, rows]
            m = np.full((len(queries), 1), -np.inf, np.float32)
            s, o = np.zeros_like(m), np.zeros_like(queries)
            ### BEGIN SOLUTION
            for start in range(0, M, BLOCK_M):
                keys, values = k[b, h, start : start + BLOCK_M], v[b, h, start : start + BLOCK_M]
                scores = queries @ keys.T / math.sqrt(D)
                new_m = np.maximum(m, scores.max(axis=1, keepdims=True))
                factor, terms = np.exp(m - new_m), np.exp(scores - new_m)
                s = s * factor + terms.sum(axis=1, keepdims=True)
                o = o * factor + terms @ values
                m = new_m
            out[b, h, rows] = o / s
            ### END SOLUTION
    return out


# %% check="flash_attention"
check("flash_attention", flash_attention)

# %% [markdown]
# ### Compare with lesson 13
#
# **Predict:** when the text doubles, what happens to each form's temporary memory? And to its time?

# %%
on_cpu = load_answer("flash_attention")
forms = {
    "naive": load_answer("naive_attention"),
    "row-fused": Compiled(load_answer("fused_attention"), parallel=True, reorder_sums=True),  # by Numba
    "flash": lambda q, k, v: on_cpu(q, k, v, 128, 128),
}
costs = attention_costs(forms, lengths=(256, 512, 1024, 2048))

# %% slide="subslide"
draw_costs(costs)

# %% [markdown]
# Both axes are logarithmic, so compare how fast the lines rise. When the text doubles, the matrix of all scores
# grows 4 times. One row of scores per thread is small, but doubles. A tile stays the same: if you hold nothing
# larger, your line is *flat*.
#
# Every form's work still grows 4 times, and on long texts its time does too. FlashAttention computes every score,
# and even adds a little arithmetic. It saves memory, and memory accesses. On a GPU, those accesses take most of
# the naive form's time.

# %% [markdown]
# ## Half of the work is not needed
#
# Under a **causal mask**, query $i$ sees only keys $0$ to $i$. In lesson 07, a tile that was all $-\infty$ caused
# NaN. Now that we compute the scores ourselves, it saves work: such a tile does not change $m$, $s$ or $o$, so we
# can skip it. For one query block, there are three kinds of key tiles:
#
# 1. **Whole** tiles: every query in the block sees every key in the tile. They need no mask.
# 2. Tiles cut by the diagonal, or by the end of the keys. These are masked, score by score.
# 3. Tiles that no query in the block sees. These are skipped.

# %% [markdown]
# ### Exercise: which tiles does a causal block need?
#
# A block takes `BLOCK_N` queries, starting at query `first`. The `M` keys come in tiles of `BLOCK_M`. Count the
# whole tiles, and all the tiles to visit (whole or masked). With both sizes 4, and 16 keys, the block that starts
# at query 8 gives `(2, 3)`. *About three lines.*


# %% exercise="causal_tiles"
def causal_tiles(first, BLOCK_N, BLOCK_M, M):
    """(whole, visited): how many tiles of keys need no mask, and how many are needed at all."""
    ### BEGIN SOLUTION
    seen_by_all = min(first + 1, M)
    seen_by_any = min(first + BLOCK_N, M)
    return seen_by_all // BLOCK_M, math.ceil(seen_by_any / BLOCK_M)
    ### END SOLUTION


# %% check="causal_tiles"
check("causal_tiles", causal_tiles)

# %% [markdown] slide="subslide"
# Your function colours these tiles. What share is skipped as the tiles shrink? And which blocks have the most
# to do? A GPU should start those first, so that none of them is left running alone at the end.

# %%
causal_explorer(load_answer("causal_tiles"))

# %% [markdown]
# That is the whole algorithm, and a good place for a break. Next we run it on a GPU.

# %% [markdown]
# ## Matrix products on a GPU
#
# Nearly all of the arithmetic is in the two matrix products, and a GPU has hardware for just that. Its **tensor
# cores** multiply small matrices of 16-bit numbers, many times faster than ordinary arithmetic can, and add up
# the products in fp32, as in lesson 08.
#
# In a product, many threads use each number. So we load the inputs into **shared memory**: a small, fast memory
# on the multiprocessor that all threads of a block can read. (The left input may also be a fragment. Our terms
# will be one.)
#
# | TileLang | What it does |
# |---|---|
# | `T.alloc_shared(shape, dtype)` | makes a tile in shared memory |
# | `T.copy(source, target)` | copies a whole tile, converting its type; past an edge it reads 0 and writes nothing |
# | `T.gemm(a, b, c)` | **adds** `a @ b` to the fragment `c` ("gemm" is short for general matrix multiply) |
# | `T.gemm(..., transpose_B=True)` | uses `b.T` in place of `b` |
# | `T.gemm(..., clear_accum=True)` | replaces `c`, instead of adding to it |

# %% [markdown] slide="subslide"
# Here is attention's second product, in a single block. It loops over the tiles, and `T.gemm` does the adding.


# %%
@tilelang.jit
def tl_mix(W, V, BLOCK_M: int):
    N, M, D = T.const("N, M, D")
    W: T.Tensor((N, M), T.float16)
    V: T.Tensor((M, D), T.float16)
    Out = T.empty((N, D), T.float32)
    with T.Kernel(1, threads=128):
        weights = T.alloc_shared((N, BLOCK_M), T.float16)
        values = T.alloc_shared((BLOCK_M, D), T.float16)
        o = T.alloc_fragment((N, D), T.float32)
        T.fill(o, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(W[:, k * BLOCK_M : (k + 1) * BLOCK_M], weights)
            T.copy(V[k * BLOCK_M : (k + 1) * BLOCK_M, :], values)
            T.gemm(weights, values, o)
        T.copy(o, Out)
    return Out


# %% [markdown] slide="subslide"
# `T.gemm` needs a GPU from NVIDIA's Ampere generation (sm_80) or later. On an older one, such as a T4, `run` and
# `check` say so and use the simulator.

# %%
torch.manual_seed(0)
w, v = torch.rand(64, 200).half(), torch.randn(200, 64).half()  # half() converts to fp16
print("Kernels with T.gemm:", where_kernels_run({"T.gemm"}))
print("matches PyTorch:", torch.allclose(run(tl_mix, w, v, 64), w.float() @ v.float(), atol=1e-3))

# %% [markdown]
# ### Exercise: scores on the tensor cores
#
# Now the first product, $Q K^\top$, leaving out $\sqrt{D}$. Each block has loaded its queries. Loop over the
# keys, compute each tile of scores, and store it in `S`. *About four lines.*


# %% exercise="scores_kernel"
@tilelang.jit
def tl_scores(Q, K, BLOCK_N: int, BLOCK_M: int):
    """S = Q @ K.T"""
    N, M, D = T.const("N, M, D")
    Q: T.Tensor((N, D), T.float16)
    K: T.Tensor((M, D), T.float16)
    S = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        queries = T.alloc_shared((BLOCK_N, D), T.float16)
        keys = T.alloc_shared((BLOCK_M, D), T.float16)
        scores = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        first = block * BLOCK_N
        T.copy(Q[first : first + BLOCK_N, :], queries)
        ### BEGIN SOLUTION
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            T.copy(K[k * BLOCK_M : (k + 1) * BLOCK_M, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True)
            T.copy(scores, S[first : first + BLOCK_N, k * BLOCK_M : (k + 1) * BLOCK_M])
        ### END SOLUTION
    return S


# %% check="scores_kernel"
check("scores_kernel", tl_scores)

# %% [markdown]
# ## Putting it together
#
# Your kernel writes a tile of scores out, and `tl_mix` reads a tile of weights in. Fuse the two, with the merge
# between them, and the tile never leaves the registers. The given lines below use a few more tools:
#
# - **A grid with three axes** has one block per query block, head and passage.
# - **`T.dynamic`** is like `T.const`, but the size may vary, so one compilation works for any length.
# - **`T.Pipelined`** is `T.Serial` that loads ahead. With two **stages** there is room for two tiles, and the
#   next arrives while this one is in use.
# - **Fast math** lets the compiler use the GPU's `exp2` instruction directly, which rounds tiny results to 0.
# - Threads work in groups of 32, called **warps**. The policy **`BY_ROWS`** makes `T.gemm` give each warp whole
#   rows, so one warp alone can find a row's maximum and sum.

# %% setup=true
BY_ROWS = T.GemmWarpPolicy.FullRow

# %% [markdown] slide="subslide"
# **Predict**, from what you know of softmax kernels:
#
# 1. Past the last key, `T.copy` fills in zeros. Why is that not enough, even with no causal mask?
# 2. In lesson 07, $-\infty - (-\infty)$ made NaN. Why can that not happen here?
# 3. Tensor cores need the terms in 16 bits. Why is that safe, when a 16-bit $s$ or $o$ would not be?
#
# <details><summary>Answers</summary>
#
# 1. A key of zeros gets a score of 0, which takes a share of the weight. It must be masked to $-\infty$.
# 2. Every query sees key 0, so $m$ is finite from the first tile on. A mask that hid the *early* keys would cause
#    NaN again, and need lesson 07's fix.
# 3. A term lies between 0 and 1, and is rounded just once. Sums are rounded at every step, so they stay in fp32.
#
# </details>

# %% [markdown]
# ### Exercise: the FlashAttention kernel
#
# The loads, the first product and the mask are given. In the first gap, write the other steps of the algorithm's
# table. In the second, do the final division. All the fragments are allocated. *About 15 lines.*
#
# - `scores` holds the unscaled $Q K^\top$. Take its maximum, subtract, and only then multiply by `scale`, which
#   holds both $1 / \sqrt{D}$ and $\log_2 e$. Scale *every* exponent that you give to `T.exp2`.
# - Compute the terms in place, in `scores`, and sum them there. Then copy them into `terms`: both inputs of a
#   `T.gemm` must have the same 16-bit type.
# - Give your `T.gemm` the policy `BY_ROWS` too.


# %% exercise="flash_kernel" slide="subslide"
@tilelang.jit(pass_configs={"tl.enable_fast_math": True})
def tl_flash_attention(Q, K, V, causal, dtype, BLOCK_N, BLOCK_M, threads=128, stages=2, mask_all=False):
    """Out = softmax(Q @ K.T / sqrt(D)) @ V for each head. `mask_all` masks even whole tiles, to show the cost."""
    D = T.const("D")
    B, H, N, M = T.dynamic("B, H, N, M")
    Q: T.Tensor((B, H, N, D), dtype)
    K: T.Tensor((B, H, M, D), dtype)
    V: T.Tensor((B, H, M, D), dtype)
    Out = T.empty((B, H, N, D), dtype)
    scale = LOG2_E / T.sqrt(T.cast(D, T.float32))
    blocks = T.ceildiv(N, BLOCK_N)
    with T.Kernel(blocks, H, B, threads=threads) as (block, head, batch):
        queries = T.alloc_shared((BLOCK_N, D), dtype)
        keys = T.alloc_shared((BLOCK_M, D), dtype)
        values = T.alloc_shared((BLOCK_M, D), dtype)
        scores = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        terms = T.alloc_fragment((BLOCK_N, BLOCK_M), dtype)
        o = T.alloc_fragment((BLOCK_N, D), T.float32)
        m = T.alloc_fragment((BLOCK_N,), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        new_m = T.alloc_fragment((BLOCK_N,), T.float32)
        factor = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)

        first = (blocks - 1 - block) * BLOCK_N  # the last query block has the most work: start it first
        seen_by_all = T.min(first + 1, M) if causal else M
        seen_by_any = T.min(first + BLOCK_N, M) if causal else M
        T.copy(Q[batch, head, first : first + BLOCK_N, :], queries)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)
        T.fill(o, 0)
        for k in T.Pipelined(T.ceildiv(seen_by_any, BLOCK_M), num_stages=stages):
            T.copy(K[batch, head, k * BLOCK_M : (k + 1) * BLOCK_M, :], keys)
            T.gemm(queries, keys, scores, transpose_B=True, clear_accum=True, policy=BY_ROWS)
            if mask_all or (k + 1) * BLOCK_M > seen_by_all:  # the tile is not whole
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    seen = T.min(first + i + 1, M) if causal else M
                    scores[i, j] = T.if_then_else(
                        k * BLOCK_M + j < seen, scores[i, j], -T.infinity(T.float32)
                    )
            T.copy(V[batch, head, k * BLOCK_M : (k + 1) * BLOCK_M, :], values)
            ### BEGIN SOLUTION
            T.reduce_max(scores, new_m, dim=1)
            for i in T.Parallel(BLOCK_N):
                new_m[i] = T.max(new_m[i], m[i])
                factor[i] = T.exp2((m[i] - new_m[i]) * scale)
                m[i] = new_m[i]
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                scores[i, j] = T.exp2((scores[i, j] - m[i]) * scale)
            T.reduce_sum(scores, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                s[i] = s[i] * factor[i] + tile_sum[i]
            for i, d in T.Parallel(BLOCK_N, D):
                o[i, d] = o[i, d] * factor[i]
            T.copy(scores, terms)
            T.gemm(terms, values, o, policy=BY_ROWS)
            ### END SOLUTION
        # Every key has now been seen.
        ### BEGIN SOLUTION
        for i, d in T.Parallel(BLOCK_N, D):
            o[i, d] = o[i, d] / s[i]
        ### END SOLUTION
        T.copy(o, Out[batch, head, first : first + BLOCK_N, :])
    return Out


# %% check="flash_kernel"
check("flash_kernel", tl_flash_attention)

# %% [markdown]
# ## On a real model
#
# This is the head of GPT-2 that broke a softmax kernel in lesson 07. We have its queries, keys and values for a
# short story, and the output that the model itself computed from them, in fp32. It is a hard test of the
# rescaling: its scores are big, and each query's best key comes late, just before the diagonal.

# %%
flash = load_answer("flash_kernel")
head, outputs = gpt2_attention(), {}
for dtype in ("float16", "bfloat16"):
    q, k, v = (each[None, None].to(getattr(torch, dtype)) for each in (head.q, head.k, head.v))  # B = H = 1
    outputs[dtype] = run(flash, q, k, v, True, dtype, 64, 64)[0, 0]
    error = (outputs[dtype] - head.output).abs().max()
    rounding = (head.output.to(q.dtype) - head.output).abs().max()
    print(f"{dtype:8}: largest error {error:.4f}; just rounding GPT-2's output would give {rounding:.4f}")

# %% [markdown] slide="subslide"
# Nothing was approximated. Only the rounding to 16 bits differs, and it is visible only when magnified.

# %%
draw_outputs(head.output, outputs["float16"])

# %% [markdown]
# ### What did it read?
#
# **Predict:** how often is each element of `Q` read? Of `K`? Which key is read most, and what if `BLOCK_N` is
# larger?

# %%
for block_n in (64, 128):
    record = simulate(flash, q, k, v, True, "bfloat16", block_n, 64)
    of_q, of_k, _ = (record.reads[name] for name in record.input_names)
    reads = of_k[0, 0, :, 0]
    print(
        f"BLOCK_N = {block_n:3}: reads of a query {of_q.max()}, of the first key {reads[0]}, "
        f"of the last key {reads[-1]}; {record.bytes_read:,} bytes read, {record.bytes_written:,} written"
    )
print(f"the scores alone, in 16 bits, would be {len(head.tokens) ** 2 * 2:,} bytes per read or write")

# %% [markdown]
# Only the output is written. A key is read once by each query block that sees it. So larger blocks mean fewer
# reads, until the registers are full. Most repeated reads come from the L2 cache.

# %% [markdown]
# ## Benchmark
#
# PyTorch's `scaled_dot_product_attention` has several kernels, or **back ends**, and we compare with two:
# FlashAttention-2, which its authors wrote in CUDA, and the one in **cuDNN**, NVIDIA's own library. The problem
# has 4 passages, 16 heads, 4096 tokens and 64 features, causal, in fp16.
#
# With a GPU that runs `T.gemm`, this times your kernel with three settings. Otherwise it shows recorded times of
# the course's kernel, with more. **Predict:** how close can one page of TileLang get?

# %%
times = time_flash(flash)
measured = times.at(4096)
print(times.label)
for name, microseconds in measured.items():
    print(
        f"{name:23}{microseconds:7.0f} µs   ours takes {measured['TileLang'] / microseconds:.2f} times that"
    )

# %% slide="subslide"
draw_settings(times)

# %% [markdown] slide="subslide"
# Every blue bar is the same kernel. In the recording, compare bars that differ in one thing: one stage or two, or
# masking all tiles or only the cut ones. On recent GPUs, TileLang also uses some warps only for loading. This is
# called **warp specialisation**, and "no loading warps" switches it off.
#
# A softmax was limited by memory, so we measured bytes per second. This kernel reuses each byte many times, and
# is limited by arithmetic: it is **compute-bound**. So count floating-point operations, or **FLOPs**. Each
# visible score costs $D$ multiplications and $D$ additions in each of the two products.

# %%
heads, features = 4 * 16, 64
flops = heads * (4096 * 4097 // 2) * 4 * features
print(f"{flops / 1e9:.0f} billion FLOPs, at {flops / measured['TileLang'] / 1e6:.0f} trillion per second")

# %% [markdown]
# ### Longer texts
#
# Back to the memory cost from the start. The kernel needs memory only for its result, so its line grows like the
# text's length, and covers PyTorch's line. The naive form is timed only while its scores fit easily.

# %%
draw_gpu_costs(times)

# %% [markdown]
# ## Where to go from here
#
# Each of these is an idea that you have already used.
#
# - **Overlap.** Our warps do one step at a time: a product, the exponentials, a product. During the exponentials,
#   the tensor cores are idle. [FlashAttention-3](https://arxiv.org/abs/2407.08608) starts the next product first,
#   much as `T.Pipelined` starts the next load.
# - **One query, many keys.** Text generation has one new query per head, so too few blocks. Split the keys among
#   blocks as in lesson 10, and join their triples with your `merge_outputs`. That is called Flash-Decoding.
# - **Training.** The gradient needs the weights, and we kept none. Keep each row's $(m, s)$, as lesson 12 did,
#   and any tile of weights can be recomputed when needed.

# %% [markdown]
# ## Recap
#
# - Attention needs only the weighted mean of the values. So **divide last**, and one pass is enough.
# - The **output accumulator** $o$ is a sum like $s$, and the same factor rescales both.
# - Each tile of scores is computed by **`T.gemm`**, used and dropped, so memory grows with the length, not its
#   square. Under a causal mask, nearly half of the tiles are skipped.
#
# You began with three lines that turned scores into weights. They overflowed, so you subtracted the maximum. The
# maximum was known too late, so you learned to rescale. You have used that one factor, $e^{m - m'}$, across
# tiles, across blocks, in a loss function, and now in a matrix product.
#
# Now choose your own next kernel. The method stays the same: write the plain version, count its bytes, find the
# small partial result that can be merged, try to break it, and measure.
#
# **Next:** if you have not done it yet, [15 · Making it fast](15_making_it_fast.ipynb) shows why a right kernel
# can be slow. [16 · Thread by thread](16_thread_by_thread.ipynb) looks inside a reduction, and
# [17 · Your own kernel](17_your_own_kernel.ipynb) takes you beyond the softmax. To see which exercises you have left,
# run `softmax_lab.progress()`.
