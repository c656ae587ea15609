"""Reads an .npz file of arrays that holds its own description, as JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch


def read_archive(path: Path, version: int, made_by: str) -> tuple[dict[str, Any], dict[str, torch.Tensor]]:
    with np.load(path) as stored:
        description = json.loads(str(stored["description"]))
        if description["version"] != version:
            raise ValueError(
                f"{path.name} has format version {description['version']}, and this package reads "
                f"{version}: make it again with {made_by}."
            )
        return description, {name: torch.from_numpy(stored[name]) for name in stored if name != "description"}
