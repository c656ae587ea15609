"""Stand-ins for GPU-only packages, which examples import to time a rival or to prepare an input."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from unittest.mock import MagicMock

import torch


def _token_indices(offsets):
    """Each token's sequence, and its place in it."""
    lengths = offsets.diff().tolist()
    pairs = [(sequence, place) for sequence, length in enumerate(lengths) for place in range(length)]
    return offsets.new_tensor(pairs)


_HELPERS = {
    "__version__": "1.0",
    "__file__": "absent",
    "prepare_token_indices": _token_indices,
    "l2norm_fwd": lambda x: (torch.nn.functional.normalize(x.detach(), dim=-1), None),
    "fused_chunk_linear_attn": lambda q, *args, **options: (q * 0, None),  # a rival, which is only timed
    **dict.fromkeys(("contiguous", "autocast_custom_fwd", "autocast_custom_bwd"), lambda function: function),
}


class _Finder(MetaPathFinder, Loader):
    def __init__(self, packages):
        self.packages = packages

    def find_spec(self, name, path=None, target=None):
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] in self.packages else None

    def exec_module(self, module):
        vars(module).update(_HELPERS, __getattr__=_anything)


def _anything(name):
    """What it gives is no tensor, so no comparison can pass against it."""
    if name.startswith("__"):
        raise AttributeError(name)
    return MagicMock(name=name)


def stand_in_for(packages: tuple[str, ...]) -> None:
    sys.meta_path.insert(0, _Finder(packages))
