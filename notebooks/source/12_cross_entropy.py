# %% [markdown]
# # 12 · Cross-entropy
#
# A language model learns from its errors. It scores every token that might come next, and the softmax turns the
# scores into weights. Then we look up the real next token. Only **one** weight in each row is used: the weight of
# that token.
#
# **Must we write out fifty thousand weights to use one? And how does that one number teach the model?**
#
# You will write a kernel that finds the loss without storing any weight. Two more kernels will compute gradients,
# so that PyTorch can train with your code.

# %% setup=true
import math

import tilelang
import tilelang.language as T
import torch
import torch.nn.functional as F

import softmax_lab
from softmax_lab import check, hint, load_answer, run, simulate, solution
from softmax_lab.lessons.cross_entropy import (
    bars,
    descent,
    draw_finished_operators,
    draw_loss_curve,
    draw_loss_times,
    draw_lost_losses,
    draw_running_pairs,
    gpt2_logits,
    gpu,
    time_cross_entropy,
)

LOG2_E = math.log2(math.e)

# %% [markdown]
# ## How wrong was that?
#
# Here are the eight places in lesson 01's story of the baker, and the real next word at each. Its column is the
# row's **target**, $t$. Indexing with two lists, `weights[rows, targets]`, picks one element from each row.

# %%
gpt2 = gpt2_logits()
logits, rows = gpt2.logits, torch.arange(8)
next_words = ["York", "morning", "out", "bed", "cup", "of", "Her", "and"]
named = [dict(zip(*gpt2.top(row, 20), strict=True)) for row in range(8)]  # for each row, {word: column}
targets = torch.stack([columns[word] for columns, word in zip(named, next_words, strict=True)])
chances = torch.softmax(logits, dim=1)[rows, targets]
labels = [f"{ending} → {word}" for ending, word in zip(gpt2.endings(3), next_words, strict=True)]

# %% [markdown] slide="subslide"
# Write $y_j$ for the weight of column $j$. The **cross-entropy loss** of a row says how wrong the model was:
#
# $$\text{loss} = -\log y_t$$
#
# If the target's weight is 1, the loss is 0. Each halving of that weight adds the same amount. The logarithm is
# the natural one, which undoes $e^x$.

# %%
draw_loss_curve(labels, chances)

# %% [markdown]
# ## The obvious way
#
# Take the softmax, then the logarithm. PyTorch's softmax shifts by the maximum, so it cannot overflow
# (lesson 02).
#
# **Predict:** an untrained model makes very bad guesses, so the target could be any token. In fp16, for what
# share of GPT-2's tokens would this loss be infinite?

# %%
obvious = -torch.log(torch.softmax(logits.half(), dim=1))
print(f"the loss is infinite for {obvious.isinf().sum():,} of {obvious.numel():,} possible targets")

# %% [markdown] slide="subslide"
# A weight that underflows to 0 does no harm in a sum, but $\log 0 = -\infty$, as lesson 08 warned. Training
# averages the losses of many rows, called a **batch**, and one ∞ makes that mean ∞. A wider type only fails
# later:

# %%
draw_lost_losses()

# %% [markdown]
# ## Skip the weight
#
# The loss itself is easy to store. Only the weight, an intermediate result, is too small. So do not compute it. A
# logarithm turns division into subtraction, and undoes the exponential:
#
# $$\log y_j = \log \frac{e^{\,x_j - m}}{s} = (x_j - m) - \log s$$
#
# This is the **log-softmax**. The one logarithm left is safe: $s$ lies between 1 and $M$, because the largest
# score adds exactly 1 to it, and no score adds more.
#
# The brackets matter. $x_j - (m + \log s)$ is equal in algebra, but adding a large $m$ rounds away digits of
# $\log s$. This is cancellation (lesson 07).

# %% [markdown]
# ### Exercise: log-softmax
#
# Row by row, without PyTorch's own `log_softmax`. A masked score of $-\infty$ should come out as $-\infty$, and
# nothing else should. A row may be as wide as GPT-2's. *About 2 lines.*


# %% exercise="log_softmax"
def log_softmax(x):
    """The logarithm of each row's softmax, even where the softmax itself would underflow."""
    ### BEGIN SOLUTION
    shifted = x - x.amax(dim=1, keepdim=True)
    return shifted - torch.log(torch.exp(shifted).sum(dim=1, keepdim=True))
    ### END SOLUTION


# %% check="log_softmax"
check("log_softmax", log_softmax)

# %% [markdown]
# Here are the same fp16 scores again. As in lesson 08, we compute in fp32 and round the result to fp16.

# %%
safe = -load_answer("log_softmax")(logits.half().float()).half()
print(f"infinite losses: {safe.isinf().sum()}; the largest is {safe.max():.1f}")

# %% [markdown]
# ## Fuse scale and mask
#
# Scores often change before softmax. They are multiplied by a **scale**, which is 1 / temperature (lesson 01),
# and a mask excludes some tokens. In PyTorch that is three kernels, and each reads and writes the whole matrix:
#
# ```python
# torch.log_softmax((x * scale).masked_fill(~allowed, -math.inf), dim=1)  # ~ means "not"
# ```
#
# But scaling and masking look at one score at a time. A kernel can do both as it loads each score into a
# register. So we can **fuse** the three kernels into one. Here is lesson 08's safe exponential again, for all of
# this lesson's kernels. `T.log` is the natural logarithm.


# %% setup=true
def tl_safe_exp(x, m):
    """exp(x - m) in fp32, for one score x and a maximum m that is at least x."""
    x, m = T.cast(x, T.float32), T.cast(m, T.float32)
    return T.exp2((x - T.if_then_else(m == -T.infinity(T.float32), 0.0, m)) * LOG2_E)


# %% [markdown]
# ### Exercise: scale, mask and log-softmax in one
#
# One tile holds the whole row. `ALLOWED[j]` is true where column `j` may be chosen, and at least one is. The
# others get no weight, and must come out as $-\infty$. Python's `and` works in a kernel. You will need the scores
# again after the sum, so put their exponentials in `terms`. *About 8 lines.*


# %% exercise="fused_log_softmax"
@tilelang.jit
def tl_log_softmax(A, ALLOWED, SCALE: float, BLOCK_M: int):
    """B[row] = log_softmax(A[row] * SCALE), over the allowed columns. BLOCK_M is at least M."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    ALLOWED: T.Tensor((M,), T.bool)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        terms = T.alloc_fragment((BLOCK_M,), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        ### BEGIN SOLUTION
        for j in T.Parallel(BLOCK_M):
            tile[j] = T.if_then_else(j < M and ALLOWED[j], A[row, j] * SCALE, -T.infinity(T.float32))
        T.reduce_max(tile, m, dim=0)
        for j in T.Parallel(BLOCK_M):
            terms[j] = tl_safe_exp(tile[j], m[0])
        T.reduce_sum(terms, s, dim=0)
        for j in T.Parallel(BLOCK_M):
            B[row, j] = (tile[j] - m[0]) - T.log(s[0])
        ### END SOLUTION
    return B


# %% check="fused_log_softmax"
check("fused_log_softmax", tl_log_softmax)

# %% [markdown] slide="subslide"
# Take GPT-2's top six words after "drank a". It is morning, so we mask "beer" and "pint" (of beer).
#
# **Predict:** where does their weight go? What does a scale of 3 do?

# %%
drinks, columns = gpt2.top(4, 6)
drink_scores = logits[4, columns][None, :]
allowed = torch.tensor([drink not in ("beer", "pint") for drink in drinks])
fused = load_answer("fused_log_softmax")
masked = {f"masked, scale {c:g}": run(fused, drink_scores, allowed, c, 128).exp()[0] for c in (1.0, 3.0)}
bars(drinks, {"plain": drink_scores.softmax(1)[0], **masked}, limit=1)

# %% [markdown]
# ## Fuse the loss too
#
# `F.cross_entropy`, PyTorch's loss, writes out the whole log-softmax, and then picks one element from each row.
# We can pick first:
#
# $$\text{loss} = (m - x_t) + \log s$$
#
# That needs only the pair $(m, s)$ and one score. Lesson 03's second pass over the row is gone: its only job was
# to write the weights. So a row of **any** width is read once, and the block does not have to keep it.

# %%
N, M = 4096, logits.shape[1]  # a training batch: one row for each token of the text
print(f"scores in bf16: {N * M * 2 / 1e6:,.0f} MB, and as much again for their log-softmax")
print(f"loss, m and s in fp32: {3 * N * 4 / 1e6:.2f} MB")

# %% [markdown]
# ## Reduce once
#
# Lesson 07's first pass would work, but it does two reductions for every tile. In a reduction, the block's
# threads stop and exchange values. While they wait, they load nothing.
#
# The merge works in any order, so we may group the scores as we like. Column $j$ of the tile gets one score from
# every tile, and always belongs to the same thread. Keep a **partial result** for each column: a partial maximum
# $m_j$ and sum $s_j$. Then threads exchange nothing until the row ends.

# %%
draw_running_pairs(torch.tensor([1.0, 3, 0, 2, 2, 1, 4, 0, 0, 3, 1]), block_m=4)

# %% [markdown] slide="subslide"
# You know both steps. A single score $x$ has the pair $(x, 1)$, so lesson 03's merge adds it to a partial result:
#
# $$m_\text{new} = \max(m_j, x) \qquad\qquad s_j \leftarrow s_j \, e^{\,m_j - m_\text{new}} + e^{\,x - m_\text{new}}
# \qquad\qquad m_j \leftarrow m_\text{new}$$
#
# At the end, merge all the partial results, like lesson 10's slices:
#
# $$m = \max_j m_j \qquad\qquad s = \sum_j s_j \, e^{\,m_j - m}$$
#
# That is two exponentials per score, where lesson 07's first pass took one. We expect that the GPU has time for
# them while it waits for memory.

# %% [markdown]
# ### Exercise: the fused cross-entropy
#
# Loop over the tiles, merge the partial results into `m[0]` and `s[0]`, and store the loss. The given last lines
# save the pair. `TARGETS[row]` is the column $t$. Any score except $x_t$ may be $-\infty$.
#
# Fill `tile` in one loop, casting to fp32, and update the partial results in a second. Then a tile's loads can
# all overlap. *About 13 lines.*


# %% exercise="cross_entropy_kernel"
@tilelang.jit
def tl_cross_entropy(A, TARGETS, BLOCK_M: int, THREADS: int, dtype: str):
    """Each row's loss, and its pair (m, s), in one read of A."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    TARGETS: T.Tensor((N,), T.int64)
    LOSS = T.empty((N,), T.float32)
    MAXES = T.empty((N,), T.float32)
    SUMS = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        partial_m = T.alloc_fragment((BLOCK_M,), T.float32)
        partial_s = T.alloc_fragment((BLOCK_M,), T.float32)
        m = T.alloc_fragment((1,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        T.fill(partial_m, -T.infinity(T.float32))
        T.fill(partial_s, 0)
        ### BEGIN SOLUTION
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                at = k * BLOCK_M + j
                tile[j] = T.if_then_else(at < M, T.cast(A[row, at], T.float32), -T.infinity(T.float32))
            for j in T.Parallel(BLOCK_M):
                new_m = T.max(partial_m[j], tile[j])
                partial_s[j] = partial_s[j] * tl_safe_exp(partial_m[j], new_m) + tl_safe_exp(tile[j], new_m)
                partial_m[j] = new_m

        T.reduce_max(partial_m, m, dim=0)
        for j in T.Parallel(BLOCK_M):
            partial_s[j] = partial_s[j] * tl_safe_exp(partial_m[j], m[0])
        T.reduce_sum(partial_s, s, dim=0)
        LOSS[row] = (m[0] - T.cast(A[row, TARGETS[row]], T.float32)) + T.log(s[0])
        ### END SOLUTION
        MAXES[row] = m[0]
        SUMS[row] = s[0]
    return LOSS, MAXES, SUMS


# %% check="cross_entropy_kernel"
check("cross_entropy_kernel", tl_cross_entropy)

# %% [markdown] slide="subslide"
# Now we run it on GPT-2's whole rows, and compare with PyTorch in float64. `reduction="none"` asks for each row's
# loss, not their mean.

# %%
forward_kernel = load_answer("cross_entropy_kernel")
record = simulate(forward_kernel, logits, targets, 2048, 256, "float32")
ours, theirs = record.result[0], F.cross_entropy(logits.double(), targets, reduction="none")
print(f"largest difference: {(ours - theirs).abs().max():.1e}")
print(f"{record.bytes_read:,} bytes read, and {record.bytes_written} written")
bars(labels, {"our loss": ours, "PyTorch's": theirs})

# %% [markdown]
# ## Is it faster?
#
# Here is the training batch, in bf16. With a GPU, your kernel is compiled and timed with a few tile sizes and
# thread counts. Otherwise you see a recording of the course's answer. Below it is the course's finished loss,
# `softmax_lab.cross_entropy`.
#
# **Predict:** PyTorch must at least read the matrix and write one as large. We only read it. What speed-up do
# the bytes suggest?

# %%
timed = time_cross_entropy(forward_kernel)
draw_loss_times(timed.times, timed.label)

# %% slide="subslide"
print(timed.summary())

# %% [markdown]
# The bytes suggest at least 2, but other costs count. The width is odd, so most rows are not aligned, and the
# kernel loads two bytes at a time, not sixteen. It also takes those two exponentials. The grey bar has neither
# cost: it only reads the matrix and adds it up. Compare the settings too: `BLOCK_M / THREADS` is how many loads
# each thread can have in progress at once.
#
# The memory saved may matter more than the time: it leaves room for a larger batch.

# %% [markdown] slide="subslide"
# The finished kernel has your formula and your one read. It removes the two other costs:
#
# - It loads the few scores at each end of a row one at a time. All the rest is then aligned, and comes in
#   sixteen bytes at a time.
# - A thread loads 32 scores and finds their maximum **first**. Then it rescales its sum once for all 32, so there
#   is about one exponential per score.

# %% [markdown]
# ## The gradient
#
# To learn, the model must know how to change each score so that the loss falls. We can measure this. Raise one
# score by a tiny $h$, and divide the change in the loss by $h$. That ratio is the **derivative** for that score.
# The list of all the derivatives is the **gradient**.
#
# **Predict:** the baker drank a *cup*. Which of the six derivatives is negative? Which other one is largest?

# %% slide="subslide"
x, cup, h = drink_scores.double(), torch.tensor([drinks.index("cup")]), 1e-6
raised = x + h * torch.eye(6, dtype=torch.float64)  # six copies of the row; in copy j, score j is raised
gradient = (F.cross_entropy(raised, cup.repeat(6), reduction="none") - F.cross_entropy(x, cup)) / h
bars(drinks, {"weight": x.softmax(1)[0], "gradient": gradient})

# %% [markdown]
# ## The gradient is the weights
#
# Only the target's entry is 1 lower. To see why, raise $x_j$ by a tiny $h$ in $(m - x_t) + \log s$. Keep $m$,
# since any shift gives the same loss. The term $e^{x_j - m}$ is multiplied by $e^h \approx 1 + h$. It is the
# share $y_j$ of $s$, so $s$ is multiplied by $1 + y_j h$. That adds $\log(1 + y_j h) \approx y_j h$ to the loss.
# If $j$ is the target, $-x_t$ also subtracts $h$. Divide by $h$:
#
# $$\text{grad}_j = \begin{cases} y_j - 1 & \text{if } j = t \\ y_j & \text{otherwise} \end{cases}$$

# %% [markdown] slide="subslide"
# Training moves the scores a little **against** the gradient, many times. This is **gradient descent**. Suppose
# that the real word was "pint", and drag the slider. Which wrong word's score falls fastest? Why does the
# learning slow down?

# %%
descent(drinks, drink_scores[0], target="pint")

# %% [markdown]
# ## Forward, then backward
#
# PyTorch finds gradients with **autograd**. The **forward pass** computes the result, and records each step. The
# **backward pass** visits the steps in reverse. Each step gets $g$, the gradient of the final result with respect
# to its *outputs*, and returns the gradient for its *inputs*.
#
# The derivatives of the steps multiply: this is the **chain rule**. If the final result is the mean of $N$
# losses, each row's loss gets $g = 1/N$, and that row's gradient is multiplied by $g$.
#
# But the gradient needs the weights, which we never stored! We did store $m$ and $s$, so one exponential gives
# any weight from its score. Using more arithmetic to save memory is called **recomputation**.

# %% [markdown]
# ### Exercise: the loss, backward
#
# `G[row]` is that row's $g$. Nothing is reduced, so the tiles are independent: block `(row, p)` takes the
# `BLOCK_M` columns of tile `p`. Work in fp32, and round to `dtype` once. *About 5 lines.*


# %% exercise="cross_entropy_backward"
@tilelang.jit
def tl_cross_entropy_backward(A, TARGETS, MAXES, SUMS, G, BLOCK_M: int, dtype: str):
    """GRAD[row, j] is the derivative of the final result with respect to A[row, j]."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), dtype)
    TARGETS: T.Tensor((N,), T.int64)
    MAXES: T.Tensor((N,), T.float32)
    SUMS: T.Tensor((N,), T.float32)
    G: T.Tensor((N,), T.float32)
    GRAD = T.empty((N, M), dtype)
    with T.Kernel(N, T.ceildiv(M, BLOCK_M), threads=128) as (row, p):
        ### BEGIN SOLUTION
        for j in T.Parallel(BLOCK_M):
            column = p * BLOCK_M + j
            weight = tl_safe_exp(A[row, column], MAXES[row]) / SUMS[row]
            is_target = T.if_then_else(column == TARGETS[row], 1.0, 0.0)
            GRAD[row, column] = T.cast((weight - is_target) * G[row], dtype)
        ### END SOLUTION
    return GRAD


# %% check="cross_entropy_backward"
check("cross_entropy_backward", tl_cross_entropy_backward)

# %% [markdown]
# ## Use it in PyTorch
#
# Autograd cannot see inside a kernel. A `torch.autograd.Function` tells it which two kernels form a pair. `ctx`
# carries tensors from `forward` to `backward`, which returns a gradient for each input. The targets are integers,
# so theirs is `None`. `detach()` gives a tensor's values without autograd's record.

# %%
backward_kernel = load_answer("cross_entropy_backward")


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, targets):
        loss, m, s = run(forward_kernel, x.detach(), targets, 2048, 256, "float32")
        ctx.save_for_backward(x, targets, m, s)
        return loss

    @staticmethod
    @torch.autograd.function.once_differentiable  # second derivatives would need a third kernel
    def backward(ctx, g):
        x, targets, m, s = ctx.saved_tensors
        return run(backward_kernel, x.detach(), targets, m, s, g.contiguous(), 2048, "float32"), None


# %% [markdown] slide="subslide"
# `requires_grad_()` asks autograd to record the steps on a tensor, and `backward()` puts its gradient in `.grad`.
# We add two PyTorch steps, a temperature before our loss and a mean after it. The gradient must go through all
# three.


# %%
def gradient_by(loss_of, scores):
    x = scores.clone().requires_grad_()
    loss_of(x / 2, targets).mean().backward()
    return x.grad


ours, theirs = gradient_by(CrossEntropy.apply, logits), gradient_by(F.cross_entropy, logits.double())
print(f"{ours.numel():,} derivatives; largest relative difference {(ours / theirs - 1).abs().max():.1e}")

# %% [markdown]
# ## Softmax, backward
#
# In attention the softmax is not the last step: all its weights are used, so each gets its own derivative, $g_j$.
#
# Raise $x_j$ by $h$ again. The divisor $s$ grows by the fraction $y_j h$, so **every** weight $y_i$ loses
# $y_i y_j h$. Weight $j$ also gains $y_j h$, from its own term. Multiply each change by its $g$, add up, and
# divide by $h$:
#
# $$\text{grad}_j = y_j \, (g_j - d) \qquad\qquad d = \sum_i y_i \, g_i$$
#
# $d$ is the weighted mean of $g$. Weights add up to 1, so one can only gain what the others lose. What matters is
# whether $g_j$ is above or below $d$.

# %% [markdown] slide="subslide"
# **Predict:** what is the gradient if every $g_j$ is 5?
#
# <details><summary>Answer</summary>
#
# All 0. Then $d = 5$ as well. Moving weight from one column to another changes nothing if all have the same $g$.
#
# </details>

# %% [markdown]
# ### Exercise: softmax, backward
#
# `Y` holds the weights from the forward pass, so you need no scores and no exponential. The given lines load a
# whole row of each input. Past the row's end they load 0: is that the right padding this time? *About 5 lines.*


# %% exercise="softmax_backward"
@tilelang.jit
def tl_softmax_backward(Y, G, BLOCK_M: int):
    """The gradient for the scores, from the gradient G for their weights Y. BLOCK_M is at least M."""
    N, M = T.const("N, M")
    Y: T.Tensor((N, M), T.float32)
    G: T.Tensor((N, M), T.float32)
    GRAD = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        y = T.alloc_fragment((BLOCK_M,), T.float32)
        g = T.alloc_fragment((BLOCK_M,), T.float32)
        terms = T.alloc_fragment((BLOCK_M,), T.float32)
        d = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            y[j] = T.if_then_else(j < M, Y[row, j], 0.0)
            g[j] = T.if_then_else(j < M, G[row, j], 0.0)
        ### BEGIN SOLUTION
        for j in T.Parallel(BLOCK_M):
            terms[j] = y[j] * g[j]
        T.reduce_sum(terms, d, dim=0)
        for j in T.Parallel(BLOCK_M):
            GRAD[row, j] = y[j] * (g[j] - d[0])
        ### END SOLUTION
    return GRAD


# %% check="softmax_backward"
check("softmax_backward", tl_softmax_backward)

# %% [markdown] slide="subslide"
# Suppose that each drink has a price, and its weight is the chance that she orders it. The final result is the
# mean price. Then $g$ is the prices.
#
# **Predict:** for which drinks does a higher score raise the mean?

# %%
prices = torch.tensor([[2.0, 3.0, 5.0, 1.0, 6.0, 2.0]])
x = drink_scores.clone().requires_grad_()
mean_price = (torch.softmax(x, dim=1) * prices).sum()
mean_price.backward()
ours = run(load_answer("softmax_backward"), drink_scores.softmax(1), prices, 128)
print(f"the mean price, d, is {mean_price.item():.2f}")
menu = [f"{drink}, at {price:g}" for drink, price in zip(drinks, prices[0], strict=True)]
bars(menu, {"our gradient": ours[0], "PyTorch's": x.grad[0]})

# %% [markdown] slide="subslide"
# A higher score raises the mean if that drink costs more than the mean. Otherwise it lowers it.

# %% [markdown]
# ## The finished operators
#
# A library's loss has two more jobs than your kernel. It rejects a target outside $0$ to $M - 1$. And it skips
# rows that are only **padding**. Texts differ in length, so the short ones in a batch are filled up to the
# longest. Each added row gets the target −100, which in PyTorch means "skip", and must change nothing.
#
# `softmax_lab.cross_entropy` does both jobs. It is an **operator**: a function registered with PyTorch, so that
# autograd and `torch.compile` can work with it. So are `softmax_lab.softmax` and `softmax_lab.log_softmax`. All
# three can replace PyTorch's own functions in training.
#
# **Predict:** we mark the last three rows as padding. What is their gradient? What is the mean divided by?

# %% slide="subslide"
place = "cuda" if gpu() else "cpu"
padded, scores = torch.where(rows < 5, targets, -100).to(place), logits.to(place, copy=True).requires_grad_()
batch_loss = softmax_lab.cross_entropy(scores, padded)
batch_loss.backward()
print(f"loss {batch_loss:.4f}; PyTorch's {F.cross_entropy(scores, padded):.4f}")
print(f"sum of the first five losses, divided by 5: {-chances[:5].log().sum() / 5:.4f}")
largest = scores.grad.abs().amax(dim=1)
print("size of each row's largest derivative:", [round(size, 2) for size in largest.tolist()])

# %% [markdown] slide="subslide"
# The three operators share one idea: add something up along a row, then use the total. Here each, and its backward
# pass, is timed against its **floor**: the time of a plain kernel that only moves the same bytes. That is `x.sum()`
# for one read, a copy for a read and a write, and `y + g` for two reads and a write.

# %%
draw_finished_operators()

# %% [markdown]
# ## Recap
#
# - Never take the logarithm of a weight. The loss is $(m - x_t) + \log s$: **one read**, and no weight stored.
# - Work on one score at a time, such as a scale or a mask, can be **fused** into the load. Partial results delay
#   the reduction until the row's end.
# - A backward kernel can **recompute** the weights from $(m, s)$, and `torch.autograd.Function` joins it to its
#   forward kernel.
#
# We saved time by not writing a large matrix at all. Attention has a much larger one.
#
# **Next:** [13 · Attention](13_attention.ipynb).
