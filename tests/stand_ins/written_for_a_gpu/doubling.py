"""Kernels that double a vector, rightly or not."""

import tilelang
import tilelang.language as T


def program(n, block=32, padding=1):
    @T.prim_func
    def double(X: T.Tensor((n,), T.float32), Y: T.Tensor((n,), T.float32)):
        with T.Kernel(T.ceildiv(n, block), threads=32) as b:
            tile = T.alloc_shared((block * padding,), T.float32)
            for i in T.Parallel(block):
                tile[i * padding] = X[b * block + i]
            for i in T.Parallel(block):
                Y[b * block + i] = 2 * tile[i * padding]

    return double


@tilelang.jit(out_idx=[1])
def factory(n, block=32):
    return program(n, block)


@tilelang.jit
def eager(X, block=32, slip=""):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(N // block if slip == "tail" else T.ceildiv(N, block), threads=32) as b:
        tile = T.alloc_fragment((block,), T.float32)
        if slip != "unfilled":
            T.copy(X[b * block], tile)
        for i in T.Parallel(block):
            if slip == "race":
                Y[i] = 2 * tile[i]
            elif slip == "external":
                Y[b * block + i] = T.call_extern(T.float32, "cbrtf", tile[i])
            else:
                Y[b * block + i] = 2 * tile[i]
    return Y


@tilelang.jit
def twice_over(X, Y):
    """It reads X again after it has written Y, so with Y as X it gives four times X, and otherwise three times."""
    N = T.dynamic("N")
    X: T.Tensor((N,), T.float32)
    Y: T.Tensor((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 32), threads=32) as b:
        T.annotate_restrict_buffers(X, Y)
        i = b * 32 + T.get_thread_binding()
        Y[i] = 2 * X[i]
        Y[i] = Y[i] + X[i]


@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def reverse_without_barrier(X):
    X: T.Tensor((128,), T.float32)
    Y = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        tile, thread = T.alloc_shared((128,), T.float32), T.get_thread_binding()
        tile[thread] = X[thread]
        Y[thread] = tile[127 - thread]
    return Y


@tilelang.jit
def repeated(X, times):
    N = T.dynamic("N")
    X: T.Tensor((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 32), threads=32) as b:
        for _ in T.serial(times):
            for i in T.Parallel(32):
                X[b * 32 + i] = 2 * X[b * 32 + i]
