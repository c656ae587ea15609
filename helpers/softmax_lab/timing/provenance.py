"""Where, when and how a time was measured."""

import datetime
import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata

import torch

from ..device import Card
from .clock import METHOD


@dataclass(frozen=True)
class Provenance:
    card: str
    multiprocessors: int
    versions: dict[str, str]
    date: str
    method: str

    @classmethod
    def now(cls, card: Card, *packages: str, method: str = METHOD) -> "Provenance":
        """With the versions of those `packages` that are installed."""
        import tilelang

        versions = {
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "cuda": str(torch.version.cuda),
            "tilelang": str(tilelang.__version__),
        }
        for package in packages:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        return cls(card.name, card.multiprocessors, versions, datetime.date.today().isoformat(), method)
