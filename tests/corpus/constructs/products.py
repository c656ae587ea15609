import tilelang
import tilelang.language as T
import torch

from .number_types import as_tf32, packed
from .registry import case, normal, whole, whole_floats


def times_transposed(a, b, *_):
    return a.float() @ b.float().T


def operands(dtype, depth=64):
    return whole_floats(64, depth).to(dtype), whole_floats(64, depth, seed=1).to(dtype)


def normal_operands(dtype):
    return normal(64, 128, dtype=dtype), normal(64, 128, dtype=dtype, seed=1)


def rounded_to_tf32(a, b, *_):
    return as_tf32(a) @ as_tf32(b).T


@case(*operands(torch.float8_e4m3fn, 128), T.float8_e4m3fn, T.float8_e4m3fn, gives=times_transposed)
@case(
    *normal_operands(torch.float8_e5m2), T.float8_e5m2, T.float8_e5m2, gives=times_transposed, tolerance=2e-2
)
@case(*normal_operands(torch.float32), T.float32, T.tfloat32, gives=rounded_to_tf32, tolerance=5e-5)
@tilelang.jit
def product(A, B, dtype, tile_dtype):
    A: T.Tensor((64, 128), dtype)
    B: T.Tensor((64, 128), dtype)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((64, 64), tile_dtype), T.alloc_shared((64, 64), tile_dtype)
        total = T.alloc_fragment((64, 64), T.float32)
        for k in T.serial(2):
            T.copy(A[0, k * 64], a)
            T.copy(B[0, k * 64], b)
            T.gemm(a, b, total, transpose_B=True, clear_accum=k == 0)
        T.copy(total, C)
    return C


INT4 = operands(torch.int8, 128)


@case(*(packed(each).view(torch.int8) for each in INT4), gives=lambda *_: times_transposed(*INT4).int())
@tilelang.jit
def product_of_int4(A, B):
    A: T.Tensor((64, 128), T.int4)
    B: T.Tensor((64, 128), T.int4)
    C = T.empty((64, 64), T.int32)
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((64, 128), T.int4), T.alloc_shared((64, 128), T.int4)
        total = T.alloc_fragment((64, 64), T.int32)
        T.copy(A, a)
        T.copy(B, b)
        T.gemm(a, b, total, transpose_B=True, clear_accum=True)
        T.copy(total, C)
    return C


@case(*operands(torch.float16), "right", gives=lambda a, b, _: 2 * times_transposed(a, b))
@tilelang.jit
def asynchronous_product(A, B, which):
    A: T.Tensor((64, 64), T.float16)
    B: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((64, 64), T.float16), T.alloc_shared((64, 64), T.float16)
        total = T.alloc_fragment((64, 64), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.wgmma_gemm(a, b, total, transpose_B=True, clear_accum=True)
        T.wgmma_gemm(a, b, total, transpose_B=True)
        T.wait_wgmma(0 if which == "right" else 1)
        T.copy(total, C)
    return C


PAIRS = torch.tensor([[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]])[whole(64, 16, low=0, high=6).long()]


def sparse_product(kept, _, b):
    return times_transposed(
        torch.zeros(64, 16, 4).scatter(2, PAIRS, kept.float().view(64, 16, 2)).flatten(1), b
    )


@case(
    whole_floats(64, 32, dtype=torch.float16),
    (PAIRS.view(64, 4, 8) << 2 * torch.arange(8)).sum(2).to(torch.int16),
    operands(torch.float16)[1],
    gives=sparse_product,
)
@tilelang.jit
def product_of_two_in_four(Kept, Places, B):
    Kept: T.Tensor((64, 32), T.float16)
    Places: T.Tensor((64, 4), T.int16)
    B: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        kept, places = T.alloc_shared((64, 32), T.float16), T.alloc_shared((64, 4), T.int16)
        b, total = T.alloc_shared((64, 64), T.float16), T.alloc_fragment((64, 64), T.float32)
        T.copy(Kept, kept)
        T.copy(Places, places)
        T.copy(B, b)
        T.clear(total)
        T.gemm_sp(kept, places, b, total, transpose_B=True)
        T.copy(total, C)
    return C


@case(whole_floats(16, 16).half(), whole_floats(16, 8).half(), gives=lambda a, b: a.float() @ b.float())
@tilelang.jit
def product_by_one_warp(A, B):
    A: T.Tensor((16, 16), T.float16)
    B: T.Tensor((16, 8), T.float16)
    C = T.empty((16, 8), T.float32)
    with T.Kernel(1, threads=32):
        t = T.get_thread_binding()
        a, b = T.alloc_shared((16, 16), T.float16), T.alloc_shared((16, 8), T.float16)
        own_a, own_b = T.alloc_local((8,), T.float16), T.alloc_local((4,), T.float16)
        total = T.alloc_local((4,), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.clear(total)
        T.sync_threads()
        T.ptx_ldmatrix(False, 4, T.access_ptr(a[t % 16, t // 16 * 8], "r", 8), T.access_ptr(own_a[0], "w", 8))
        T.ptx_ldmatrix(True, 2, T.access_ptr(b[t % 16, 0], "r", 8), T.access_ptr(own_b[0], "w", 4))
        T.ptx_mma(
            "float32",
            "m16n8k16",
            "row",
            "col",
            "fp16",
            "fp16",
            "fp32",
            own_a.data,
            0,
            own_b.data,
            0,
            total.data,
            0,
            False,
        )
        for i in T.serial(4):
            C[t // 4 + i // 2 * 8, t % 4 * 2 + i % 2] = total[i]
    return C


@case(
    whole_floats(256, 64).half(),
    whole_floats(128, 64).half(),
    1,
    gives=times_transposed,
    needs_blackwell=True,
)
@case(
    whole_floats(256, 64).half(),
    whole_floats(128, 64).half(),
    2,
    gives=times_transposed,
    needs_blackwell=True,
)
@tilelang.jit
def product_in_tensor_memory(A, B, blocks):
    A: T.Tensor((256, 64), T.float16)
    B: T.Tensor((128, 64), T.float16)
    C = T.empty((256, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=blocks) as row:
        a, b = T.alloc_shared((128, 64), T.float16), T.alloc_shared((128 // blocks, 64), T.float16)
        total, tile = T.alloc_tmem((128, 128), T.float32), T.alloc_fragment((128, 128), T.float32)
        done, rank = T.alloc_barrier(1), T.block_rank_in_cluster()
        T.copy(A[row * 128, 0], a)
        T.copy(B[rank * 64, 0], b)
        T.cluster_sync()
        if rank == 0:
            T.tcgen05_gemm(a, b, total, transpose_B=True, clear_accum=True, mbar=done, use_2cta=blocks == 2)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, tile)
        T.copy(tile, C[row * 128, 0])
    return C


def scaled_product(a, b, a_scales, b_scales):
    """Each byte is the exponent of 32 columns."""
    a, b = (
        tile.float() * torch.exp2(scales.view(torch.uint8).view(128, 4) - 127.0).repeat_interleave(32, 1)
        for tile, scales in ((a, a_scales), (b, b_scales))
    )
    return a @ b.T


@case(
    *(whole_floats(128, 128, seed=seed).to(torch.float8_e4m3fn) for seed in (0, 1)),
    *(whole(512, low=125, high=130, dtype=torch.uint8, seed=seed).view(torch.uint32) for seed in (0, 1)),
    gives=scaled_product,
    needs_blackwell=True,
)
@tilelang.jit
def product_with_scales(A, B, ScalesA, ScalesB):
    A: T.Tensor((128, 128), T.float8_e4m3fn)
    B: T.Tensor((128, 128), T.float8_e4m3fn)
    ScalesA: T.Tensor((128,), T.uint32)
    ScalesB: T.Tensor((128,), T.uint32)
    C = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((128, 128), T.float8_e4m3fn), T.alloc_shared((128, 128), T.float8_e4m3fn)
        staged, done = T.alloc_shared((2, 128), T.uint32), T.alloc_barrier(1)
        of_a, of_b = T.alloc_tmem((128, 4), T.uint32), T.alloc_tmem((128, 4), T.uint32)
        total, tile = T.alloc_tmem((128, 128), T.float32), T.alloc_fragment((128, 128), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.copy(ScalesA, staged[0, :])
        T.copy(ScalesB, staged[1, :])
        T.sync_threads()
        if T.get_thread_binding() < 32:
            T.tcgen05_sf_warp_transpose(staged[0, :])
            T.tcgen05_sf_warp_transpose(staged[1, :])
            T.fence_proxy_async()
            T.tcgen05_cp_warpx4(staged[0, :], of_a)
            T.tcgen05_cp_warpx4(staged[1, :], of_b)
            spans = dict(k_start=0, sf_a_granularity_k=32, sf_b_granularity_k=32)
            T.tcgen05_gemm_blockscaled(a, b, total, of_a, of_b, False, True, True, mbar=done, **spans)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, tile)
        T.copy(tile, C)
    return C
