import tilelang
import tilelang.language as T
import torch

from .registry import case, normal, whole_floats

STEPS = whole_floats(2, 6, 32, 64)


@case(STEPS, "right", gives=lambda x, _: x.sum(1))
@tilelang.jit
def producer_and_consumer(A, which):
    """The consumer is written first, so it has to wait for lines below it."""
    A: T.Tensor((2, 6, 32, 64), T.float32)
    B = T.empty((2, 32, 64), T.float32)
    with T.Kernel(2, threads=256) as b:
        stages, total = T.alloc_shared((2, 32, 64), T.float32), T.alloc_fragment((32, 64), T.float32)
        full, empty = T.alloc_barrier([129 if which == "count" else 128] * 2), T.alloc_barrier([128] * 2)
        if T.get_thread_binding() < 128:
            T.clear(total)
            for k in T.serial(6):
                if which != "full":
                    T.mbarrier_wait_parity(full[k % 2], k // 2 % 2)
                if which == "early":
                    T.mbarrier_arrive(empty[k % 2])
                for i, j in T.Parallel(32, 64):
                    total[i, j] += stages[k % 2, i, j]
                if which not in ("early", "full"):
                    T.mbarrier_arrive(empty[k % 2])
            T.copy(total, B[b, :, :])
        else:
            for k in T.serial(6):
                if which != "full":
                    T.mbarrier_wait_parity(empty[k % 2], 1 - k // 2 % 2)
                T.tma_copy(A[b, k, :, :], stages[k % 2, :, :], barrier=full[k % 2])
                T.mbarrier_arrive(full[k % 2])
    return B


@case(STEPS, gives=lambda x: x.sum(1))
@tilelang.jit
def warp_groups_in_one_loop(A):
    A: T.Tensor((2, 6, 32, 64), T.float32)
    B = T.empty((2, 32, 64), T.float32)
    with T.Kernel(2, threads=256) as b:
        staged, total = T.alloc_shared((32, 64), T.float32), T.alloc_fragment((32, 64), T.float32)
        full, empty = T.alloc_barrier(128), T.alloc_barrier(128)
        with T.ws(0):
            T.clear(total)
        for k in T.serial(6):
            with T.ws(1):
                T.barrier_wait(empty, (k + 1) % 2)
                T.tma_copy(A[b, k, :, :], staged, barrier=full)
                T.barrier_arrive(full)
            with T.ws(0):
                T.barrier_wait(full, k % 2)
                for i, j in T.Parallel(32, 64):
                    total[i, j] += staged[i, j]
                T.barrier_arrive(empty)
        with T.ws(0):
            T.copy(total, B[b, :, :])
    return B


@case(normal(20, 48), "right", gives=lambda x, _: torch.nn.functional.pad(x, (0, 16, 0, 12)))
@tilelang.jit
def bulk_copy(A, which):
    A: T.Tensor((20, 48), T.float32)
    B = T.empty((32, 64), T.float32)
    with T.Kernel(1, threads=128):
        tile, arrived = T.alloc_shared((32, 64), T.float32), T.alloc_barrier(128)
        T.tma_copy(A[0:32, 0:64], tile, barrier=arrived)
        if which == "bytes":
            T.mbarrier_expect_tx(arrived, 64)
        T.mbarrier_arrive(arrived)
        if which != "no wait":
            T.mbarrier_wait_parity(arrived, 0)
        T.copy(tile, B)
    return B


@case(normal(2, 512), "right", gives=lambda x, _: x.flip(1))
@tilelang.jit
def asynchronous_copies(A, which):
    A: T.Tensor((2, 512), T.float32)
    B = T.empty((2, 512), T.float32)
    with T.Kernel(1, threads=128):
        t, first, second = (
            T.get_thread_binding(),
            T.alloc_shared((512,), T.float32),
            T.alloc_shared((512,), T.float32),
        )
        T.async_copy(A[0, :], first)
        T.ptx_cp_async(T.access_ptr(second[4 * t], "w", 4), T.access_ptr(A[1, 4 * t], "r", 4), 4)
        T.ptx_commit_group()
        T.ptx_wait_group(1)
        T.sync_threads()
        for j in T.Parallel(512):
            B[0, j] = first[511 - j]
        T.ptx_wait_group(0 if which == "right" else 1)
        T.sync_threads()
        for j in T.Parallel(512):
            B[1, j] = second[511 - j]
    return B


@case(normal(512), gives=lambda x: torch.where(torch.arange(512) < 256, x, 0).flip(0))
@tilelang.jit
def asynchronous_copy_to_a_barrier(A):
    A: T.Tensor((512,), T.float32)
    B = T.empty((512,), T.float32)
    with T.Kernel(1, threads=256):
        t, row, arrived = T.get_thread_binding(), T.alloc_shared((512,), T.float32), T.alloc_barrier(128)
        if t >= 128:
            T.mbarrier_wait_parity(arrived, 0)
            for j in T.Parallel(512):
                B[j] = row[511 - j]
        else:
            T.ptx_cp_async(T.access_ptr(row[4 * t], "w", 4), T.access_ptr(A[4 * t], "r", 4), 4, t < 64)
            T.cp_async_barrier_noinc(arrived)
    return B


@case(normal(64), gives=lambda x: x.flip(0))
@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def named_barrier(A):
    A: T.Tensor((64,), T.float32)
    B = T.empty((64,), T.float32)
    with T.Kernel(1, threads=128):
        t, row = T.get_thread_binding(), T.alloc_shared((64,), T.float32)
        if t < 64:
            T.sync_threads(5, 128)
            B[t] = row[63 - t]
        else:
            row[t - 64] = A[t - 64]
            T.named_barrier_arrive(5, 128)
    return B


@case(normal(4, 128), gives=lambda x: 2 * x.roll(-1, 0))
@tilelang.jit
def barrier_of_the_grid(A):
    A: T.Tensor((4, 128), T.float32)
    B = T.empty((4, 128), T.float32)
    with T.Kernel(4, threads=128) as b:
        for j in T.Parallel(128):
            A[b, j] = 2 * A[b, j]
        T.sync_grid()
        T.copy(A[(b + 1) % 4, :], B[b, :])
    return B


@case(normal(6, 64), gives=lambda x: torch.nn.functional.pad(x, (0, 0, 0, 2)))
@tilelang.jit
def asynchronous_copy_past_the_end(A):
    A: T.Tensor((6, 64), T.float32)
    B = T.empty((8, 64), T.float32)
    with T.Kernel(1, threads=128):
        t, tile = T.get_thread_binding(), T.alloc_shared((8, 64), T.float32)
        T.fill(tile, 7)
        T.sync_threads()
        row, column = t // 16, t % 16 * 4
        T.ptx_cp_async(T.access_ptr(tile[row, column], "w", 4), T.access_ptr(A[row, column], "r", 4), 4)
        T.ptx_commit_group()
        T.ptx_wait_group(0)
        T.sync_threads()
        T.copy(tile, B)
    return B


@case(normal(2, 128), gives=lambda x: x + 1)
@tilelang.jit
def barrier_of_another_block(A):
    A: T.Tensor((2, 128), T.float32)
    B = T.empty((2, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as b:
        both_here = T.alloc_cluster_barrier(256)
        T.mbarrier_arrive(both_here, 0)
        if T.block_rank_in_cluster() == 0:
            T.mbarrier_wait_parity(both_here, 0)
        B[b, T.get_thread_binding()] = A[b, T.get_thread_binding()] + 1
        T.cluster_sync()
    return B


@case(normal(8, 32), "right", gives=lambda x, _: x.view(2, 4, 32).roll(1, 1).view(8, 32))
@tilelang.jit
def copy_to_the_next_block(A, which):
    A: T.Tensor((8, 32), T.float32)
    B = T.empty((8, 32), T.float32)
    with T.ClusterKernel(8, threads=32, cluster_dims=4) as b:
        t, arrived = T.get_thread_binding(), T.alloc_barrier(1)
        own, given = T.alloc_shared((32,), T.float32), T.alloc_shared((32,), T.float32)
        T.cluster_arrive()
        own[t] = A[b, t]
        T.fence_proxy_async()
        T.sync_threads()
        T.cluster_wait()
        T.copy_cluster(own, given, dst_block=(T.block_rank_in_cluster() + 1) % 4, remote_barrier=arrived[0])
        if which == "right":
            T.mbarrier_wait_parity(arrived[0], 0)
        B[b, t] = given[t]
        T.cluster_sync()
    return B


@case(normal(2, 32), "right", gives=lambda x, _: 2 * x.flip(0))
@tilelang.jit
def barrier_of_a_cluster_in_halves(A, which):
    A: T.Tensor((2, 32), T.float32)
    B = T.empty((2, 32), T.float32)
    with T.ClusterKernel(2, threads=32, cluster_dims=2) as b:
        T.annotate_restrict_buffers(A)
        t = T.get_thread_binding()
        A[b, t] = 2 * A[b, t]
        (T.cluster_arrive if which == "right" else T.cluster_arrive_relaxed)()
        T.cluster_wait()
        B[b, t] = A[1 - b, t]
    return B
