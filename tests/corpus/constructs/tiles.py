import tilelang
import tilelang.language as T
import torch

from .registry import case, normal, whole


@case(normal(8, 100), 1, False, gives=lambda x, *_: x.cumsum(1), tolerance=1e-5)
@case(normal(8, 100), 1, True, gives=lambda x, *_: x.flip(1).cumsum(1).flip(1), tolerance=1e-5)
@case(normal(8, 100), 0, False, gives=lambda x, *_: x.cumsum(0), tolerance=1e-5)
@tilelang.jit
def running_sum(A, axis, reverse):
    A: T.Tensor((8, 100), T.float32)
    B = T.empty((8, 100), T.float32)
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((8, 100), T.float32)
        T.copy(A, tile)
        T.cumsum(tile, dim=axis, reverse=reverse)
        T.copy(tile, B)
    return B


@case(
    normal(128).index_fill(0, torch.tensor([0, 50]), torch.nan),
    gives=lambda x: x.nan_to_num(-torch.inf).cummax(0).values,
)
@tilelang.jit
def running_maximum(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        row = T.alloc_fragment((128,), T.float32)
        T.copy(A, row)
        T.cummax(row)
        T.copy(row, B)
    return B


def bitwise_reductions(x):
    bits = x[..., None] >> torch.arange(8) & 1
    return (torch.stack([bits.amin(1), bits.amax(1), bits.sum(1) % 2]) << torch.arange(8)).sum(-1).int()


@case(whole(32, 4, low=0, high=256), gives=bitwise_reductions)
@tilelang.jit
def bitwise_reduction(A):
    A: T.Tensor((32, 4), T.int32)
    B = T.empty((3, 32), T.int32)
    with T.Kernel(1, threads=32):
        tile, result = T.alloc_fragment((32, 4), T.int32), T.alloc_fragment((32,), T.int32)
        T.copy(A, tile)
        T.reduce_bitand(tile, result)
        T.copy(result, B[0, :])
        T.reduce_bitor(tile, result)
        T.copy(result, B[1, :])
        T.reduce_bitxor(tile, result)
        T.copy(result, B[2, :])
    return B


@case(normal(32, 64), gives=lambda x: x.T)
@tilelang.jit
def transposed_tile(A):
    A: T.Tensor((32, 64), T.float32)
    B = T.empty((64, 32), T.float32)
    with T.Kernel(1, threads=128):
        tile, turned = T.alloc_shared((32, 64), T.float32), T.alloc_shared((64, 32), T.float32)
        T.copy(A, tile)
        T.transpose(tile, turned)
        T.copy(turned, B)
    return B


def patches(image, stride, dilation, padding):
    columns = torch.nn.functional.unfold(image.float().permute(0, 3, 1, 2), 3, dilation, padding, stride)
    return columns.view(2, 32, 9, -1).permute(0, 3, 2, 1).reshape(-1, 9 * 32).half()


@case(normal(2, 8, 8, 32, dtype=torch.float16), 1, 1, 1, gives=patches)
@case(normal(2, 8, 8, 32, dtype=torch.float16), 2, 2, 2, gives=patches)
@tilelang.jit
def image_to_columns(Image, stride, dilation, padding):
    Image: T.Tensor((2, 8, 8, 32), T.float16)
    pixels = 2 * ((8 + 2 * padding - 2 * dilation - 1) // stride + 1) ** 2
    B = T.empty((pixels, 9 * 32), T.float16)
    with T.Kernel(pixels // 32, 9, threads=128) as (row, column):
        tile = T.alloc_shared((32, 32), T.float16)
        T.im2col(Image, tile, row, column, 3, stride, dilation, padding)
        T.copy(tile, B[row * 32, column * 32])
    return B


@case(normal(96, 80), gives=lambda x: x + 1)
@tilelang.jit
def persistent_blocks(A):
    A: T.Tensor((96, 80), T.float32)
    B = T.empty((96, 80), T.float32)
    with T.Kernel(4, threads=128) as b:
        for row, column in T.Persistent([6, 5], 4, b):
            for i, j in T.Parallel(16, 16):
                B[row * 16 + i, column * 16 + j] = A[row * 16 + i, column * 16 + j] + 1
    return B


def functions(x):
    away = (x.abs() + 0.5).floor() * x.sign()
    plain = [x.erf(), x.tan(), x.atan(), x.sinh(), x.cosh(), x.round(), away, x.atan2(x + 1), (x / 4).asin()]
    return torch.stack([*plain, x * x + 1, 1 / (x + 5), (x + 5).sqrt(), x.clamp(-1, 1)])


@case(torch.arange(-16, 16) / 4, gives=functions, tolerance=1e-6)
@tilelang.jit
def more_functions(A):
    A: T.Tensor((32,), T.float32)
    B = T.empty((13, 32), T.float32)
    with T.Kernel(1, threads=32):
        for i in T.Parallel(32):
            x = A[i]
            B[0, i], B[1, i], B[2, i], B[3, i], B[4, i] = T.erf(x), T.tan(x), T.atan(x), T.sinh(x), T.cosh(x)
            B[5, i], B[6, i] = T.round(x), T.round(x, "ties-away-from-zero")
            B[7, i], B[8, i] = T.atan2(x, x + 1), T.asin(x / 4)
            B[9, i] = T.ieee_add(T.ieee_mul(x, x), 1.0)
            B[10, i], B[11, i], B[12, i] = T.ieee_frcp(x + 5), T.ieee_fsqrt(x + 5), T.clamp_symmetric(x, 1.0)
    return B


@case(
    torch.tensor([0, 1, 6, 2**20, 2**31 - 1, -1, -(2**31), -8], dtype=torch.int32),
    gives=lambda x: torch.tensor(
        [[32, 31, 29, 11, 1, 0, 0, 0], [0, 1, 2, 1, 31, 32, 1, 29]], dtype=torch.int32
    ),
)
@tilelang.jit
def counted_bits(A):
    A: T.Tensor((8,), T.int32)
    B = T.empty((2, 8), T.int32)
    with T.Kernel(1, threads=8):
        for i in T.Parallel(8):
            B[0, i], B[1, i] = T.clz(A[i]), T.popcount(T.reinterpret(A[i], T.uint32))
    return B
