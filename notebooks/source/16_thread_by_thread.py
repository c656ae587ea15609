# %% [markdown]
# # 16 · Thread by thread
#
# Since lesson 04, one line has found a row's maximum: `T.reduce_max`. But the scores lie in the registers of
# many threads, and a thread can read only its own.
#
# **How do a block's threads agree on one number?**
#
# You will build that line yourself, watch it go wrong, and mend it. At the end you write a softmax in which you
# decide what every thread does, as a CUDA programmer would. You need lessons 00 to 05, and no GPU.

# %% setup=true
import tilelang
import tilelang.language as T
import torch

from softmax_lab import check, hint, load_answer, profile, run, solution
from softmax_lab.lessons.thread_by_thread import (
    draw_butterfly,
    draw_columns,
    draw_shared_memory,
    draw_tree,
    draw_two_levels,
    race_explorer,
)

# %% [markdown]
# ## Every thread runs every line
#
# Until now, `T.Parallel` gave out the work. Outside it, *every* thread of the block runs *every* line. The
# threads differ in one thing only: `T.get_thread_binding()` gives each its own number, from 0.
#
# `T.alloc_var` gives each thread its own variable, in a register. You can assign to it with `=` or `+=`, and it
# keeps its value from one step of a loop to the next. A plain name, as in `s = 0`, cannot do that in a kernel.
#
# **Predict:** this block has 4 threads. What will it store in `B`?


# %%
@tilelang.jit
def tl_count(A):
    A: T.Tensor((12,), T.float32)
    B = T.empty((4,), T.float32)
    with T.Kernel(1, threads=4):
        thread = T.get_thread_binding()
        s = T.alloc_var(T.float32, init=0)
        for k in T.Serial(3):
            s += A[k * 4 + thread]
        B[thread] = s
    return B


# %% slide="subslide"
run(tl_count, torch.tensor([1.0, 2, 3, 4, 10, 20, 30, 40, 100, 200, 300, 400]))

# %% [markdown]
# There is one `s` in the code, and there are four on the GPU. Each thread added up every fourth element.
#
# We give out a row of scores in the same way, like cards to players. In each step, neighbouring threads read
# neighbouring columns, which is what global memory does fastest.

# %%
draw_columns([3, 1, 4, 1, 5, 9, 2, 6, 5, 3], threads=4)

# %% [markdown]
# ### Exercise: each thread's own maximum
#
# In this lesson a block takes one row. Give out its columns as in the picture, and store each thread's maximum
# in `B[row, thread]`. M is any width, and a thread that gets no column stores $-\infty$. You may use `if`: each
# thread tests the condition for itself, and skips the body if it is false. *About 5 lines.*
#
# All of this lesson's exercises are **by hand**: no `T.reduce_max`, and nothing else that combines values for you.


# %% exercise="thread_max_kernel"
@tilelang.jit
def tl_thread_max(A, THREADS: int):
    """B[row, thread] = the largest of columns thread, thread + THREADS, thread + 2 * THREADS, ..."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, THREADS), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        ### BEGIN SOLUTION
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, THREADS)):
            if k * THREADS + thread < M:
                m = T.max(m, A[row, k * THREADS + thread])
        B[row, thread] = m
        ### END SOLUTION
    return B


# %% check="thread_max_kernel"
check("thread_max_kernel", tl_thread_max)

# %% [markdown]
# ## Shared memory
#
# Each thread now holds one number, and nobody holds the row's maximum. The rest of the job is to combine those
# numbers. So for now, a row has just one score for each thread. (The checks will say that such blocks do too
# little to be fast. Wide rows come back at the end.)
#
# Threads can meet in **shared memory**: a small, fast memory that all the threads of a block can read and
# write. `T.alloc_shared` makes an array there. We give each thread one element, its **slot**. The simplest plan
# is to let thread 0 read all the slots.


# %%
@tilelang.jit
def tl_lonely_max(A, THREADS: int):
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[thread] = A[row, thread]  # every thread writes its own slot
        if thread == 0:  # one thread reads them all
            for other in T.Serial(1, THREADS):
                slots[0] = T.max(slots[0], slots[other])
            B[row] = slots[0]
    return B


# %% slide="subslide"
EIGHT = [3.0, 1.0, 4.0, 1.0, 5.0, 2.0, 6.0, 9.0]
run(tl_lonely_max, torch.tensor([EIGHT]), 8)

# %% [markdown]
# That is right, but it wastes the block. With 1,024 threads, one of them takes 1,023 steps while the rest
# do nothing.
#
# **Predict:** if many pairs can be compared at the same time, how few steps do 1,024 scores need?

# %% [markdown]
# ## A tree
#
# Work in **rounds**. In a round, a thread compares its own slot with the slot that lies a **distance** further
# on, and keeps the larger value in its own. Each round halves the distance, and the number of threads that work.
# This is a **tree reduction**. In the picture, thread 0 writes slot 0, thread 1 writes slot 1, and so on.

# %%
draw_tree(EIGHT)

# %% [markdown] slide="subslide"
# This helper lists the distances, for a number of threads that is a power of two. A kernel may loop over a
# Python list with a plain `for`, without `T.Serial`. TileLang then writes out the loop's body once for each item.


# %% setup=true
def distances(threads):
    """threads / 2, threads / 4, ..., 1."""
    return [threads // 2**k for k in range(1, threads.bit_length())]


# %%
print(len(distances(1024)), "rounds:", distances(1024))

# %% [markdown]
# ### Exercise: the maximum, in a tree
#
# Bring the row's maximum into `slots[0]`, in rounds. In the picture, see which threads work in each round.
# `THREADS` is a power of two. *3 lines.*


# %% exercise="tree_max_kernel"
@tilelang.jit
def tl_tree_max(A, THREADS: int):
    """B[row] = the largest value in A[row], which has one score for each thread."""
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[thread] = A[row, thread]
        ### BEGIN SOLUTION
        for distance in distances(THREADS):
            if thread < distance:
                slots[thread] = T.max(slots[thread], slots[thread + distance])
        ### END SOLUTION
        if thread == 0:
            B[row] = slots[0]
    return B


# %% check="tree_max_kernel"
check("tree_max_kernel", tl_tree_max)

# %% [markdown]
# ## What TileLang added
#
# This picture is read from the CUDA that TileLang made of your kernel, for 16 threads. Time runs downwards.
# The number in a cell is the thread that uses that slot. The top line stores the scores. After it, each round is
# a line of reads and a line of writes.

# %%
SIXTEEN = torch.ones(1, 16)
draw_shared_memory(load_answer("tree_max_kernel"), SIXTEEN, 16)

# %% [markdown] slide="subslide"
# You did not have to write the green lines. Each is a **barrier**: no thread goes past it until all the block's
# threads have arrived. TileLang adds one between statements, where a thread may use a slot that another changed.
#
# CUDA itself adds none. To see why they matter, we switch TileLang's off in the rest of this lesson's kernels, by
# giving this compiler option to `tilelang.jit` as `pass_configs`. In your own kernels, leave them on.

# %% setup=true
NO_AUTOMATIC_BARRIERS = {"tl.disable_thread_storage_sync": True}

# %% [markdown]
# ## A race
#
# A softmax also needs a sum. Here is the same tree for that, with no barriers at all.


# %%
@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_racy_sum(A, THREADS: int):
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[thread] = A[row, thread]
        for distance in distances(THREADS):
            if thread < distance:
                slots[thread] += slots[thread + distance]
        if thread == 0:
            B[row] = slots[0]
    return B


# %% slide="subslide"
draw_shared_memory(tl_racy_sum, SIXTEEN, 16)

# %% [markdown] slide="subslide"
# Each red cell is a **data race**: one thread reads what another writes, and nothing makes it wait. Does that
# matter? Threads do not all move together. One may wait for its score from global memory while others run on.
#
# Below, 8 threads follow that kernel's steps, one step in each *tick* of a clock. You make one of them start two
# ticks late. Until a slot is written, it holds whatever was there before. Here that is 0.
#
# **Predict:** what is the sum if thread 7 is late? One thread can be late and do no harm: which? Try them, and
# then switch the barriers on.

# %% slide="subslide"
race_explorer(EIGHT)

# %% [markdown] slide="subslide"
# The same code and the same scores give different sums. Only thread 0 may be late, because nobody else reads its
# slot. Now run the real kernel, on rows of 1,024 ones.

# %%
racy_sums = run(tl_racy_sum, torch.ones(1000, 1024), 1024)
print(f"{(racy_sums != 1024).sum()} of {len(racy_sums)} sums are wrong")

# %% [markdown]
# On a GPU that count can change from run to run, and it can be 0. The simulator moves all threads together, so
# there it is always 0, and `run` warns you instead. **A right result does not show that there is no race.** So the
# checks do not rely on results: they look for the barriers in the CUDA.
#
# (On macOS, TileLang cannot generate CUDA. There you get no warning and no pictures of shared memory, and a check
# says that it could not look for barriers. Compare your answers with `solution`.)

# %% [markdown]
# ### Exercise: mend the race
#
# `T.sync_threads()` is a barrier. Copy the rest of `tl_racy_sum`, and add the barriers that it needs. Take care:
# *every* thread of the block must get to a barrier, or the others may wait forever. *About 8 lines.*


# %% exercise="barrier_kernel"
@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_tree_sum(A, THREADS: int):
    """B[row] = the sum of A[row], whichever thread is late."""
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        ### BEGIN SOLUTION
        slots[thread] = A[row, thread]
        for distance in distances(THREADS):
            T.sync_threads()  # outside the `if`, so that the idle threads get here too
            if thread < distance:
                slots[thread] += slots[thread + distance]
        if thread == 0:
            B[row] = slots[0]
        ### END SOLUTION
    return B


# %% check="barrier_kernel"
check("barrier_kernel", tl_tree_sum)

# %% [markdown]
# ## Shuffles
#
# At each barrier the whole block waits for its slowest thread. Small groups have a quicker way. A GPU runs
# threads in groups of 32, called **warps**. A thread's place in its warp, from 0 to 31, is its **lane**.
#
# A **shuffle** lets the lanes of one warp read each other's registers. It needs no shared memory and no barrier,
# because it waits for its 32 lanes itself. All 32 must call it.
#
# ```python
# theirs = T.shfl_xor(mine, distance)  # each lane gets the `mine` of lane number `lane ^ distance`
# ```
#
# `^` is Python's *exclusive or*. With a power of two, it puts the lanes into pairs that are that distance apart:

# %%
for apart in (4, 2, 1):
    print(f"distance {apart}: the partners of lanes 0 to 7 are", [lane ^ apart for lane in range(8)])

# %% [markdown] slide="subslide"
# Both partners get the other's value, so no lane is ever idle. The pattern is called a **butterfly**.
#
# **Predict:** the picture shows only 8 lanes, so it needs three rounds, like the tree. The tree left its result in
# slot 0. Which lanes will know the maximum?

# %% slide="subslide"
draw_butterfly(EIGHT)

# %% [markdown]
# ### Exercise: the maximum of a warp
#
# The block is one warp, and a row has 32 scores. Use shuffles, and no shared memory, to give *every* lane the
# row's maximum in `m`. *2 lines.*


# %% exercise="warp_max_kernel"
@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_warp_max(A):
    """B[row, lane] = the largest value in A[row], for every lane."""
    N = T.const("N")
    A: T.Tensor((N, 32), T.float32)
    B = T.empty((N, 32), T.float32)
    with T.Kernel(N, threads=32) as row:
        lane = T.get_thread_binding()
        m = T.alloc_var(T.float32, init=A[row, lane])
        ### BEGIN SOLUTION
        for distance in distances(32):
            m = T.max(m, T.shfl_xor(m, distance))
        ### END SOLUTION
        B[row, lane] = m
    return B


# %% check="warp_max_kernel"
check("warp_max_kernel", tl_warp_max)

# %% [markdown]
# ## From a warp to a block
#
# A shuffle cannot leave its warp: its distance must be below 32. So use both tools: shuffles inside each warp,
# and shared memory between the warps. That needs only one slot for each warp, and one barrier, where a tree of
# 1,024 threads needed ten.

# %%
draw_two_levels([7, 9, 4, 6])

# %% [markdown]
# ### Exercise: the maximum of a block
#
# Follow the picture, so that *every* thread ends with the row's maximum in `m`. `THREADS` is a power of two, from
# 32 to 1,024. *About 7 lines.*


# %% exercise="block_max_kernel"
@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_block_max(A, THREADS: int):
    """B[row, thread] = the largest value in A[row], for every thread."""
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N, THREADS), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        slots = T.alloc_shared((THREADS // 32,), T.float32)
        m = T.alloc_var(T.float32, init=A[row, thread])
        ### BEGIN SOLUTION
        for distance in distances(32):
            m = T.max(m, T.shfl_xor(m, distance))
        if lane == 0:
            slots[warp] = m
        T.sync_threads()
        for other in T.Serial(THREADS // 32):
            m = T.max(m, slots[other])
        ### END SOLUTION
        B[row, thread] = m
    return B


# %% check="block_max_kernel"
check("block_max_kernel", tl_block_max)

# %% [markdown]
# ## A softmax by hand
#
# Join `tl_thread_max` and `tl_block_max`, and you have what `T.reduce_max` does for you: each thread reduces its
# own elements, and then shuffles and shared memory combine the threads. A softmax needs two such reductions.
#
# | Step | Each thread, on its own columns | Then the whole block |
# |---|---|---|
# | 1 | finds its largest score | agrees on the maximum, $m$ |
# | 2 | adds up $e^{x - m}$ | agrees on the sum, $s$ |
# | 3 | writes $e^{x - m} / s$ | |
#
# **Predict:** can step 2 simply use the same slots as step 1?
#
# <details><summary>Answer</summary>
#
# Not without another barrier. A fast warp could write its sum into a slot, while a slow warp has yet to read the
# maximum from it. A race can be a write that comes too early, as well as a read.
#
# In CUDA, a second array would avoid that. Here it does not: to save shared memory, TileLang gives a new array the
# bytes of one that is no longer used.
#
# </details>

# %% [markdown]
# ### Exercise: the softmax, thread by thread
#
# Write the three steps, for rows of any width M. The threads must share the work. Most lines come from your
# earlier answers, with `T.exp` for $e^x$. Take care with the sum: a value that is counted twice does not change a
# maximum, but it does change a sum. `THREADS` is a power of two, from 32 to 1,024. *About 27 lines.*


# %% exercise="by_hand_kernel"
@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_softmax_by_hand(A, THREADS: int):
    """B[row] = softmax(A[row]), with no ready-made reduction."""
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        warp, lane = thread // 32, thread % 32
        ### BEGIN SOLUTION
        slots = T.alloc_shared((THREADS // 32,), T.float32)

        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        for k in T.Serial(T.ceildiv(M, THREADS)):
            if k * THREADS + thread < M:
                m = T.max(m, A[row, k * THREADS + thread])
        for distance in distances(32):
            m = T.max(m, T.shfl_xor(m, distance))
        if lane == 0:
            slots[warp] = m
        T.sync_threads()
        for other in T.Serial(THREADS // 32):
            m = T.max(m, slots[other])

        s = T.alloc_var(T.float32, init=0)
        for k in T.Serial(T.ceildiv(M, THREADS)):
            if k * THREADS + thread < M:
                s += T.exp(A[row, k * THREADS + thread] - m)
        for distance in distances(32):
            s += T.shfl_xor(s, distance)
        T.sync_threads()  # a slow warp may still be reading the maxima
        if lane == 0:
            slots[warp] = s
        T.sync_threads()
        s = 0  # this warp's sum is in the slots too
        for other in T.Serial(THREADS // 32):
            s += slots[other]

        for k in T.Serial(T.ceildiv(M, THREADS)):
            B[row, k * THREADS + thread] = T.exp(A[row, k * THREADS + thread] - m) / s
        ### END SOLUTION
    return B


# %% check="by_hand_kernel"
check("by_hand_kernel", tl_softmax_by_hand)

# %% [markdown]
# ## Was it worth it?
#
# `profile` gives a kernel's time: measured if you have a GPU, and otherwise estimated. A check makes a rougher
# estimate, so the two can differ. Here is your kernel beside the two-pass kernel of lesson 05. Both give a row to
# 128 threads. Read only the lines `time` and `a copy`: lesson 15 explains the others.
#
# **Predict:** is the kernel that you wrote by hand much faster?

# %% slide="subslide"
FULL_SIZE = torch.empty(8192, 4096, device="meta")  # a shape without values
by_hand = profile(load_answer("by_hand_kernel"), FULL_SIZE, 128)
two_pass = profile(load_answer("two_pass_kernel"), FULL_SIZE, 1, 1024)
print(by_hand.beside(two_pass))

# %% [markdown] slide="subslide"
# Writing by hand does not make a kernel fast. Both kernels spend their time on global memory, so neither can do
# much better than a copy. And TileLang's reduction uses the same tools as yours. So keep using `T.reduce_max`.
#
# But now you can write a reduction that no library has. You also know the main words of a reduction in CUDA:
#
# | In TileLang | In CUDA |
# |---|---|
# | `row`, from `T.Kernel` | `blockIdx.x` |
# | `T.get_thread_binding()` | `threadIdx.x` |
# | `T.alloc_shared` | `__shared__` |
# | `T.sync_threads()` | `__syncthreads()` |
# | `T.shfl_xor(m, distance)` | `__shfl_xor_sync(0xffffffff, m, distance)`, where `0xffffffff` means all 32 lanes |

# %% [markdown]
# ## Recap
#
# - Every thread runs every line, with its own number and its own variables. Threads meet in **shared memory**,
#   or inside a warp by **shuffles**.
# - A **tree** halves the distance in each round, so 1,024 values need 10 rounds. A **butterfly** of shuffles does
#   the same inside a warp, and gives every lane the result.
# - Between one thread's write and another's use of the same slot there must be a **barrier**, which every thread
#   gets to. A right result does not prove that it is there.
#
# **Next:** [17 · Your own kernel](17_your_own_kernel.ipynb), where nobody has written a check for you.
