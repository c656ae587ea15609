import tilelang
import tilelang.language as T
import torch

from .registry import case, normal, whole, whole_floats


@case(normal(16, 64), gives=lambda x: x.view(16, 4, 16).amax(2))
@tilelang.jit
def reshaped_fragment(A):
    A: T.Tensor((16, 64), T.float32)
    B = T.empty((16, 4), T.float32)
    with T.Kernel(1, threads=128):
        tile, largest = T.alloc_fragment((16, 64), T.float32), T.alloc_fragment((16, 4), T.float32)
        T.copy(A, tile)
        T.reduce_max(T.reshape(tile, (16, 4, 16)), largest, dim=2)
        T.copy(largest, B)
    return B


@case(normal(8, 64), T.int32, gives=lambda x, dtype: x.view(dtype.as_torch()))
@case(normal(8, 64), T.uint8, gives=lambda x, dtype: x.view(dtype.as_torch()))
@case(normal(8, 64), T.float64, gives=lambda x, dtype: x.view(dtype.as_torch()))
@tilelang.jit
def tensor_as_another_type(A, dtype):
    A: T.Tensor((8, 64), T.float32)
    B = T.empty((8, 64 * 32 // dtype.bits), dtype)
    with T.Kernel(1, threads=128):
        T.copy(T.view(A, B.shape, dtype), B)
    return B


@case(whole(8, 64, dtype=torch.int16), gives=lambda x: x.view(torch.int32))
@tilelang.jit
def output_written_in_halves(A):
    A: T.Tensor((8, 64), T.int16)
    B = T.empty((8, 32), T.int32)
    with T.Kernel(1, threads=128):
        T.copy(A, T.view(B, (8, 64), T.int16))
    return B


@case(normal(16, 64, dtype=torch.float16), gives=lambda x: x[:, :32].float().cumsum(1), tolerance=1e-5)
@tilelang.jit
def shared_memory_used_twice(A):
    A: T.Tensor((16, 64), T.float16)
    B = T.empty((16, 32), T.float32)
    with T.Kernel(1, threads=128):
        staged, tile = T.alloc_shared((16, 64), T.float16), T.alloc_fragment((16, 32), T.float32)
        wide = T.view(staged, (16, 32), T.float32)
        T.copy(A, staged)
        T.copy(staged[:, :32], tile)
        T.sync_threads()
        T.copy(tile, wide)
        T.cumsum(wide, dim=1)
        T.copy(wide, B)
    return B


@case(normal(32, 16), gives=lambda x: x.T)
@tilelang.jit
def view_with_strides(A):
    A: T.Tensor((32, 16), T.float32)
    B = T.empty((16, 32), T.float32)
    with T.Kernel(1, threads=128):
        turned = T.view(A, (16, 32), strides=(1, 16))
        for i, j in T.Parallel(16, 32):
            B[i, j] = turned[i, j]
    return B


@case(normal(20, 64)[:, :48], gives=lambda x: x + 1)
@tilelang.jit
def strided_tensor(A):
    N, M, row = T.const("N, M, row")
    A: T.StridedTensor((N, M), (row, 1), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(1, threads=128):
        for i, j in T.Parallel(32, 64):
            B[i, j] = A[i, j] + 1
    return B


@case(normal(64, 2, dtype=torch.float16), gives=lambda x: x.view(torch.int32).flatten())
@tilelang.jit
def pair_as_one_word(A):
    A: T.Tensor((64, 2), T.float16)
    B = T.empty((64,), T.int32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        B[t] = T.reinterpret(A[t, 0:2], T.int32)
    return B


@case(normal(32, 16), gives=lambda x: x.T.reshape(32, 16))
@tilelang.jit
def output_laid_out_by_columns(A):
    A: T.Tensor((32, 16), T.float32)
    B = T.empty((32, 16), T.float32)
    with T.Kernel(1, threads=128):
        T.annotate_layout({B: T.Layout((32, 16), lambda i, j: [j, i])})
        T.copy(A, B)
    return B


@case(
    whole_floats(3, 24, 32),
    torch.zeros(24, 32),
    gives=lambda x, _: x.sum(0).view(3, 8, 16, 2).permute(0, 3, 2, 1).reshape(24, 32),
)
@tilelang.jit
def atomic_through_a_layout(A, B):
    A: T.Tensor((3, 24, 32), T.float32)
    B: T.Tensor((24, 32), T.float32)
    with T.Kernel(3, threads=128) as k:
        tile = T.alloc_fragment((32, 32), T.float32)
        T.annotate_layout({B: T.Layout((24, 32), lambda i, j: [i // 8, j % 2, j // 2 * 8 + i % 8])})
        T.copy(A[k, 0, 0], tile)
        T.atomic_add(B[0, 0], tile)


@case(normal(64, 8, dtype=torch.bfloat16), gives=lambda x: x.view(torch.int32) >> 16 & 0xFFFF)
@tilelang.jit
def own_array_as_words(A):
    A: T.Tensor((64, 8), T.bfloat16)
    B = T.empty((64, 4), T.int32)
    with T.Kernel(1, threads=64):
        t, own = T.get_thread_binding(), T.alloc_local((8,), T.bfloat16)
        words = T.Tensor((4,), T.uint32, own.data, scope="local")
        for j in T.vectorized(8):
            own[j] = A[t, j]
        for j in T.unroll(4):
            B[t, j] = words[j] >> 16
    return B


@case(normal(4, 8, 64), gives=lambda x: x.view(32, 64))
@tilelang.jit
def bulk_copy_of_a_view(A):
    A: T.Tensor((4, 8, 64), T.float32)
    B = T.empty((32, 64), T.float32)
    with T.Kernel(2, threads=128) as b:
        rows, tile = T.reshape(A, (32, 64)), T.alloc_shared((32, 32), T.float32)
        arrived = T.alloc_barrier(128)
        T.tma_copy(rows[:, b * 32 : b * 32 + 32], tile, barrier=arrived)
        T.mbarrier_arrive(arrived)
        T.mbarrier_wait_parity(arrived, 0)
        T.copy(tile, B[0, b * 32])
    return B


@case(normal(64, 64, dtype=torch.float16), "shared", gives=lambda x, _: x.view(torch.int32))
@case(normal(64, 64, dtype=torch.float16), "fragment", gives=lambda x, _: x.view(torch.int32))
@tilelang.jit
def words_of_a_tile_with_a_layout(A, scope):
    A: T.Tensor((64, 64), T.float16)
    B = T.empty((64, 32), T.int32)
    with T.Kernel(1, threads=128):
        tile = getattr(T, f"alloc_{scope}")((64, 64), T.float16)
        if scope == "shared":
            T.annotate_layout({tile: tilelang.layout.make_swizzled_layout(tile)})
        words = T.view(tile, (64, 32), T.int32)
        T.copy(A, tile)
        T.sync_threads()
        for i, j in T.Parallel(64, 32):
            B[i, j] = words[i, j]
    return B
