"""Finds a kernel's slip by trying one-token repairs on its IR, the likeliest first, until one mends it."""
