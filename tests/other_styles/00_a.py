# ruff: noqa: F821

# %% exercise="shares"
def shares(counts):
    total = 0.0
    for count in counts:
        total += count.item()
    print("total:", total)
    return torch.tensor([counts[i].item() / total for i in range(len(counts))])
