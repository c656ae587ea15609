"""One small computation, y = 2 x, in each of the ways that people write a TileLang kernel."""

import tilelang
import tilelang.language as T
import torch
from tilelang.carver.arch import driver
from tilelang.carver.arch.driver import get_num_sms

LENGTH = T.dynamic("length")


@tilelang.jit
def eager(X, block=32, threads=32, factor=2.0):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, block), threads=threads) as b:
        for i in T.Parallel(block):
            Y[b * block + i] = X[b * block + i] * factor
    return Y


def plain_factory(n, block=32, threads=32):
    @T.prim_func
    def double(X: T.Tensor((n,), T.float32), Y: T.Tensor((n,), T.float32)):
        with T.Kernel(T.ceildiv(n, block), threads=threads) as b:
            for i in T.Parallel(block):
                Y[b * block + i] = X[b * block + i] * 2

    return double


factory = tilelang.jit(out_idx=[-1])(plain_factory)
factory_in_place = tilelang.jit(plain_factory)


@tilelang.jit(out_idx=1)
def delegating_factory(n):
    return plain_factory(n)


CONFIGS = [{"block": 16, "threads": 32}, {"block": 64, "threads": 64}]
tuned_eager = tilelang.autotune(configs=CONFIGS)(eager)


@tilelang.autotune(configs=lambda n, *_: [{"block": n // 4, "threads": 32}, {"block": n, "threads": 64}])
@tilelang.jit(out_idx=[1])
def tuned_factory(n, block=None, threads=None):
    return plain_factory(n, block, threads)


def closure(factor):
    @tilelang.jit
    def scaled(X: T.Tensor((LENGTH,), T.float32)):
        Y = T.empty((LENGTH,), T.float32)
        with T.Kernel(T.ceildiv(LENGTH, 32), threads=32) as b:
            for i in T.Parallel(32):
                Y[b * 32 + i] = X[b * 32 + i] * factor
        return Y

    return scaled


@tilelang.jit
def with_scalar(X, factor: T.float32 = 2.0, start: T.int32 = 0):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(N):
            Y[i] = X[i] * factor + start
    return Y


@tilelang.jit
def through_pointers():
    @T.prim_func
    def double(x: T.ptr, y: T.ptr, n: T.int32):
        X = T.make_tensor(x, (n,), T.float32)
        Y = T.make_tensor(y, (n,), T.float32)
        with T.Kernel(T.ceildiv(n, 32), threads=32) as b:
            for i in T.Parallel(32):
                Y[b * 32 + i] = X[b * 32 + i] * 2

    return double


@tilelang.jit
def eager_pointers(X: T.ptr, Y: T.ptr, n: int, dtype: T.dtype):
    X = T.make_tensor(X, (n,), dtype)
    Y = T.make_tensor(Y, (n,), dtype)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(n):
            Y[i] = X[i] * 2


@tilelang.jit(out_idx=[-1])
def optional_bias(n, has_bias):
    @T.prim_func
    def double(X: T.Tensor((n,), T.float32), Bias: T.Tensor((n,), T.float32), Y: T.Tensor((n,), T.float32)):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(n):
                Y[i] = X[i] * 2 + (Bias[i] if has_bias else 0)

    return double


@tilelang.jit
def strided(X, Y):
    N, step = T.const("N, step")
    other_step = T.dynamic("other_step")
    X: T.StridedTensor((N,), (step,), T.float32)
    Y: T.StridedTensor((N,), (other_step,), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(N):
            Y[i] = X[i] * 2


@tilelang.jit
def own_stride(X):
    N, step = T.const("N"), T.dynamic("step")
    X: T.StridedTensor((N,), (step,), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(N):
            Y[i] = X[i] * step
    return Y


@tilelang.jit(out_idx=[2, 0])
def two_results(n):
    @T.prim_func
    def both(Twice: T.Tensor((n,), T.float32), X: T.Tensor((n,), T.float32), Sum: T.Tensor((1,), T.float32)):
        with T.Kernel(1, threads=32):
            tile = T.alloc_fragment((n,), T.float32)
            total = T.alloc_fragment((1,), T.float32)
            T.copy(X, tile)
            T.reduce_sum(tile, total, dim=0)
            T.copy(total, Sum)
            for i in T.Parallel(n):
                Twice[i] = tile[i] * 2

    return both


@tilelang.jit
def differences(Offsets):
    n = T.dynamic("n")
    Offsets: T.Tensor((n + 1,), T.int32)
    Out = T.empty((n,), T.int32)
    with T.Kernel(n, threads=32) as b:
        Out[b] = Offsets[b + 1] - Offsets[b]
    return Out


@T.prim_func
def only_small(X: T.Tensor((64,), T.float32)):
    with T.Kernel(64, threads=32) as b:
        T.device_assert(X[b] < 63, "too large")
        X[b] = 0


ASKING = {
    "driver": lambda: driver.get_num_sms(),
    "imported": lambda: get_num_sms(),
    "torch": lambda: torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count,
}


@tilelang.jit(out_idx=[-1])
def persistent(n, asking):
    blocks = ASKING[asking]()

    @T.prim_func
    def double(X: T.Tensor((n,), T.float32), Y: T.Tensor((n,), T.float32)):
        with T.Kernel(blocks, threads=32) as b:
            for turn in T.serial(T.ceildiv(n, blocks * 32)):
                for i in T.Parallel(32):
                    Y[(turn * blocks + b) * 32 + i] = X[(turn * blocks + b) * 32 + i] * 2

    return double
