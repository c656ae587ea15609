"""What a GPU gave for each seed: JSON, compressed with xz."""

import json
import lzma
from dataclasses import dataclass
from pathlib import Path

FORMAT = 1


@dataclass
class Recording:
    about: dict  # the card, the date, the versions, and what was left out
    outputs: dict[
        int, tuple[str, list[bytes]]
    ]  # by seed: the hash of source and inputs, and each output's bytes

    def save(self, path: Path) -> None:
        kernels = {
            seed: [hash, [each.hex() for each in outputs]]
            for seed, (hash, outputs) in sorted(self.outputs.items())
        }
        path.write_bytes(
            lzma.compress(json.dumps({"format": FORMAT, **self.about, "kernels": kernels}).encode(), preset=2)
        )

    @classmethod
    def load(cls, path: Path) -> "Recording":
        about = json.loads(lzma.decompress(path.read_bytes()))
        if (found := about.pop("format")) != FORMAT:
            raise ValueError(f"{path} has format {found}, and this program reads format {FORMAT}.")
        kernels = about.pop("kernels").items()
        return cls(
            about, {int(seed): (hash, list(map(bytes.fromhex, outputs))) for seed, (hash, outputs) in kernels}
        )
