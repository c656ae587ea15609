# %% [markdown]
# # 13 · Attention on the CPU
#
# A language model uses softmax once at its end, to choose a token. It uses it much more often before that, in
# **attention**: the step in which each token of a passage (a text) looks at the others. Every pair of tokens gets
# a score, so twice the tokens make four times the scores.
#
# **Must all those scores exist at once?**
#
# This lesson needs no GPU and no simulator. You will write plain loops, compile them, and time them on your own
# machine. A CPU also has slow memory, fast memory and threads, so the same methods make it fast.

# %% setup=true
import math

import numpy as np
from numba import njit, prange

from softmax_lab import check, hint, load_answer, run, solution
from softmax_lab.lessons.attention import (
    CACHE_LINES,
    LINE_NUMBERS,
    Compiled,
    attention_costs,
    cores,
    draw_attention_sizes,
    draw_costs,
    draw_flat_layout,
    draw_head_weights,
    draw_lanes,
    draw_lines_loaded,
    draw_shared_scratch,
    draw_tile_product,
    draw_times,
    draw_walks,
    gpt2_attention,
    lines_loaded,
    measure,
    measure_once,
    tile_size_slider,
)

# %% [markdown]
# ## Queries, keys and values
#
# The model gives each token three lists of D numbers, called **features**. The **query** says what the token is
# looking for, the **key** says what it offers, and the **value** is what it gives if it is chosen.
#
# Query $i$ scores key $j$ by their **dot product**: multiply feature by feature, and add up. Softmax turns a
# query's scores into weights, and its output is the weighted mean of the values.
#
# $$\text{score}_{ij} = \frac{1}{\sqrt D}\sum_d q_{id}\,k_{jd} \qquad
# \text{weight}_{i} = \text{softmax}(\text{score}_{i}) \qquad
# \text{out}_{id} = \sum_j \text{weight}_{ij}\,v_{jd}$$
#
# A sum of D terms of random sign grows like $\sqrt D$. Dividing by that keeps the scores the same size for any D.
# With N queries and M keys, the scores are again a matrix of N rows and M columns. Usually N = M.

# %% [markdown] slide="subslide"
# Here is one query with three keys. We use **NumPy** in this lesson, because our compiler reads its
# **arrays**. They are much like torch's tensors, with `axis=` for `dim=` and `keepdims=` for `keepdim=`.
#
# **Predict:** which value will the output be closest to?

# %%
query = np.array([3.0, 0.0])
keys = np.array([[0.0, 1.0], [1.0, 0.0], [-1.0, 0.0]])
values = np.array([[10.0, 0.0], [0.0, 10.0], [5.0, 5.0]])

exponentials = np.exp([(query * key).sum() / math.sqrt(2) for key in keys])
shares = exponentials / exponentials.sum()
print("weights:", shares.round(2))
print("output: ", sum(share * value for share, value in zip(shares, values, strict=True)).round(2))

# %% [markdown]
# The second key points the same way as the query, so the output is mostly the second value.

# %% [markdown]
# ## Four axes in flat memory
#
# A model runs H attentions side by side, called **heads**, on a **batch** of B passages. So `q` has the shape
# (B, H, N, D): batch, head, token, feature.
#
# Memory has no **axes** (NumPy's word for dimensions). An array is stored as one sequence, in which the last
# index changes fastest. An axis's **stride** is the distance in memory of one step along it.

# %%
draw_flat_layout(shape=(2, 2, 3, 2), place=(1, 0, 2, 1))

# %% [markdown]
# ### Exercise: find an element
#
# Every `q[b, h, i, d]` needs this calculation. Give the element's position in memory, counting from 0.
# *One line.*


# %% exercise="flat_index"
def flat_index(b, h, i, d, shape):
    """The position of element [b, h, i, d] in the memory of an array of this shape."""
    B, H, N, D = shape
    ### BEGIN SOLUTION
    return ((b * H + h) * N + i) * D + d
    ### END SOLUTION


# %% check="flat_index"
check("flat_index", flat_index)

# %% [markdown]
# ## Two matrix products
#
# The **matrix product** `c = a @ b` takes the dot product of every row of `a` with every column of `b`:
#
# $$c_{ij} = \sum_d a_{id}\,b_{dj}$$
#
# Both of attention's sums have that form. But the keys are rows of `k`, and the product needs them as columns.
# `k.mT`, the **transpose**, swaps the last two axes. Like `@`, it treats the axes before them as a stack of
# separate matrices. Here is one of GPT-2's heads at full length, drawn to scale:

# %%
draw_attention_sizes(tokens=1024, features=64)

# %% [markdown]
# ### Exercise: naive attention
#
# Write the three formulas with no loops. `q` is (B, H, N, D), and `k` and `v` are (B, H, M, D). Build the
# softmax from `np.exp`, `.max` and `.sum`, where `axis=-1` is the last axis. Scores can be large.
# *About 4 lines.*


# %% exercise="naive_attention"
def naive_attention(q, k, v):
    """softmax(q kᵀ / √D) v, for every head of every passage."""
    ### BEGIN SOLUTION
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    terms = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights = terms / terms.sum(axis=-1, keepdims=True)
    return weights @ v
    ### END SOLUTION


# %% check="naive_attention"
check("naive_attention", naive_attention)

# %% [markdown]
# ## A real head
#
# In this head of GPT-2, a token sees only itself and the tokens before it: lesson 07's causal mask. So we give
# each query only those keys. Indexing with `None` adds an axis of length 1, here for B and for H.

# %%
naive = load_answer("naive_attention")
head = gpt2_attention()
q, k, v = (tensor.numpy()[None, None] for tensor in (head.q, head.k, head.v))  # B = H = 1


def attend(i, values):
    return naive(q[:, :, i : i + 1], k[:, :, : i + 1], values[:, :, : i + 1])[0, 0, 0]


outputs = np.array([attend(i, v) for i in range(len(head.tokens))])
print(f"{len(outputs)} tokens; largest difference from GPT-2: {abs(outputs - head.output.numpy()).max():.1e}")

# %% [markdown] slide="subslide"
# To see the weights, we use **one-hot** values: value $j$ is all zeros, except for a 1 at feature $j$. The output
# is then the weights themselves. What job has this head learned?

# %%
one_hot = np.eye(64, dtype=np.float32)[None, None]
draw_head_weights(np.array([attend(i, one_hot)[:12] for i in range(12)]), head.tokens[:12])

# %% [markdown]
# ## What it costs
#
# That head selects the previous token. To do so it scored every pair, and kept every score.
#
# **Predict:** a large model has 32 heads and reads 131,072 tokens. How much memory do its fp32 scores take?

# %%
for tokens in (1024, 8192, 131_072):
    q_bytes, score_bytes = 32 * tokens * 64 * 4, 32 * tokens * tokens * 4
    print(f"{tokens:7,} tokens:  q {q_bytes / 1e9:5.2f} GB,  scores {score_bytes / 1e9:8,.2f} GB")

# %% [markdown]
# No GPU holds that, and it is only an intermediate result: the output has the size of `q`. To avoid it we must
# write the loops of the two `@` ourselves. So first: what makes a loop fast?

# %% [markdown]
# ## Loops, compiled
#
# **Numba** turns a Python function of loops, numbers and arrays into machine code: `njit(f)` is a fast `f`.
# `Compiled(f)` calls `njit` for you in the process that runs the checks, where a wrong index cannot crash your
# notebook. So you need not add `njit`. Here is the formula of the matrix product, as loops:


# %%
def textbook_matmul(a, b):
    (N, D), M = a.shape, b.shape[1]
    c = np.zeros((N, M), np.float32)
    for i in range(N):
        for j in range(M):
            for d in range(D):
                c[i, j] += a[i, d] * b[d, j]
    return c


# %% [markdown] slide="subslide"
# All times in this lesson are measured on your CPU. `measure_once` compiles first, compares the result with
# NumPy's, and keeps the fastest of several calls.

# %%
uniform = np.random.default_rng(0).random
small = uniform((8, 32), np.float32), uniform((32, 32), np.float32)
forms = {"plain Python": textbook_matmul, "compiled": Compiled(textbook_matmul)}
draw_times(measure_once(forms, small, reference=np.matmul))

# %% [markdown]
# ## Cache lines
#
# Once compiled, the loop mostly waits for memory. A CPU keeps recently used data in a **cache**, a small, fast
# memory near its arithmetic units. It never loads one number alone, but a whole **cache line** of neighbours,
# usually 16 fp32 numbers. When the cache is full, it drops a line that was not used recently.
#
# So strides matter. In which of these two orders does the innermost loop above read `b`?

# %%
draw_walks(line=LINE_NUMBERS)

# %% [markdown]
# ### Exercise: walk along the rows
#
# `b[d, j]` goes down a column. In a large matrix, each cache line is dropped before the next column uses it.
#
# The three loops can be nested in any order, and give the same product. Find an order whose innermost loop never
# goes down a column. The check counts the cache lines loaded. *4 lines.*


# %% exercise="reordered_matmul"
def reordered_matmul(a, b):
    """a @ b, with an innermost loop that moves only along rows."""
    (N, D), M = a.shape, b.shape[1]
    c = np.zeros((N, M), np.float32)
    ### BEGIN SOLUTION
    for i in range(N):
        for d in range(D):
            for j in range(M):
                c[i, j] += a[i, d] * b[d, j]
    ### END SOLUTION
    return c


# %% check="reordered_matmul"
check("reordered_matmul", reordered_matmul)

# %% [markdown]
# ## Count, then time
#
# `lines_loaded` simulates a toy cache, tiny like our matrices, on every read and write of a function.
#
# **Predict:** with 4 numbers to a line, by what factor will the loads fall?

# %%
reordered = load_answer("reordered_matmul")
print(
    f"The toy cache holds {CACHE_LINES} lines of {LINE_NUMBERS} numbers, and b has {small[1].size} numbers."
)
loads = {"textbook": lines_loaded(textbook_matmul, *small), "reordered": lines_loaded(reordered, *small)}
draw_lines_loaded(loads)

# %% [markdown] slide="subslide"
# Now the real cache, with a `b` of several megabytes. Both functions do exactly the same arithmetic. (The
# speed-up also has a second cause: see *Which loop to vectorise?* below.)

# %%
large_a, large_b = uniform((64, 1500), np.float32), uniform((1500, 1500), np.float32)
forms = {"textbook": Compiled(textbook_matmul), "reordered": Compiled(reordered)}
orders = measure_once(forms, (large_a, large_b), reference=np.matmul)
draw_times(orders)

# %% [markdown]
# ## Reuse what is in the cache
#
# A cache line is now used in full, but only once: each row of `a` loads all of `b` into the cache again. You know
# the fix. Cut the matrices into **tiles** that fit in the cache. Take one tile each of `a`, `b` and `c`, and
# finish their work before the next. This is a **blocked** product.
#
# Each tile of `c` is a sum of small products. Tiles at the edges, in grey, are **ragged**: smaller than the rest.

# %%
draw_tile_product(n=7, d=10, m=11, tile=4)

# %% [markdown] slide="subslide"
# Three mistakes are common when you cut a length into tiles. On a GPU, TileLang guarded the edges. Numba checks
# no index, and silently uses the memory past the end.
#
# | Mistake | For 10 elements in tiles of 4 | Stays hidden when |
# |---|---|---|
# | rounding the number of tiles down | elements 8 and 9 are left out | the tile divides the length |
# | giving the last tile its full size | elements 10 and 11 are used | the tile divides the length |
# | stepping by the number of tiles | tiles start at 0, 3, 6, not 0, 4, 8 | there are 4 tiles of 4 |
#
# A test on 16 × 16 matrices in tiles of 4 hides all three.
#
# One tool before you start. A negative index counts from the end, so Numba tests the sign of any index that might
# be negative. That test makes a loop several times slower. `span` is a `range` of **unsigned** integers, which
# have no sign to test.


# %% setup=true
@njit
def span(start, stop):
    return range(np.uint64(start), np.uint64(stop))


# %% [markdown]
# ### Exercise: a blocked product
#
# Use square tiles of side `tile`, for any N, D and M. Three outer `range` loops choose the tiles. Three inner
# `span` loops, in your fast order, multiply them. *About 7 lines.*
#
# The check first runs your loops as plain Python and watches every index. Only then does it compile them.


# %% exercise="blocked_matmul"
def blocked_matmul(a, b, tile):
    """a @ b, a tile at a time."""
    (N, D), M = a.shape, b.shape[1]
    c = np.zeros((N, M), np.float32)
    ### BEGIN SOLUTION
    for i0 in range(0, N, tile):
        for j0 in range(0, M, tile):
            for d0 in range(0, D, tile):
                for i in span(i0, min(i0 + tile, N)):
                    for d in span(d0, min(d0 + tile, D)):
                        for j in span(j0, min(j0 + tile, M)):
                            c[i, j] += a[i, d] * b[d, j]
    ### END SOLUTION
    return c


# %% check="blocked_matmul"
check("blocked_matmul", blocked_matmul)

# %% [markdown]
# ## Which tile size?
#
# **Predict:** a larger tile reuses each line more. Will the number of loads keep falling as the tile grows?

# %%
blocked = load_answer("blocked_matmul")
by_tile = {f"tiles of {tile}": lines_loaded(blocked, *small, tile) for tile in (2, 4, 8, 16, 32)}
draw_lines_loaded({"no tiles": loads["reordered"], **by_tile})

# %% [markdown]
# A tile narrower than a line wastes part of every load. Wider tiles need fewer loads, until the tile that your
# loops reuse no longer fits in the cache. Then the gain is lost.

# %% [markdown] slide="subslide"
# A real CPU has two or three caches, each larger and slower than the one before. Very short loops waste time at
# each start and end. So measure. This cell times your loops at each size, and the slider shows the results.

# %%
inputs = {tile: (large_a, large_b, tile) for tile in (8, 16, 32, 64, 128, 256, 512, 1024, 2048)}
times = measure({"blocked": Compiled(blocked)}, inputs, reference=lambda a, b, tile: a @ b)
tile_size_slider(times["blocked"], untiled=orders["reordered"], shape=large_b.shape)

# %% [markdown]
# Look up your CPU's cache sizes. In which cache does the best tile fit? If no time is below the dashed line, your
# cache may hold all of `b`: make `large_a` and `large_b` larger, and run the timings again.

# %% [markdown]
# ## Which loop to vectorise?
#
# A CPU can work on several neighbouring numbers with one **vector instruction**, each in its own **lane**. The
# compiler tries to **vectorise** the innermost loop: to run 4, 8 or 16 of its steps at once. That was the
# second cause of your reordered product's speed.
#
# For attention's scores, either of two loops can be innermost:

# %%
draw_lanes()

# %% [markdown] slide="subslide"
# Across features, the numbers are already neighbours. But they go into one sum, and adding in another order
# changes the rounding (lesson 08). So the compiler needs permission to do that. Across keys, no sum changes,
# but the stride is D: we must first copy them into columns.


# %%
def features_innermost(q, k):
    scores = np.empty((len(q), len(k)), np.float32)
    for i in range(len(q)):
        for j in range(len(k)):
            dot = np.float32(0)  # a plain 0.0 is a float64, so a vector would have half as many lanes
            for d in range(q.shape[1]):
                dot += q[i, d] * k[j, d]
            scores[i, j] = dot
    return scores


# %% slide="subslide"
def keys_innermost(q, k):
    columns = k.T.copy()
    scores = np.zeros((len(q), len(k)), np.float32)
    for i in range(len(q)):
        for feature in range(q.shape[1]):
            for j in range(len(k)):
                scores[i, j] += q[i, feature] * columns[feature, j]
    return scores


# %% [markdown] slide="subslide"
# We time both, and the first again with `reorder_sums=True`, which gives permission.
#
# **Predict:** which one of the three will be much slower than the other two?

# %%
forms = {
    "features innermost": Compiled(features_innermost),
    "the same, sums reordered": Compiled(features_innermost, reorder_sums=True),
    "keys innermost": Compiled(keys_innermost),
}
draw_times(measure_once(forms, (head.q, head.k), reference=lambda q, k: q @ k.T))

# %% [markdown]
# The rule: **the innermost loop should have stride 1, and steps that do not wait for each other.** We will go
# across features and let the sums be reordered, since that needs no copy.

# %% [markdown]
# ## One row at a time
#
# Now back to our question. A row of the output needs one row of weights, and that needs one row of scores. So
# **fuse** the three steps: compute one query's whole output, and then discard its scores.
#
# A small temporary array like that row is called **scratch**. It holds M numbers, not N × M, and it stays in the
# cache.

# %%
draw_attention_sizes(tokens=1024, features=64, one_row=True)

# %% [markdown]
# ## Threads
#
# The queries are independent, so we can divide them among the CPU's **cores**, with a thread on each. Change
# `range` to `prange`, and compile with `parallel=True`. Like `T.Parallel`, it is your promise that the steps are
# independent, and nothing checks it.
#
# **Predict:** this function is right on one thread. How many rows will it get wrong on several?


# %%
def row_shares(x):
    out = np.empty_like(x)
    scratch = np.empty(x.shape[1], np.float32)
    for i in prange(len(x)):
        scratch[:] = np.exp(x[i])
        out[i] = scratch / scratch.sum()
    return out


# %% slide="subslide"
def wrong_rows(compiled, x):
    right = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    return [int((~np.isclose(compiled(x), right, rtol=1e-3)).any(axis=1).sum()) for attempt in range(5)]


print(f"wrong rows of {len(large_b)} in five runs, on {cores()} thread(s):", end=" ")
print(run(wrong_rows, Compiled(row_shares, parallel=True), large_b))
draw_shared_scratch()

# %% [markdown]
# All threads share one `scratch`, and overwrite each other's numbers: a **data race**. With luck, or one core,
# every count is 0. So the next check records which step uses which element.

# %% [markdown]
# ### Exercise: row-fused attention
#
# Make one `prange` over all B·H·N queries, so that even a single head keeps every core busy. Get `b`, `h` and
# `i` back from the step's number with `//` and `%`. Then, for that query:
#
# 1. compute its M scores into scratch;
# 2. find their maximum, m;
# 3. loop over the keys again: add each $e^{\text{score} - m}$ to the sum s, and its product with the key's value
#    to the output;
# 4. divide the output by s. That is D divisions; dividing the weights would take M.
#
# Start sums from `np.float32(0)`, and keep the features innermost. *About 17 lines.*


# %% exercise="fused_attention"
def fused_attention(q, k, v):
    """Attention, one query at a time, with the queries shared among threads."""
    B, H, N, D = q.shape
    M = k.shape[2]
    scale = np.float32(1 / math.sqrt(D))
    out = np.zeros((B, H, N, D), np.float32)
    ### BEGIN SOLUTION
    for row in prange(B * H * N):
        b, h, i = row // (H * N), row // N % H, row % N
        scores = np.empty(M, np.float32)  # made inside the prange, so no other thread has it
        for j in range(M):
            dot = np.float32(0)
            for d in range(D):
                dot += q[b, h, i, d] * k[b, h, j, d]
            scores[j] = dot * scale
        m = scores.max()
        s = np.float32(0)
        for j in range(M):
            term = np.exp(scores[j] - m)
            s += term
            for d in range(D):
                out[b, h, i, d] += term * v[b, h, j, d]
        for d in range(D):
            out[b, h, i, d] /= s
    ### END SOLUTION
    return out


# %% check="fused_attention"
check("fused_attention", fused_attention)

# %% [markdown]
# ## Memory and time
#
# **Temporary memory** is the most array memory that a function uses at once, without its inputs and result. We
# measure it, and the time, for two heads of 64 features.
#
# **Predict:** when the tokens double, what happens to each form's memory? And to its time?

# %%
fused = load_answer("fused_attention")
forms = {"naive": naive}
for threads in sorted({1, cores()}):
    forms[f"fused, threads: {threads}"] = Compiled(fused, parallel=True, reorder_sums=True, threads=threads)
costs = attention_costs(forms, lengths=(64, 128, 256, 512, 1024))

# %% slide="subslide"
draw_costs(costs)

# %% [markdown] slide="subslide"
# Both axes are **logarithmic**: each step is a multiplication. The last doubling of tokens gave:

# %%
for name, cost in costs.items():
    *_, before, after = cost.values()
    memory, time = after.temporary_bytes / before.temporary_bytes, after.seconds / before.seconds
    print(f"{name:18}  memory × {memory:.1f}   time × {time:.1f}")

# %% [markdown]
# With fusing, the memory grows at most like N, not like N². The time grows as before, since every pair of tokens
# is still scored. More threads divide the time if their cores are free, and each adds a row of scratch. On a busy
# machine they wait for each other, and can even be slower than one thread.

# %% [markdown] slide="subslide"
# The naive form may be faster, because NumPy's `@` is a blocked product that has been tuned for years. Ours is
# not blocked: each query loads all of `k` and `v` into the cache, as each row of `a` did with `b`.
#
# You know the fix: let a tile of queries share a tile of keys. But then a query's scores arrive one tile at a
# time. Can we take their exponentials before we know their maximum?

# %% [markdown]
# ## Recap
#
# - Attention is two matrix products with a softmax between them. Done naively, it stores **N × M scores** for
#   each head.
# - Memory moves in **cache lines**: loop along rows, reuse a cached **tile**, and handle the ragged edge.
# - **Fusing** by rows needs only M numbers of scratch, and each thread must have its own.
#
# Lesson 03 solved the problem of a row that arrives in tiles. Next we use that solution again.
#
# **Next:** [14 · FlashAttention](14_flash_attention.ipynb).
