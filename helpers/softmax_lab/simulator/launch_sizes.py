"""Grids and blocks that CUDA refuses. The limits are from "Compute Capabilities" in its Programming Guide."""

import math
from collections.abc import Sequence

from .program import Line, SimulationError

MOST_THREADS = 1024
_MOST_THREADS_ALONG = (1024, 1024, 64)
_MOST_BLOCKS_ALONG = (2**31 - 1, 65535, 65535)
_MOST_CLUSTER_BLOCKS = 16  # on Hopper, past the portable 8
_ORDINALS = ("first", "second", "third")


class LaunchRefused(SimulationError):
    """A GPU would not start this kernel."""


def require_sizes(grid: Sequence[int], threads: Sequence[int], cluster: Sequence[int], line: Line) -> None:
    if not 1 <= math.prod(threads) <= MOST_THREADS:
        raise LaunchRefused(
            f"No GPU would start this kernel. It asks for {math.prod(threads):,} threads in a block, and a block "
            f"has from 1 to {MOST_THREADS:,}.",
            line,
        )
    for what, sizes, limits in (("block", threads, _MOST_THREADS_ALONG), ("grid", grid, _MOST_BLOCKS_ALONG)):
        for ordinal, size, limit in zip(_ORDINALS, sizes, limits, strict=False):
            if size > limit:
                raise LaunchRefused(
                    f"No GPU would start this kernel. The {ordinal} size of its {what} is {size:,}, and that size "
                    f"can be at most {limit:,}.",
                    line,
                )
    if math.prod(cluster) > _MOST_CLUSTER_BLOCKS:
        raise LaunchRefused(
            f"No GPU would start this kernel. Its clusters have {math.prod(cluster)} blocks, and a cluster has at "
            f"most {_MOST_CLUSTER_BLOCKS}.",
            line,
        )
    if any(size % part for size, part in zip([*grid, 1, 1], cluster, strict=False)):
        raise LaunchRefused(
            f"No GPU would start this kernel. Its grid, {tuple(grid)}, does not divide into whole clusters of "
            f"{tuple(cluster)} blocks.",
            line,
        )
