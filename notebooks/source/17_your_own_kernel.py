# %% [markdown]
# # 17 · Your own kernel
#
# So far, every kernel came with a check that someone had written for it. The kernel that your own project needs
# has none.
#
# **How do you know that a new kernel is right, and fast enough?**
#
# We take one PyTorch function all the way to a tested kernel. Then you write three kernels of your own, and get the
# files that carry a kernel into a project. You need lessons 00 to 06 and 15, and no GPU.

# %% setup=true
from contextlib import suppress

import tilelang
import tilelang.language as T
import torch

from softmax_lab import CheckFailed, check, hint, load_answer, profile, run, solution, verify
from softmax_lab.lessons.your_own_kernel import draw_errors, draw_method

EPS = 1e-5

# %% slide="subslide"
draw_method()

# %% [markdown]
# ## 1. Write it in PyTorch
#
# Language models such as Llama rescale their rows before each layer, with **RMSNorm**. It divides a row by its
# *root mean square*, and then multiplies each column by a learned weight $w$. A tiny number $\epsilon$, `EPS`,
# keeps the divisor above 0.
#
# $$y_j = \frac{x_j}{\sqrt{\frac{1}{M} \sum_k x_k^2 + \epsilon}} \; w_j$$
#
# Write the plainest PyTorch that you can. It is your **reference**: from now on, it says what *right* means.


# %%
def rms_norm(x, w):
    return x * torch.rsqrt(x.pow(2).mean(dim=-1, keepdim=True) + EPS) * w  # rsqrt is 1 / sqrt


rms_norm(torch.tensor([[1.0, -2.0, 2.0], [100.0, -200.0, 200.0]]), torch.ones(3))

# %% [markdown]
# ## 2. Plan
#
# Ask three questions before you write a kernel.
#
# | Question | For RMSNorm |
# |---|---|
# | Which parts are independent? They become the blocks. | the rows |
# | What must be combined? That becomes a reduction. | each row's sum of squares |
# | Which bytes must move? That sets the least time. | `x` in and `y` out, as in a copy; `w` is small |
#
# Those are the softmax's answers too. So we start from the kernel of lesson 05: one pass for the sum, and one
# to write the result.

# %% [markdown]
# ## 3. Write a draft
#
# A read past the end of `A` gives 0, and that padding adds nothing to a sum of squares. Two things are new:
# `T.rsqrt`, and `clear=False`, which makes a reduction add to `s` and not overwrite it.


# %%
@tilelang.jit
def tl_draft(A, W, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        steps = T.ceildiv(M, BLOCK_M)
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(s, 0)
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                value = A[block * BLOCK_N + i, k * BLOCK_M + j]
                tile[i, j] = value * value
            T.reduce_sum(tile, s, dim=1, clear=False)
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = A[row, column] * T.rsqrt(s[i] / (steps * BLOCK_M)) * W[column]
    return B


# %% [markdown] slide="subslide"
# Here is the test that most people write: random numbers, and a round size.

# %%
generator = torch.Generator().manual_seed(0)
ROWS, WEIGHTS = torch.randn(32, 512, generator=generator), torch.randn(512, generator=generator)
torch.allclose(run(tl_draft, ROWS, WEIGHTS, 16, 256), rms_norm(ROWS, WEIGHTS), rtol=1e-4)

# %% [markdown]
# **Predict:** it passes. Is the draft right? Which inputs would you try next?

# %% [markdown]
# ## 4. Verify
#
# `verify(kernel, reference, arguments...)` does for any kernel what `check` does for an exercise. From your one
# small example it makes harder ones: awkward shapes, and large, tiny and negative values. The kernel gets all
# the arguments. The reference gets only the tensors, in float64.
#
# If the kernel fails, `verify` shows a report and raises `CheckFailed`. Here `suppress` catches that error.

# %% slide="subslide"
with suppress(CheckFailed):
    verify(tl_draft, rms_norm, ROWS, WEIGHTS, 16, 256)

# %% [markdown] slide="subslide"
# `verify` makes the failing input as small as it can, so that you can work it out by hand. Why did our own test
# miss this? Here is the draft's error on many inputs.

# %%
draw_errors(tl_draft, rms_norm, 16, 256, tested=ROWS)

# %% [markdown]
# Our test used one of the few inputs that work. Only some widths are right, and even those go wrong when the
# values are small. So the draft has *two* faults.

# %% [markdown]
# ### Exercise: mend the draft
#
# Copy the GPU's part of `tl_draft`, and mend both faults. Mend one, and call `verify` to find the other: it reports
# one fault at a time. *14 lines, of which you change one.*


# %% exercise="rms_norm_kernel"
@tilelang.jit
def tl_rms_norm(A, W, BLOCK_N: int, BLOCK_M: int):
    """B = rms_norm(A, W), for any shape and for values of any size."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        steps = T.ceildiv(M, BLOCK_M)
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(s, 0)
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                value = A[block * BLOCK_N + i, k * BLOCK_M + j]
                tile[i, j] = value * value
            T.reduce_sum(tile, s, dim=1, clear=False)
        for k in T.Serial(steps):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                row, column = block * BLOCK_N + i, k * BLOCK_M + j
                B[row, column] = A[row, column] * T.rsqrt(s[i] / M + EPS) * W[column]
    ### END SOLUTION
    return B


# %%
# Remove the next line's "#" to try your kernel.
# verify(tl_rms_norm, rms_norm, ROWS, WEIGHTS, 16, 256)

# %% check="rms_norm_kernel"
check("rms_norm_kernel", tl_rms_norm)

# %% [markdown]
# ## 5. Profile
#
# Only now ask about speed, and ask at the size that your model uses.
#
# **Predict:** the plan said that a copy's time is the least. If a copy takes 100 µs, how long will this kernel take?

# %% slide="subslide"
BIG_ROWS, BIG_WEIGHTS = torch.empty(16384, 4096, device="meta"), torch.empty(4096, device="meta")
two_passes = profile(load_answer("rms_norm_kernel"), BIG_ROWS, BIG_WEIGHTS, 16, 256)
two_passes

# %% [markdown] slide="subslide"
# Two reads and a write are 1.5 times a copy's bytes. But a row of 4,096 fits in a block's registers, so a block
# can read one row and keep it. That works only if `BLOCK_M` is at least M. State such a limit with an `assert`, so
# that a caller gets an error, not a wrong result. Put it inside `T.Kernel`: higher up, it can break TileLang.


# %%
@tilelang.jit
def tl_row_rms_norm(A, W, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        assert M <= BLOCK_M, "a row must fit in one tile"
        kept, squares = T.alloc_fragment((BLOCK_M,), T.float32), T.alloc_fragment((BLOCK_M,), T.float32)
        s = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            kept[j] = A[row, j]
            squares[j] = kept[j] * kept[j]
        T.reduce_sum(squares, s, dim=0)
        for j in T.Parallel(BLOCK_M):
            B[row, j] = kept[j] * T.rsqrt(s[0] / M + EPS) * W[j]
    return B


# %% [markdown] slide="subslide"
# A faster kernel is a new kernel, so verify it again, with the width and the tile that you will use. A few rows
# are enough. Read a passing report too: it says what was *not* tried. (Axis 0 of `A` is N, and axis 1 is M.)

# %%
wide_rows, wide_weights = torch.randn(4, 4096, generator=generator), torch.randn(4096, generator=generator)
verify(tl_row_rms_norm, rms_norm, wide_rows, wide_weights, BLOCK_M=4096)

# %% slide="subslide"
print(two_passes.beside(profile(tl_row_rms_norm, BIG_ROWS, BIG_WEIGHTS, BLOCK_M=4096)))

# %% [markdown]
# Compare the rows *time* and *a copy*. The new kernel is close to the least time, so we stop.

# %% [markdown]
# ## Three briefs
#
# Now it is your turn. A *brief* is a task as a colleague would give it: a reference, and the kernel's parameters.
# You write the rest, from `T.const` to `return`. For each brief:
#
# 1. Answer the plan's three questions, and write the kernel.
# 2. In the cell below it, remove the `#` from `verify`. Mend the kernel until it passes.
# 3. Do the same for `profile`. Are you near a copy's time?
# 4. Run `check`. Its cases were chosen for this one function, so it can find a fault that `verify` missed.

# %% [markdown]
# ### Exercise: SwiGLU
#
# Llama uses **SwiGLU** inside each layer. `G` and `U` are fp16 matrices of one shape, N×M, and so is the result.
# Every element is independent. Choose a tile, and write its sizes into the kernel as numbers.
#
# fp16, `T.float16`, has few digits, and ends at 65,504. So compute in fp32: `T.cast(value, T.float32)` converts a
# value. Storing it in an fp16 tensor converts it back. *About 10 lines.*


# %%
def swiglu(g, u):
    return g * torch.sigmoid(g) * u  # sigmoid(g) = 1 / (1 + exp(-g))


# %% exercise="swiglu_kernel"
@tilelang.jit
def tl_swiglu(G, U):
    """swiglu(G, U), for fp16 matrices of any shape."""
    ### BEGIN SOLUTION
    N, M = T.const("N, M")
    G: T.Tensor((N, M), T.float16)
    U: T.Tensor((N, M), T.float16)
    B = T.empty((N, M), T.float16)
    with T.Kernel(T.ceildiv(N, 8), T.ceildiv(M, 256), threads=128) as (down, across):
        for i, j in T.Parallel(8, 256):
            row, column = down * 8 + i, across * 256 + j
            g, u = T.cast(G[row, column], T.float32), T.cast(U[row, column], T.float32)
            B[row, column] = T.cast(g / (1 + T.exp(-g)) * u, T.float16)
    return B
    ### END SOLUTION


# %%
# verify(tl_swiglu, swiglu, ROWS.half(), ROWS.flip(0).half())
# profile(tl_swiglu, BIG_ROWS.half(), BIG_ROWS.half())

# %% check="swiglu_kernel"
check("swiglu_kernel", tl_swiglu)

# %% [markdown]
# ### Exercise: LayerNorm
#
# GPT-2 uses **LayerNorm**, which subtracts the row's mean before it rescales. All tensors are fp32. `A` is N×M,
# and `W` and `BIAS` have M elements. `BLOCK_M` is at least M. Read each element of `A` once. *About 20 lines.*
#
# **Predict:** padding with 0 did no harm to RMSNorm's sum. Does it harm either sum here?


# %%
def layer_norm(x, w, bias):
    centred = x - x.mean(dim=-1, keepdim=True)
    variance = centred.pow(2).mean(dim=-1, keepdim=True)
    return centred * torch.rsqrt(variance + EPS) * w + bias


# %% exercise="layer_norm_kernel"
@tilelang.jit
def tl_layer_norm(A, W, BIAS, BLOCK_M: int):
    """layer_norm(A, W, BIAS). BLOCK_M is at least M."""
    ### BEGIN SOLUTION
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    W: T.Tensor((M,), T.float32)
    BIAS: T.Tensor((M,), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=128) as row:
        assert M <= BLOCK_M, "a row must fit in one tile"
        kept, squares = T.alloc_fragment((BLOCK_M,), T.float32), T.alloc_fragment((BLOCK_M,), T.float32)
        total, s = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(BLOCK_M):
            kept[j] = A[row, j]
        T.reduce_sum(kept, total, dim=0)
        for j in T.Parallel(BLOCK_M):
            kept[j] = T.if_then_else(j < M, kept[j] - total[0] / M, 0.0)  # the padding must stay 0
            squares[j] = kept[j] * kept[j]
        T.reduce_sum(squares, s, dim=0)
        for j in T.Parallel(BLOCK_M):
            B[row, j] = kept[j] * T.rsqrt(s[0] / M + EPS) * W[j] + BIAS[j]
    return B
    ### END SOLUTION


# %%
# verify(tl_layer_norm, layer_norm, ROWS, WEIGHTS, WEIGHTS.flip(0), 512)
# profile(tl_layer_norm, BIG_ROWS, BIG_WEIGHTS, BIG_WEIGHTS, 4096)

# %% check="layer_norm_kernel"
check("layer_norm_kernel", tl_layer_norm)

# %% [markdown]
# ### Exercise: entropy in one pass
#
# The **entropy** of a row's weights $p$ says how unsure a model is. It is 0 if one token has all the weight.
# It needs the row's maximum $m$ and the sum $s$ of lesson 03, and one more sum, $t$. The base is $e$: use `T.exp`
# and `T.log`.
#
# $$H = -\sum_j p_j \log p_j = m - \frac{t}{s} + \log s
# \qquad s = \sum_j e^{x_j - m} \qquad t = \sum_j x_j \, e^{x_j - m}$$
#
# `A` is N×M, in fp32, and its scores are finite. Return N entropies. A row can be far wider than a tile of
# `BLOCK_M`, and you may read each score only once. This is the hardest brief. *About 25 lines.*
#
# **Predict:** padding with $-\infty$ adds 0 to $s$. What does it add to $t$?


# %%
def entropy(x):
    return -(torch.softmax(x, dim=-1) * torch.log_softmax(x, dim=-1)).sum(dim=-1)


# %% exercise="entropy_kernel"
@tilelang.jit
def tl_entropy(A, BLOCK_M: int):
    """entropy(A), in one pass over each row."""
    ### BEGIN SOLUTION
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    H = T.empty((N,), T.float32)
    with T.Kernel(N, threads=128) as row:
        tile, terms = T.alloc_fragment((BLOCK_M,), T.float32), T.alloc_fragment((BLOCK_M,), T.float32)
        m, new_m = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        s, t = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        T.fill(m, -T.infinity(T.float32))
        T.fill(s, 0)
        T.fill(t, 0)
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for j in T.Parallel(BLOCK_M):
                tile[j] = T.if_then_else(k * BLOCK_M + j < M, A[row, k * BLOCK_M + j], -T.infinity(T.float32))
            T.reduce_max(tile, new_m, dim=0)
            new_m[0] = T.max(new_m[0], m[0])
            s[0] *= T.exp(m[0] - new_m[0])
            t[0] *= T.exp(m[0] - new_m[0])
            m[0] = new_m[0]
            for j in T.Parallel(BLOCK_M):
                terms[j] = T.exp(tile[j] - m[0])
            T.reduce_sum(terms, s, dim=0, clear=False)
            for j in T.Parallel(BLOCK_M):
                terms[j] = T.if_then_else(k * BLOCK_M + j < M, tile[j] * terms[j], 0.0)  # -inf * 0 is NaN
            T.reduce_sum(terms, t, dim=0, clear=False)
        H[row] = m[0] - t[0] / s[0] + T.log(s[0])
    return H
    ### END SOLUTION


# %%
# verify(tl_entropy, entropy, ROWS, 256)
# profile(tl_entropy, BIG_ROWS, 1024)

# %% check="entropy_kernel"
check("entropy_kernel", tl_entropy)

# %% [markdown]
# ## 6. Use it in a project
#
# Make a new folder for three files. The first, `kernels.py`, needs nothing from this course:
#
# ```python
# import tilelang
# import tilelang.language as T
#
# EPS = 1e-5
#
# # Paste the cell that defines tl_row_rms_norm here.
# ```

# %% [markdown] slide="subslide"
# The second, `norms.py`, makes the kernel a PyTorch **operator**, which a model calls like any other function.
# A model's tensor can have more than two dimensions, and gaps in memory, as a slice has. So the operator makes
# it a matrix, and `contiguous` copies it if it has gaps.
#
# ```python
# import tilelang
# import torch
# from kernels import EPS, tl_row_rms_norm
#
#
# def reference(x, w):
#     return x * torch.rsqrt(x.pow(2).mean(dim=-1, keepdim=True) + EPS) * w
#
#
# @torch.library.custom_op("mine::rms_norm", mutates_args=())  # it changes no input
# def rms_norm(x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
#     rows = x.reshape(-1, x.shape[-1]).contiguous()
#     block_m = max(128, tilelang.next_power_of_2(x.shape[-1]))
#     return tl_row_rms_norm(rows, w.contiguous(), block_m).reshape(x.shape)
# ```

# %% [markdown] slide="subslide"
# PyTorch cannot see inside a kernel, so add these lines to `norms.py`. `register_fake` gives the result's shape to
# `torch.compile`, PyTorch's own compiler. `register_autograd` gives the *gradients* that training needs: how the
# model's error changes with each input. Here `vjp` works them out from the reference, so you can copy this for any
# kernel. If it is too slow, lesson 12 shows how to write a kernel for the gradients.
#
# ```python
# def save_inputs(ctx, inputs, output):
#     ctx.save_for_backward(*inputs)
#
#
# def backward(ctx, result_gradient):
#     _, input_gradients = torch.func.vjp(reference, *ctx.saved_tensors)
#     return input_gradients(result_gradient)
#
#
# rms_norm.register_fake(lambda x, w: x.new_empty(x.shape))
# rms_norm.register_autograd(backward, setup_context=save_inputs)
# ```

# %% [markdown] slide="subslide"
# The third, `test_norms.py`, keeps it right. `verify` works inside a test of **pytest**, Python's usual test runner.
#
# ```python
# import torch
# from kernels import tl_row_rms_norm
# from norms import reference, rms_norm
# from softmax_lab import verify
#
#
# def test_the_kernel():
#     verify(tl_row_rms_norm, reference, torch.randn(4, 4096), torch.randn(4096), 4096)
#
#
# def test_the_operator():
#     x = torch.randn(2, 5, 300, device="cuda", requires_grad=True)
#     w = torch.randn(300, device="cuda", requires_grad=True)
#     ours, theirs = rms_norm(x, w), reference(x, w)
#     torch.testing.assert_close(ours, theirs)
#     gradients = [torch.autograd.grad(y.sum(), (x, w)) for y in (ours, theirs)]
#     torch.testing.assert_close(*gradients)
# ```

# %% [markdown] slide="subslide"
# Open a terminal in the course's folder, and run these commands. (With conda, activate your environment in place
# of the first.) The last one runs your files in the simulator, `device="cuda"` included, and should say `2 passed`.
#
# ```sh
# source .venv/bin/activate
# cd path/to/your/folder
# softmax-lab simulate -m pytest
# ```
#
# With a GPU, the last command is just `pytest`. Before people rely on a kernel, run its tests on a real GPU.

# %% [markdown]
# ## Reading other people's kernels
#
# Much published TileLang has another form, a **factory**: a function that takes the sizes, and returns a kernel.
#
# | You see | It means |
# |---|---|
# | `@T.prim_func` | the kernel itself; its output is a parameter too |
# | `out_idx=[-1]` | TileLang makes the last parameter for you, and returns it |
# | `T.copy(A[r, c], tile)` | a `T.Parallel` loop that loads a whole tile, which starts at `A[r, c]` |
# | `T.Pipelined` | a `T.Serial` that may load the next tile early |

# %% [markdown] slide="subslide"
# Read a kernel with the plan's questions: what does a block take, and what does it combine?
#
# **Predict:** what does this one compute? Write it in one line of PyTorch before you read on.


# %%
@tilelang.jit(out_idx=[-1])
def mystery(n, m, rows=8):
    @T.prim_func
    def main(X: T.Tensor((n, m), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(T.ceildiv(n, rows), threads=128) as bx:
            x_local, y_local = T.alloc_fragment((rows, m), "float32"), T.alloc_fragment((rows,), "float32")
            T.copy(X[bx * rows, 0], x_local)
            for i, j in T.Parallel(rows, m):
                x_local[i, j] *= x_local[i, j]
            T.reduce_sum(x_local, y_local, dim=1)
            for i in T.Parallel(rows):
                Y[bx * rows + i] = T.sqrt(y_local[i])

    return main


# %% [markdown] slide="subslide"
# Put your line in place of ours, and let `verify` judge it. A factory takes two calls: the sizes, and then the
# tensors. If your guess is wrong, the report blames the kernel, because it trusts the reference.

# %%
verify(mystery, lambda x: x.pow(2).sum(dim=1).sqrt(), 32, 512)(ROWS)

# %% [markdown]
# `softmax-lab simulate FILE` runs a whole script without a GPU. Try it on a file from the `examples` folder of
# [TileLang's repository](https://github.com/tile-ai/tilelang), with small sizes: the simulator is slow.

# %% [markdown]
# ## Recap
#
# - Start from a plain PyTorch **reference**, and plan the blocks, the reductions and the bytes.
# - One test on round sizes shows little. **Verify** on awkward shapes and values, and again after every change.
# - **Profile** at the real size, and stop near the least time. Then wrap the kernel, and keep its test.
#
# This is the last lesson. Find a few lines of PyTorch that your own program spends its time on, and begin at step 1.
# To see which exercises you have left, run `softmax_lab.progress()`.
