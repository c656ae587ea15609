"""Seeded examples, and a list of (name, function) in which each function calls `verify` once."""

import torch

_GENERATOR = torch.Generator().manual_seed(7)


def randn(*shape):
    return torch.randn(shape, generator=_GENERATOR)


def rand(*shape):
    return torch.rand(shape, generator=_GENERATOR)


def randint(low, high, shape, dtype):
    return torch.randint(low, high, shape, generator=_GENERATOR, dtype=dtype)


class Calls(list):
    def add(self, name, *args, then=None, **keywords):
        """`then` is what a factory's kernel gets."""

        def call(verify):
            made = verify(*args, **keywords)
            return made(*then) if then else made

        self.append((name, call))
