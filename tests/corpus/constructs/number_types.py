import tilelang
import tilelang.language as T
import torch

from .registry import case, normal

FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
_EDGES = [
    torch.nan,
    torch.inf,
    1e30,
    448,
    464,
    465,
    480,
    57344,
    61440,
    1.0625,
    1.1875,
    1.125,
    1.375,
    2**-9,
    2**-10,
]
_EDGES += [
    3 * 2**-10,
    2**-16,
    2**-17,
    3 * 2**-17,
    0.25,
    0.75,
    1.25,
    1.75,
    2.5,
    3.5,
    5,
    7,
    0,
    1 + 2**-11,
    1 + 2**-12,
]
_EDGES += [1 + 3 * 2**-11, 1.0625 + 2**-20]
# Ties, the ends of the ranges and the smallest numbers, with both signs, and then ordinary values.
PROBES = torch.cat([torch.tensor(_EDGES), -torch.tensor(_EDGES), 3 * normal(192)])


def packed(nibbles):
    nibbles = nibbles.to(torch.uint8) & 15
    return nibbles[..., ::2] | nibbles[..., 1::2] << 4


def as_fp8(x, dtype, _):
    dtype = dtype.as_torch()
    return x.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max).to(dtype)


def as_fp4(x, *_):
    """The nearest, and of two the even one. NaN becomes 6."""
    distances = (x.nan_to_num(6).abs().clamp(max=6)[:, None].double() - FP4[:8]).abs()
    nearest = (distances + 1e-12 * (torch.arange(8) % 2)).argmin(1)
    return packed(nearest + 8 * (x.signbit() & ~x.isnan())).view(torch.float4_e2m1fn_x2)


def as_tf32(x):
    return torch.where(x.isfinite(), (x.view(torch.int32) + 0x1000 & -0x2000).view(torch.float32), x)


@case(PROBES, T.float8_e4m3fn, 256, gives=as_fp8)
@case(PROBES, T.float8_e4m3fn, 64, gives=as_fp8)
@case(PROBES, T.float8_e5m2, 256, gives=as_fp8)
@case(PROBES, T.float8_e5m2, 64, gives=as_fp8)
@case(PROBES, T.float4_e2m1fn, 64, gives=as_fp4)
@tilelang.jit
def narrowed(A, dtype, threads):
    """Fewer threads convert in vectors, by other instructions."""
    A: T.Tensor((256,), T.float32)
    B = T.empty((256,), dtype)
    with T.Kernel(1, threads=threads):
        for i in T.Parallel(256):
            B[i] = A[i]
    return B


@case(PROBES.bfloat16(), T.float8_e4m3fn, gives=lambda x, dtype: as_fp8(x.float(), dtype, None).half())
@case(PROBES.bfloat16(), T.float8_e5m2, gives=lambda x, dtype: as_fp8(x.float(), dtype, None).half())
@tilelang.jit
def by_way_of_fp8(A, dtype):
    A: T.Tensor((256,), T.bfloat16)
    B = T.empty((256,), T.float16)
    with T.Kernel(1, threads=64):
        narrow = T.alloc_fragment((256,), dtype)
        T.copy(A, narrow)
        T.copy(narrow, B)
    return B


@case(PROBES, 256, gives=lambda x, _: as_tf32(x))
@case(PROBES, 64, gives=lambda x, _: as_tf32(x))
@tilelang.jit
def by_way_of_tf32(A, threads):
    A: T.Tensor((256,), T.float32)
    B = T.empty((256,), T.float32)
    with T.Kernel(1, threads=threads):
        narrow = T.alloc_shared((256,), T.tfloat32)
        T.copy(A, narrow)
        T.copy(narrow, B)
    return B


BYTES = torch.arange(256).to(torch.uint8)
NIBBLES = torch.stack([BYTES & 15, BYTES >> 4], 1).flatten().long()


@case(BYTES, T.float8_e4m3fn, gives=lambda x, dtype: x.view(dtype.as_torch()).float())
@case(BYTES, T.float8_e5m2, gives=lambda x, dtype: x.view(dtype.as_torch()).float())
@case(BYTES, T.float8_e8m0fnu, gives=lambda x, dtype: x.view(dtype.as_torch()).float())
@tilelang.jit
def every_fp8(A, dtype):
    A: T.Tensor((256,), T.uint8)
    B = T.empty((256,), T.float32)
    with T.Kernel(1, threads=256):
        for i in T.Parallel(256):
            B[i] = T.reinterpret(A[i], dtype)
    return B


@case(BYTES.view(torch.float4_e2m1fn_x2), T.float4_e2m1fn, gives=lambda *_: FP4[NIBBLES])
@case(BYTES.view(torch.int8), T.int4, gives=lambda *_: ((NIBBLES ^ 8) - 8).float())
@tilelang.jit
def unpacked(A, dtype):
    A: T.Tensor((512,), dtype)
    B = T.empty((512,), T.float32)
    with T.Kernel(1, threads=512):
        for i in T.Parallel(512):
            B[i] = T.cast(A[i], T.int32 if dtype == T.int4 else T.float32)
    return B


@case(BYTES, gives=lambda _: NIBBLES.half() - 8)
@tilelang.jit
def dequantized(A):
    """The nibble is put into the fraction of 1024, as fast kernels do it."""
    A: T.Tensor((256,), T.uint8)
    B = T.empty((512,), T.float16)
    with T.Kernel(1, threads=128):
        for i in T.Parallel(512):
            nibble = (T.cast(A[i // 2], T.uint32) >> T.cast(i % 2 * 4, T.uint32)) & 15
            B[i] = T.reinterpret(T.cast(nibble | 0x6400, T.uint16), T.float16) - T.float16(1032)
    return B


@case(normal(256), 256, gives=lambda x, _: as_tf32(as_tf32(x) ** 2))
@case(normal(256), 64, gives=lambda x, _: as_tf32(as_tf32(x) ** 2), tolerance=2**-11)
@tilelang.jit
def squared_in_tf32(A, threads):
    A: T.Tensor((256,), T.float32)
    B = T.empty((256,), T.float32)
    with T.Kernel(1, threads=threads):
        narrow = T.alloc_fragment((256,), T.tfloat32)
        T.copy(A, narrow)
        for i in T.Parallel(256):
            B[i] = narrow[i] * narrow[i]
    return B


@case(normal(64, dtype=torch.float16), gives=lambda x: (~x.view(torch.int16).int() & 0xFFFF) >> 8)
@tilelang.jit
def inverted_bits(A):
    A: T.Tensor((64,), T.float16)
    B = T.empty((64,), T.int32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        B[t] = (~T.reinterpret(A[t], T.uint16) & 0xFFFF) >> 8
    return B
