import tilelang
import tilelang.language as T
import torch

from .registry import case, normal, whole, whole_floats


@case(whole_floats(4, 30, 50), torch.ones(30, 50), "add", gives=lambda x, y, _: y + x.sum(0))
@case(whole_floats(4, 30, 50), torch.ones(30, 50), "max", gives=lambda x, y, _: x.amax(0).maximum(y))
@case(whole_floats(4, 30, 50), torch.ones(30, 50), "min", gives=lambda x, y, _: x.amin(0).minimum(y))
@case(whole_floats(4, 30, 50), torch.ones(30, 50), "number", gives=lambda x, y, _: y + 4 * 2.5)
@case(whole_floats(4, 32, 64), torch.ones(32, 64), "bulk", gives=lambda x, y, _: y + x.sum(0))
@tilelang.jit
def atomic_on_a_tile(A, B, kind):
    K, N, M = T.const("K, N, M")
    A: T.Tensor((K, N, M), T.float32)
    B: T.Tensor((N, M), T.float32)
    with T.Kernel(K, threads=128) as k:
        tile = (T.alloc_shared if kind == "bulk" else T.alloc_fragment)((32, 64), T.float32)
        T.copy(A[k, 0, 0], tile)
        if kind == "number":
            T.atomic_add(B, 2.5)
        elif kind == "bulk":
            T.atomic_add(B[0, 0], tile, use_tma=True)
        else:
            getattr(T, f"atomic_{kind}")(B[0, 0], tile)


@case(whole_floats(4, 256), torch.ones(256), 4, T.float32, gives=lambda x, y, *_: y + x.sum(0))
@case(whole_floats(4, 256).half(), torch.ones(256).half(), 2, T.float16, gives=lambda x, y, *_: y + x.sum(0))
@tilelang.jit
def atomic_on_a_vector(A, B, lanes, dtype):
    A: T.Tensor((4, 256), dtype)
    B: T.Tensor((256,), dtype)
    with T.Kernel(4, threads=64) as k:
        row = T.alloc_shared((256,), dtype)
        T.copy(A[k, :], row)
        for i in T.Parallel(256 // lanes):
            getattr(T, f"atomic_addx{lanes}")(B[i * lanes], row[i * lanes])


@case(whole_floats(128), whole_floats(128, seed=1), gives=lambda x, y: y)
@tilelang.jit
def previous_values_of_a_vector(A, B):
    A: T.Tensor((128,), T.float32)
    B: T.Tensor((128,), T.float32)
    C = T.empty((128,), T.float32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        C[2 * t : 2 * t + 2] = T.atomic_addx2(B[2 * t], A[2 * t], return_prev=True)
    return C


@case(
    normal(300),
    torch.zeros(1, dtype=torch.int32),
    torch.zeros(300),
    gives=lambda x, *_: x.relu().sort().values,
    in_any_order=True,
)
@tilelang.jit
def compaction(A, Count, B):
    A: T.Tensor((300,), T.float32)
    Count: T.Tensor((1,), T.int32)
    B: T.Tensor((300,), T.float32)
    with T.Kernel(3, threads=128) as b:
        for i in T.Parallel(128):
            if A[b * 128 + i] > 0:
                place = T.atomic_add(Count[0], 1, return_prev=True)
                B[place] = A[b * 128 + i]


@case(whole(1), gives=lambda x: x + 3 * torch.arange(64, dtype=torch.int32).repeat(2, 1), in_any_order=True)
@tilelang.jit
def tickets(Start):
    Start: T.Tensor((1,), T.int32)
    B = T.empty((2, 64), T.int32)
    with T.Kernel(2, threads=64) as b:
        t, counter = T.get_thread_binding(), T.alloc_shared((1,), T.int32)
        if t == 0:
            counter[0] = Start[0]
        T.sync_threads()
        B[b, t] = T.atomic_add(counter[0], 3, return_prev=True)
    return B


@case(
    whole(64),
    whole(64, seed=1),
    gives=lambda x, y: torch.stack([y, x.maximum(y), x.maximum(y).clamp(max=1) | 8]),
)
@tilelang.jit
def previous_maximum(A, B):
    A: T.Tensor((64,), T.int32)
    B: T.Tensor((64,), T.int32)
    C = T.empty((3, 64), T.int32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        C[0, t] = T.atomic_max(B[t], A[t], return_prev=True)
        C[1, t] = T.atomic_min(B[t], 1, return_prev=True)
        T.atomic_or(B[t], 8)
        C[2, t] = T.atomic_load(B[t])
    return C


@case(whole(5), torch.zeros(5, dtype=torch.int32), gives=lambda x, _: x.cumsum(0).int())
@tilelang.jit
def blocks_in_a_chain(A, Ready):
    A: T.Tensor((5,), T.int32)
    Ready: T.Tensor((5,), T.int32)
    B = T.empty((5,), T.int32)
    with T.Kernel(5, threads=1) as b:
        total, ready = T.alloc_var(T.int32, 0), T.alloc_var(T.int32, 0)
        if b > 0:
            while ready == 0:
                ready = T.atomic_load(Ready[b - 1], memory_order="acquire")
            total = T.atomic_load(B[b - 1], memory_order="relaxed")
        T.atomic_store(B[b], total + A[b], memory_order="relaxed")
        T.atomic_store(Ready[b], 1, memory_order="release")
    return B


@case(whole_floats(16, 200), "sum", gives=lambda x, _: x.sum(1) + 2)
@case(normal(16, 200), "max", gives=lambda x, _: x.amax(1).clamp(min=2))
@case(normal(16, 200) + 9, "min", gives=lambda x, _: x.amin(1))
@tilelang.jit
def reducer(A, kind):
    A: T.Tensor((16, 200), T.float32)
    B = T.empty((16,), T.float32)
    with T.Kernel(2, threads=128) as b:
        partial, result = T.alloc_reducer((8,), T.float32, op=kind), T.alloc_fragment((8,), T.float32)
        T.reducer_init(partial, None if kind == "min" else 2.0)
        for k in T.serial(4):
            for i, j in T.Parallel(8, 64):
                if k * 64 + j < 200:
                    T.reducer_update(partial[i], A[b * 8 + i, k * 64 + j])
        T.finalize_reducer(partial, result)
        T.copy(result, B[b * 8])
    return B


@case(whole_floats(8, 256), gives=lambda x: x.square().sum(1))
@tilelang.jit
def reducer_by_assignment(A):
    A: T.Tensor((8, 256), T.float32)
    B = T.empty((8,), T.float32)
    with T.Kernel(1, threads=128):
        total = T.alloc_reducer((8,), T.float32)
        T.clear(total)
        for i, j in T.Parallel(8, 256):
            total[i] += A[i, j] * A[i, j]
        T.finalize_reducer(total)
        T.copy(total, B)
    return B


@case(whole_floats(64, 64), torch.zeros(64), gives=lambda x, _: x.sum(0))
@tilelang.jit
def atomic_beside_thread_indices(A, B):
    A: T.Tensor((64, 64), T.float32)
    B: T.Tensor((64,), T.float32)
    with T.Kernel(1, threads=256):
        if T.get_thread_binding() >= 128:
            for i, j in T.Parallel(64, 64):
                T.atomic_add(B[j], A[i, j])


@case(whole_floats(3, 8, 64), torch.zeros(8), gives=lambda x, _: x.sum((0, 2)))
@tilelang.jit
def atomic_of_a_result_that_many_threads_hold(A, B):
    A: T.Tensor((3, 8, 64), T.float32)
    B: T.Tensor((8,), T.float32)
    with T.Kernel(3, threads=128) as k:
        tile, total = T.alloc_fragment((8, 64), T.float32), T.alloc_fragment((8,), T.float32)
        T.copy(A[k, :, :], tile)
        T.reduce_sum(tile, total)
        T.atomic_add(B, total)


@case(whole_floats(8, 64), torch.ones(6, 64), gives=lambda x, y: y + x[:6])
@tilelang.jit
def atomic_vectors_past_the_end(A, B):
    A: T.Tensor((8, 64), T.float32)
    B: T.Tensor((6, 64), T.float32)
    with T.Kernel(1, threads=128):
        for i, j in T.Parallel(8, 16):
            T.atomic_addx4(B[i, 4 * j], A[i, 4 * j])


@case(torch.ones(2, 4096, dtype=torch.float16), gives=lambda x: x.sum(1))
@tilelang.jit
def long_reducer_in_fp16(A):
    """One chain of additions would stall at 2048."""
    A: T.Tensor((2, 4096), T.float16)
    B = T.empty((2,), T.float16)
    with T.Kernel(1, threads=128):
        partial, result = T.alloc_reducer((2,), T.float16), T.alloc_fragment((2,), T.float16)
        T.reducer_init(partial)
        for i, j in T.Parallel(2, 4096):
            T.reducer_update(partial[i], A[i, j])
        T.finalize_reducer(partial, result)
        T.copy(result, B)
    return B
