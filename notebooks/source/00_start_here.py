# %% [markdown]
# # 00 · Start here
#
# Each time a language model writes a word, it first gives a score to every word that it knows. A small
# function called **softmax** turns those scores into probabilities. It is one line of code. But that line
# fails on real scores, and the simple fix is slow.
#
# In this course you write that line, see it fail, fix it, and rewrite it for a **GPU**, the chip on a
# graphics card. A computer's main processor, the **CPU**, has a few fast workers. A GPU has thousands of
# simple ones. A program that they all run together is a **kernel**. (Jupyter's *Kernel* menu means something
# else: the Python that runs this page.)
#
# You need Python and school algebra. You do not need a GPU.
#
# **This lesson's question:** what can this machine run, and how do checks, hints and solutions work?
#
# Click the cell below and press **Shift+Enter** to run it. It can take several seconds: `[*]` beside a cell
# means that it is still working.

# %% setup=true
from contextlib import suppress

import tilelang
import tilelang.language as T
import torch

from softmax_lab import CheckFailed, check, hint, load_answer, progress, run, simulate, solution
from softmax_lab.lessons.start_here import where_kernels_run, work_by_block

# %% [markdown]
# ## What this machine can run

# %%
print(f"torch {torch.__version__}, TileLang {tilelang.__version__}")
print(f"Your kernels will run: {where_kernels_run()}")

# %% [markdown]
# Your kernels will run on a GPU or in a **simulator**, a program that imitates a GPU's work on the CPU.
# Either is fine, and you write the same code for both.
#
# | | With an NVIDIA GPU | Without one |
# |---|---|---|
# | Your kernel is | run on the card | run in the simulator |
# | Results and checks are | real | real |
# | Timings are | measured on your card | recorded on a real GPU, and labelled so |
#
# If a cell above failed, or you have a card that was not found, type `softmax-lab doctor` in a terminal
# (*File ▸ New ▸ Terminal*). It says what is wrong and how to fix it.

# %% [markdown]
# ## Two minutes of torch
#
# PyTorch, imported as `torch`, keeps numbers in **tensors**. A tensor is like a list, but arithmetic applies
# to every element at once, with no loop.
#
# **Predict:** for a Python list, `[6, 3, 1] * 2` has six elements. How many will `votes * 2` have?

# %%
votes = torch.tensor([6.0, 3.0, 1.0])

print("votes * 2      ", votes * 2)
print("votes + votes  ", votes + votes)
print("votes.sum()    ", votes.sum())
print("votes.max()    ", votes.max())
print("votes          ", votes)

# %% [markdown]
# Three, each one doubled. The last line shows that `votes` is unchanged. Each operation made a *new* tensor.

# %% [markdown]
# ### Exercise: shares of the vote
#
# `x` is a tensor of positive counts. Return each count's share of the total, so that 6, 3 and 1 become 0.6,
# 0.3 and 0.1. Leave `x` itself unchanged. *One line.*
#
# Run the next two cells once without changes, to see what the check says. Then replace the placeholder with
# your code and run **both** again. The check sees only the version that you last ran.


# %% exercise="shares"
def shares(x):
    """Each element's share of the total."""
    ### BEGIN SOLUTION
    return x / x.sum()
    ### END SOLUTION


# %% check="shares"
check("shares", shares)

# %% [markdown]
# ## What a check can say
#
# A check runs your function on several inputs, including some difficult ones. It has three outcomes:
# **right** (✓), **not attempted** (○) and **wrong** (✗).
#
# A check that does not pass raises `CheckFailed`, and shows a red line below its report. *Run All* still
# continues to the end. The next two checks are demonstrations: `suppress` hides the red line, and
# `remember=False` keeps them out of your progress. First, an exercise that is **not attempted**.


# %%
def not_started(x):
    raise NotImplementedError


with suppress(CheckFailed):
    check("shares", not_started, remember=False)

# %% [markdown]
# ### A wrong answer
#
# Next, a **wrong** answer. This function divides by the largest count, so its results do not add up to 1.


# %%
def share_of_the_winner(x):
    return x / x.max()


with suppress(CheckFailed):
    check("shares", share_of_the_winner, remember=False)

# %% [markdown]
# The report shows the *smallest* input that failed. Calculate that case by hand, and you will usually find
# the mistake. Attempts are not counted, so check often.

# %% [markdown]
# ### When you are stuck
#
# Every exercise has three hints, and the last is nearly the answer. Each call gives one more. Run this cell
# again with **Ctrl+Enter** to see the next.

# %%
hint("shares")

# %% [markdown]
# After the hints, you can see the solution. Read it after you pass too, to compare with yours.

# %%
solution("shares")

# %% [markdown]
# ### You can skip an exercise
#
# When a later cell needs an earlier answer, it calls `load_answer`. That returns your last passing answer, or
# the course's solution if you have none, and says which. So you can always continue.

# %%
to_shares = load_answer("shares")
print(to_shares(torch.tensor([6.0, 3.0, 1.0])))

# %% [markdown]
# ### You can stop and come back
#
# Save the notebook (**Ctrl+S**) and stop whenever you like. Your text is still there next time, but Python
# starts with no variables. So click the cell where you stopped, and choose *Run ▸ Run All Above Selected Cell*.
#
# Your results are saved in a folder beside the notebooks. `progress()` shows where you are in the course.

# %%
progress()

# %% [markdown]
# ## A first look at a kernel
#
# Here is a real GPU kernel, in **TileLang**, a language for kernels that is written inside Python. It doubles
# every element of the tensor `A`. Lesson 04 explains every line. For now, find just two. `T.Kernel` starts
# several groups of workers, called **blocks**. `T.Parallel` divides a loop among one block's workers, its
# **threads**.


# %%
@tilelang.jit
def tl_double(A, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=32) as block:
        for i in T.Parallel(BLOCK_N):
            B[block * BLOCK_N + i] = 2 * A[block * BLOCK_N + i]
    return B


# %% [markdown]
# `run` sends a kernel to the GPU or to the simulator, and returns a tensor. The first run takes a few
# seconds.

# %%
numbers = torch.arange(16.0)  # 0, 1, ..., 15
print(run(tl_double, numbers, 4))

# %% [markdown]
# ### Who did what?
#
# The 4 that we passed is `BLOCK_N`: how many elements one block handles. Blocks and elements are both
# counted from 0. The simulator can tell us which block wrote each result.
#
# **Predict:** with 16 elements and `BLOCK_N = 4`, which block wrote element 9?

# %%
simulation = simulate(tl_double, numbers, 4)
work_by_block(numbers, simulation.result, simulation.written_by["B"])

# %% [markdown]
# Now change the 4 in the cell above to 8, and then to 2. The work is divided differently, but the result is
# the same. Each block's part of the data is called a **tile**.
#
# Doubling is easy to divide, because no element depends on another. Your `shares` is harder: every result
# needs the total, and no single tile has it. Softmax has the same problem, and this course shows how to solve
# it.

# %% [markdown]
# ## The lessons
#
# Each lesson takes 20 to 40 minutes. Lessons 01 to 03 use plain torch; then you take their ideas to the GPU.
#
# | Lesson | Its question | You write |
# |---|---|---|
# | 00 Start here | How does the course work? | `shares` |
# | [01 Naive softmax](01_naive_softmax.ipynb) | How do scores become weights? | the textbook softmax |
# | [02 Max shift](02_max_shift.ipynb) | Why does that fail on a real model? | a stable softmax |
# | [03 Online merge](03_online_merge.ipynb) | What if a row arrives in tiles? | three passes, then two |
# | [04 First kernel](04_first_kernel.ipynb) | How does a GPU divide work? | vector add, row maximum |
# | [05 Two-pass kernel](05_two_pass_kernel.ipynb) | How does it all fit together? | your own softmax kernel |
# | [06 Block sizes](06_block_sizes.ipynb) | What makes it fast? | a benchmark against PyTorch |
#
# That is the core. [07 · Breaking the kernel](07_breaking_the_kernel.ipynb) and lessons 08 to 10 make your
# kernel robust, then faster than PyTorch's. Lessons 11 to 14 apply the same idea to another language, a loss
# function and FlashAttention. Lesson 15 shows why a right kernel can be slow, and can follow 06.
# Lesson 16 writes a softmax thread by thread, and in lesson 17 you verify a kernel of your own.

# %% [markdown]
# ## Recap
#
# - Kernels run on your GPU if you have one, and in the simulator if not. The code is the same.
# - `check` tests an answer, `hint` gives the next hint, and `solution` shows a way to do it.
# - A tensor does arithmetic on all its elements at once; a kernel splits that work into tiles.
#
# **Next:** [01 · The naive softmax](01_naive_softmax.ipynb), where a real language model finishes our
# sentences.
