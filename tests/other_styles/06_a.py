# ruff: noqa: F821

# %% exercise="blocks_and_steps"
def blocks_and_steps(rows, columns, tile_rows, tile_columns):
    blocks = len(range(0, rows, tile_rows))
    steps = 0
    for _scan in range(2):
        for _start in range(0, columns, tile_columns):
            steps += 1
    return [blocks, steps]


# %% exercise="padding_share"
def padding_share(rows, columns, tile_rows, tile_columns):
    blocks, steps = blocks_and_steps(rows, columns, tile_rows, tile_columns)
    slots = torch.ones(blocks * tile_rows, steps // 2 * tile_columns, dtype=torch.bool)
    slots[:rows, :columns] = False
    return slots.sum().item() / slots.numel()


# %% exercise="least_time"
def least_time(rows, columns, speed):
    moved = 2 * rows * columns * torch.float32.itemsize
    print(moved, "bytes")
    return torch.tensor([moved / (speed * 1e12)]) * 1e6


small, large = least_time(64, 4096, 1), least_time(4096, 4096, 1)
