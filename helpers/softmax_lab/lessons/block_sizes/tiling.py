"""What the two-pass kernel does with a shape, by counting alone."""

import math
from dataclasses import dataclass

_FP32_BYTES = 4


@dataclass(frozen=True)
class Tiling:
    rows: int
    columns: int
    block_n: int
    block_m: int

    def __post_init__(self) -> None:
        if min(self.rows, self.columns, self.block_n, self.block_m) < 1:
            raise ValueError(f"Shapes and block sizes start at 1: {self}.")

    @property
    def blocks(self) -> int:
        return math.ceil(self.rows / self.block_n)

    @property
    def tiles_per_pass(self) -> int:
        return math.ceil(self.columns / self.block_m)

    @property
    def steps(self) -> int:
        """Tiles that one block handles one after another, in both passes."""
        return 2 * self.tiles_per_pass

    @property
    def padded_shape(self) -> tuple[int, int]:
        return self.blocks * self.block_n, self.tiles_per_pass * self.block_m

    @property
    def padding_share(self) -> float:
        return 1 - self.rows * self.columns / math.prod(self.padded_shape)

    @property
    def bytes_read(self) -> int:
        return 2 * self.bytes_written

    @property
    def bytes_written(self) -> int:
        return _FP32_BYTES * self.rows * self.columns
