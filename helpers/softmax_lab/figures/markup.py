"""What the views made of HTML share."""

from dataclasses import dataclass
from typing import Any

from ..templating import render
from .style import BLUE, GREY, INK, PALE, PURPLE, VERMILION, YELLOW

# By the text that stands for each: (background, text colour).
SPECIAL = {"NaN": (VERMILION, "#FFFFFF"), "+inf": (YELLOW, INK), "-inf": (PURPLE, INK)}
# What every card's template may use.
_LOOK = {
    "MONOSPACE": "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace",
    "SPECIAL": {name: f"background:{behind};color:{ink}" for name, (behind, ink) in SPECIAL.items()},
    "HIGHLIGHT": "#FFF1C9",
    "BLUE": BLUE,
    "GREY": GREY,
    "PALE": PALE,
}


@dataclass(frozen=True, repr=False)
class View:
    """A notebook shows the HTML, and `print` the text."""

    html: str
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return self.html


def card(template: str, **values: Any) -> str:
    """Opaque, like the figures, so that it stays legible in a dark theme."""
    style = f"background:#FFFFFF;color:{INK};padding:8px;font-size:14px;line-height:1.35;overflow-x:auto"
    return render(
        f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{template}</div>', **_LOOK, **values
    )
