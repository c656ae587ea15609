"""Launches that CUDA refuses for what TileLang made of them. The limits' source is that of `launch_sizes`."""

from ..simulator.launch_sizes import MOST_THREADS, LaunchRefused, require_sizes
from .program import BulkCopy, ThreadLaunch, statements

MOST_SHARED_BYTES = 227 * 1024  # on the cards that have the most: Hopper and Blackwell
_MOST_STATIC_SHARED_BYTES = 48 * 1024
_MOST_LOCAL_BYTES = 512 * 1024
_BULK_COPY_BYTES = 16  # Hopper's copy engine takes only rows whose length is a multiple of this


def require_resources(launch: ThreadLaunch) -> None:
    if launch.producers and launch.block_size > MOST_THREADS:
        raise LaunchRefused(
            f"An H100 or H200 would not start this kernel. There TileLang adds {launch.producers} threads to fetch "
            f"the tiles of `T.Pipelined`, which makes {launch.block_size:,}, and a block has at most "
            f"{MOST_THREADS:,}.",
            launch.line,
        )
    require_sizes(launch.grid, launch.threads, launch.cluster, launch.line)
    for asked, limit, what in (
        (launch.shared_bytes, MOST_SHARED_BYTES, "shared memory for a block, with every stage of a pipeline"),
        (launch.static_shared_bytes, _MOST_STATIC_SHARED_BYTES, 'memory of the scope "shared" for a block'),
        (launch.local_bytes, _MOST_LOCAL_BYTES, "fragments and local arrays for each thread"),
    ):
        if asked > limit:
            raise LaunchRefused(
                f"No GPU would start this kernel. It needs {asked:,} bytes of {what}, and no card gives more than "
                f"{limit:,}. Which buffers could be smaller?",
                launch.line,
            )
    for copy in statements(launch.body):
        if isinstance(copy, BulkCopy) and any(
            stride % _BULK_COPY_BYTES for stride in copy.tensor.strides[1:]
        ):
            raise LaunchRefused(
                f"An H100 or H200 would not start this kernel. There `T.copy` between {copy.buffer} and shared "
                f"memory needs rows of a multiple of {_BULK_COPY_BYTES} bytes, and these have "
                f"{copy.tensor.strides[1]:,}. Use `T.const` sizes, or pass `disable_tma=True` to `T.copy`.",
                copy.line or launch.line,
            )
