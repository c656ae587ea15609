"""A check's outcome, and how it reads as text and in a notebook."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ..simulator.program import Line
from ..templating import plain_prose, render
from .tile_map import TileMap

Status = Literal["passed", "wrong", "unfinished", "unchecked"]

_LOOK = {
    "passed": ("✓", "#009E73"),
    "wrong": ("✗", "#D55E00"),
    "unfinished": ("○", "#0072B2"),
    "unchecked": ("?", "#E69F00"),
}
_HTML = """
{% set code = "margin:.4em 0;padding:.3em .6em;background:#8882;white-space:pre-wrap" %}
<div style='font-weight:600'>{{ title }}</div>
{% for style, text in paragraphs %}
  {% if style == "code" %}<pre style='{{ code }}'>{{ text }}</pre>
  {% elif style == "picture" %}{{ found.picture.html() | safe }}
  {% else %}<div style='{{ "font-weight:600;" if style == "headline" }}margin-top:.4em'>{{ text | prose }}</div>
  {% endif %}
{% endfor %}
{% if found and found.original %}
  <details><summary>The original error</summary><pre style='{{ code }}'>{{ found.original }}</pre></details>
{% endif %}
"""


@dataclass(frozen=True)
class Finding:
    mistake: str
    headline: str  # what happened
    evidence: str = ""  # on which input
    question: str = ""  # leads to the fix, and does not give it
    line: Line | None = None
    original: str = ""  # an error as Python or TileLang gave it
    picture: TileMap | None = None


@dataclass(frozen=True)
class Report:
    exercise: str
    status: Status
    summary: str
    finding: Finding | None = None
    notes: tuple[str, ...] = ()
    has_hints: bool = True  # only an exercise has

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def mistake(self) -> str | None:
        return self.finding.mistake if self.finding else None

    @property
    def title(self) -> str:
        return f"{_LOOK[self.status][0]} {self.exercise}: {self.summary}"

    def _paragraphs(self, hint: bool) -> list[tuple[str, str]]:
        found = self.finding or Finding("", "")
        offers_hint = hint and self.has_hints and self.status in ("wrong", "unfinished")
        parts = [
            ("headline", found.headline),
            ("prose", found.evidence),
            ("code", f"line {found.line}:  {found.line.text}" if found.line else ""),
            ("picture", found.picture.text() if found.picture else ""),
            ("prose", found.question),
            *(("prose", note) for note in self.notes),
            ("prose", f'For a hint: `hint("{self.exercise}")`' if offers_hint else ""),
        ]
        return [(style, text) for style, text in parts if text]

    def text(self) -> str:
        return self._as_text(lambda prose: textwrap.fill(prose, 108), hint=True)

    def text_to_send(self) -> str:
        """For a reader outside a notebook, whose window wraps the lines and who cannot call `hint`."""
        return self._as_text(plain_prose, hint=False)

    def _as_text(self, set_prose: Callable[[str], str], hint: bool) -> str:
        lines = [
            text if style in ("code", "picture") else set_prose(text)
            for style, text in self._paragraphs(hint)
        ]
        if self.finding and self.finding.original:
            lines.append(f"\nThe original error:\n{self.finding.original}")
        return "\n\n".join(filter(None, [self.title, textwrap.indent("\n".join(lines), "  ")]))

    def html(self, hint: bool = True) -> str:
        content = render(_HTML, title=self.title, paragraphs=self._paragraphs(hint), found=self.finding)
        return boxed(content, _LOOK[self.status][1])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": self.text(), "text/html": self.html()}


def boxed(content: str, colour: str) -> str:
    # The classes keep MathJax from reading a learner's dollar signs as formulas.
    style = f"border-left:5px solid {colour};background:{colour}18;padding:.5em .9em;max-width:60em;line-height:1.45"
    return f"<div class='tex2jax_ignore mathjax_ignore' style='{style}'>{content}</div>"


class CheckFailed(AssertionError):
    """The answer did not pass. `.mistake` names why; `.report` has the rest."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report, self.mistake = report, report.mistake

    def __str__(self) -> str:
        return self.report.text()

    def _render_traceback_(self) -> list[str]:
        """What IPython shows below the report, in place of a traceback through this package."""
        if self.report.status == "unfinished":
            return [
                f"Your turn: write your answer to {self.report.exercise} in the cell above, then run both cells."
            ]
        if self.report.status == "unchecked":
            return [f"{self.report.exercise} was not checked. The report above says why."]
        return [f"{self.report.exercise} has not passed yet. The report above says why."]
