# ruff: noqa: F821, F842


# %% exercise="thread_max_kernel"
@tilelang.jit
def tl_thread_max(X, threads: int):
    N, M = T.const("N, M")
    X: T.Tensor((N, M), T.float32)
    Y = T.empty((N, threads), T.float32)
    with T.Kernel(N, threads=threads) as r:
        t = T.get_thread_binding()
        best = T.alloc_local((1,), T.float32)
        best[0] = -T.infinity(T.float32)
        column = T.alloc_var(T.int32, init=t)
        while column < M:
            if X[r, column] > best[0]:
                best[0] = X[r, column]
            column += threads
        Y[r, t] = best[0]
    return Y


# %% exercise="tree_max_kernel"
@tilelang.jit
def tl_tree_max(A, THREADS: int):
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        t = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[t] = A[row, t]
        for level in range(THREADS.bit_length() - 1):
            step = 1 << level
            T.sync_threads()
            if t % (2 * step) == 0:
                slots[t] = T.max(slots[t + step], slots[t])
        if t == 0:
            B[row] = slots[0]
    return B


distance = x = torch.ones(3)  # left over from trying it out


# %% exercise="barrier_kernel"
@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
def tl_tree_sum(A, THREADS: int):
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        t = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        slots[t] = A[row, t]
        T.sync_threads()
        half = T.alloc_var(T.int32, init=THREADS // 2)
        while half > 0:
            if t < half:
                slots[t] = slots[t] + slots[t + half]
            T.sync_threads()
            half = half // 2
        B[row] = slots[0]
    return B


# %% exercise="warp_max_kernel"
@tilelang.jit
def tl_warp_max(A):
    N = T.const("N")
    A: T.Tensor((N, 32), T.float32)
    B = T.empty((N, 32), T.float32)
    with T.Kernel(N, threads=32) as row:
        lane = T.get_thread_binding()
        m = T.alloc_var(T.float32, init=A[row, lane])
        for k in T.Serial(5):
            theirs = T.shfl_down(m, 16 >> k)
            if theirs > m:
                m = theirs
        B[row, lane] = T.shfl_sync(m, 0)
    return B


# %% exercise="block_max_kernel"
@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_block_max(A, THREADS: int):
    N = T.const("N")
    A: T.Tensor((N, THREADS), T.float32)
    B = T.empty((N, THREADS), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        thread = T.get_thread_binding()
        slots = T.alloc_shared((THREADS // 32,), T.float32)
        m = T.alloc_var(T.float32, init=A[row, thread])
        for distance in (1, 2, 4, 8, 16):
            m = T.max(T.shfl_xor(m, distance), m)
        slots[thread // 32] = m
        T.sync_threads()
        m = slots[thread % (THREADS // 32)]
        for distance in distances(32):
            m = T.max(T.shfl_xor(m, distance), m)
        B[row, thread] = m
    return B


# %% exercise="by_hand_kernel"
@T.macro
def all_reduce(slots, value, combine, threads):
    t = T.get_thread_binding()
    T.sync_threads()
    slots[t] = value
    T.sync_threads()
    for distance in distances(threads):
        if t < distance:
            slots[t] = combine(slots[t], slots[t + distance])
        T.sync_threads()


@tilelang.jit(pass_configs=NO_AUTOMATIC_BARRIERS)
def tl_softmax_by_hand(A, THREADS: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=THREADS) as row:
        t = T.get_thread_binding()
        slots = T.alloc_shared((THREADS,), T.float32)
        steps = T.ceildiv(M, THREADS)
        mine = T.alloc_local((steps,), T.float32)
        m = T.alloc_var(T.float32, init=-T.infinity(T.float32))
        s = T.alloc_var(T.float32)
        for k in T.unroll(steps):
            mine[k] = T.if_then_else(k * THREADS + t < M, A[row, k * THREADS + t], -T.infinity(T.float32))
            m = T.max(m, mine[k])
        all_reduce(slots, m, T.max, THREADS)
        m = slots[0]
        for k in T.unroll(steps):
            mine[k] = T.exp(mine[k] - m)
            s += mine[k]
        all_reduce(slots, s, lambda a, b: a + b, THREADS)
        for k in T.unroll(steps):
            B[row, k * THREADS + t] = mine[k] / slots[0]
    return B
