import tilelang
import tilelang.language as T
import torch

from .registry import case, normal, whole, whole_floats

LANES = torch.arange(64)


def shuffles(x):
    lane = LANES % 16
    up, down = torch.where(lane >= 3, LANES - 3, LANES), torch.where(lane < 13, LANES + 3, LANES)
    return torch.stack([x[LANES - lane + (lane * 5 + 1) % 16], x[up], x[down], x[up], x[LANES ^ 5]])


@case(normal(64), gives=shuffles)
@tilelang.jit
def shuffle(A):
    A: T.Tensor((64,), T.float32)
    B = T.empty((5, 64), T.float32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        B[0, t] = T.tvm_warp_shuffle(0xFFFFFFFF, A[t], t * 5 + 1, 16, 32)
        B[1, t] = T.tvm_warp_shuffle_up(0xFFFFFFFF, A[t], 3, 16, 32)
        B[2, t] = T.tvm_warp_shuffle_down(T.tvm_warp_activemask(), A[t], 3, 16, 32)
        B[3, t] = T.shfl_up(A[t], 3, width=16)
        B[4, t] = T.shfl_xor(A[t], 5)
    return B


def votes(x):
    warps = x.long().view(2, 32)
    bits = ((warps > 0).long() << torch.arange(32)).sum(1)
    by_warp = [bits, (warps > 0).sum(1), (warps > 98).any(1), (warps < 98).all(1), 16 + warps.ge(0).all(1)]
    by_block = [(x > 0).sum(), (x > 98).any(), (x < 98).all()]
    places = [LANES % 32, LANES // 32]
    return torch.stack(
        [*(each.repeat_interleave(32) for each in by_warp), *(each.expand(64) for each in by_block), *places]
    )


@case(whole(64).index_fill(0, torch.tensor(40), 99), gives=votes)
@tilelang.jit
def vote(A):
    A: T.Tensor((64,), T.int32)
    B = T.empty((10, 64), T.int64)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        B[0, t] = T.ballot(A[t] > 0)
        B[1, t] = T.popcount(T.cast(T.ballot_sync(A[t] > 0), T.uint32))
        B[2, t] = T.any_sync(A[t] > 98)
        B[3, t] = T.all_sync(A[t] < 98)
        B[4, t] = T.warp_reduce_bitor(T.if_then_else(t % 32 == 7, 16, 0))
        B[5, t] = T.syncthreads_count(A[t] > 0)
        B[6, t] = T.syncthreads_or(A[t] > 98)
        B[7, t] = T.syncthreads_and(A[t] < 98)
        B[8, t] = T.get_lane_idx()
        B[9, t] = T.get_warp_idx()
    return B


@case(whole_floats(4, 32), gives=lambda x: x.sum(1))
@tilelang.jit
def all_reduce(A):
    A: T.Tensor((4, 32), T.float32)
    B = T.empty((4,), T.float32)
    with T.Kernel(1, threads=(32, 4)):
        column, row = T.get_thread_binding(0), T.get_thread_binding(1)
        own, total = T.alloc_local((1,), T.float32), T.alloc_local((1,), T.float32)
        own[0] = A[row, column]
        adding = T.comm_reducer(lambda x, y: x + y, [T.float32(0)])
        with T.attr(adding, "reduce_scope", T.reinterpret(T.uint64(0), dtype="handle")):
            T.evaluate(T.tvm_thread_allreduce(T.uint32(1), own[0], True, total[0], column, dtype="handle"))
        B[row] = total[0]
    return B


@case(normal(64), gives=lambda x: x.flip(0))
@tilelang.jit
def thread_loop(A):
    A: T.Tensor((64,), T.float32)
    B = T.empty((64,), T.float32)
    with T.Kernel(1, threads=64):
        for t in T.thread_binding(0, 64, thread="threadIdx.x"):
            B[t] = A[63 - t]
    return B


@case(normal(3, 256), False, gives=lambda x, _: torch.stack([x[0], 2 * x[1], 3 * x[2]]))
@tilelang.jit
def tiles_in_teams(A, by_warp):
    A: T.Tensor((3, 256), T.float32)
    B = T.empty((3, 256), T.float32)
    with T.Kernel(1, threads=128):
        t = T.get_thread_binding()
        if t // 32 == 0 if by_warp else t < 32:
            T.copy(A[0, :], B[0, :])
        elif t < 64:
            for j in T.Parallel(256):
                B[1, j] = 2 * A[1, j]
        else:
            for j in T.Parallel(256):
                B[2, j] = 3 * A[2, j]
    return B


@case(normal(64, 4), gives=lambda x: x.flip(0))
@tilelang.jit
def slices_as_values(A):
    A: T.Tensor((64, 4), T.float32)
    B = T.empty((64, 4), T.float32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        B[t, 0:4] = A[63 - t, T.Ramp(0, 1, 4)]
    return B


@case(whole(16, 4, low=0, high=3), gives=lambda x: torch.stack([x.bool().any(1), x.bool().all(1)]).int())
@tilelang.jit
def any_and_all(A):
    A: T.Tensor((16, 4), T.int32)
    B = T.empty((2, 16), T.int32)
    with T.Kernel(16, threads=32) as b:
        B[0, b] = T.any_of(A[b, :])
        B[1, b] = T.all_of(A[b, :])
    return B


@case(
    whole(32, 8, dtype=torch.int8), gives=lambda x: (x[:, :4].int() * x[:, 4:]).sum(1, dtype=torch.int32) + 7
)
@tilelang.jit
def dot_product_of_bytes(A):
    A: T.Tensor((32, 8), T.int8)
    B = T.empty((32,), T.int32)
    with T.Kernel(1, threads=32):
        t, row, total = T.get_thread_binding(), T.alloc_local((8,), T.int8), T.alloc_local((1,), T.int32)
        for j in T.vectorized(8):
            row[j] = A[t, j]
        total[0] = 7
        T.dp4a(row[0], row[4], total[0])
        B[t] = total[0]
    return B


@case(torch.arange(4.0).view(2, 2), gives=lambda x: x)
@tilelang.jit
def printed(A):
    A: T.Tensor((2, 2), T.float32)
    B = T.empty((2, 2), T.float32)
    with T.Kernel(2, threads=32) as b:
        t, tile = T.get_thread_binding(), T.alloc_fragment((2,), T.float32)
        T.copy(A[b, :], tile)
        if b == 1:
            T.print(tile, "{tile}")
        if t == 5:
            T.print(t + b, "sum")
        for i in T.Parallel(32):
            if i == 1:
                T.print(A[b, i] < 2, "step")
        T.copy(tile, B[b, :])
    return B


# The published answer of Philox 4x32-10 for a counter and a key of 0.
FIRST_RANDOM_NUMBERS = torch.tensor([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])


@case(torch.zeros(2, dtype=torch.int64), gives=lambda _: FIRST_RANDOM_NUMBERS)
@tilelang.jit
def random_numbers(Start):
    Start: T.Tensor((2,), T.int64)
    B = T.empty((4,), T.int64)
    with T.Kernel(1, threads=2):
        t = T.get_thread_binding()
        T.rng_init(Start[0], Start[1], 2 * t)
        for k in T.serial(2):
            B[2 * t + k] = T.rng_rand()
    return B


def philox(seed, sequence, offset):
    """In Python's own integers, a number at a time."""
    (key_high, key_low), (b, a), (d, c) = (divmod(each, 2**32) for each in (seed, offset // 4, sequence))
    for _ in range(10):
        (high_a, low_a), (high_c, low_c) = divmod(0xD2511F53 * a, 2**32), divmod(0xCD9E8D57 * c, 2**32)
        a, b, c, d = high_c ^ b ^ key_low, low_c, high_a ^ d ^ key_high, low_a
        key_low, key_high = (key_low + 0x9E3779B9) % 2**32, (key_high + 0xBB67AE85) % 2**32
    return (a, b, c, d)[offset % 4]


@case(
    torch.tensor([2**40 + 7, 2**33 + 5]),
    gives=lambda start: torch.tensor([philox(*start.tolist(), 6 + k) for k in range(8)]),
)
@tilelang.jit
def random_numbers_in_a_tile(Start):
    Start: T.Tensor((2,), T.int64)
    B = T.empty((8,), T.int64)
    with T.Kernel(1, threads=1):
        T.rng_init(Start[0], Start[1], 6)
        for k in T.Parallel(8):
            B[k] = T.rng_rand()
    return B


@case(normal(64, 2), gives=lambda x: x.flip(1))
@tilelang.jit
def fragment_of_each_thread(A):
    A: T.Tensor((64, 2), T.float32)
    B = T.empty((64, 2), T.float32)
    with T.Kernel(1, threads=64):
        t, pair = T.get_thread_binding(), T.alloc_fragment((2,), T.float32)
        for k in T.serial(2):
            pair[k] = A[t, k]
        for k in T.serial(2):
            B[t, k] = pair[1 - k]
    return B


@case(normal(128), gives=lambda x: x.view(2, 64).sort(0).values.flatten())
@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def compare_and_swap(A):
    """The upper thread of each pair stops at `and`, and so reads nothing that the lower one changes."""
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        t, row = T.get_thread_binding(), T.alloc_shared((128,), T.float32)
        row[t] = A[t]
        T.sync_threads()
        if t < t ^ 64 and row[t] > row[t ^ 64]:
            larger = row[t]
            row[t] = row[t ^ 64]
            row[t ^ 64] = larger
        T.sync_threads()
        B[t] = row[t]
    return B
