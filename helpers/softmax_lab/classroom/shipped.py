"""Where this installation keeps the learner's notebooks."""

import re
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
CHECKOUT_LESSONS = PACKAGE.parents[1] / "notebooks"


def shipped_lessons() -> list[Path]:
    """A wheel carries them inside the package; an editable install leaves them in the checkout."""
    packaged = PACKAGE / "notebooks"
    notebooks = (packaged if packaged.is_dir() else CHECKOUT_LESSONS).glob("*.ipynb")
    # In a checkout, the learner's own copies lie among them.
    return sorted(path for path in notebooks if re.fullmatch(r"\d\d_[a-z_]+", path.stem))
