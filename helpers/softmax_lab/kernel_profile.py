"""`profile`: why a kernel takes the time that it does. It needs no GPU."""

import base64
import textwrap
from dataclasses import dataclass, fields
from itertools import zip_longest
from typing import Any, cast

import torch
from tabulate import tabulate

from . import device
from .checking.report import boxed
from .errors import CompilerTimedOut
from .execution.calling import in_worker, takes_a_kernel
from .execution.launching import moved
from .figures.markup import View
from .figures.profile import comparison_picture, profile_picture
from .figures.style import BLUE, Picture
from .profiling import summary
from .profiling.analysis import NO_CUDA_PASSES, Analysis
from .profiling.cards import model_for
from .templating import render
from .tilelang_bridge import KernelCall
from .timing.one_kernel import profile_in_worker

_MOST_INTEGERS = 2**24  # past this, an integer tensor's values are not followed
_HTML = """
<div style='font-weight:600'>{{ title }}</div>
{% if verdict %}
  <div style='font-weight:600;margin-top:.4em'>{{ verdict.headline | prose }}</div>
  <div style='margin-top:.4em'>{{ verdict.evidence | prose }}</div>
  <pre style='margin:.4em 0;padding:.3em .6em;background:#8882;white-space:pre-wrap'>{{ line }}</pre>
  <div>{{ verdict.question | prose }}</div>
{% endif %}
{% for remark in remarks %}<div style='margin-top:.4em'>{{ remark | prose }}</div>{% endfor %}
{% if picture %}
  <img style='max-width:100%;margin-top:.6em' alt='{{ picture.alt }}' src='data:image/png;base64,{{ png }}'>
{% endif %}
<table style='margin:.4em 0 0;table-layout:auto;font-size:inherit'>
  {% for row in rows %}<tr>
    {% for text in row %}
      {% set weight = 600 if loop.index0 in headings else 400 %}
      <td style='text-align:left;white-space:nowrap;padding:.15em .7em;font-weight:{{ weight }}'>{{ text }}</td>
    {% endfor %}
  </tr>{% endfor %}
</table>
"""


def _html(title: str, picture: Picture | None, **parts: Any) -> str:
    png = base64.b64encode(picture.png).decode() if picture else ""
    empty = {"verdict": None, "line": "", "remarks": ()}
    return boxed(render(_HTML, title=title, picture=picture, png=png, **empty | parts), BLUE)


@dataclass(frozen=True, repr=False)
class Profile(Analysis):
    """A notebook shows it with its picture, and `print` as text."""

    @property
    def _line(self) -> str:
        return f"line {self.verdict.line}:  {self.verdict.line.text}" if self.verdict else ""

    def __repr__(self) -> str:
        said = self.verdict
        parts = [said.headline, said.evidence, self._line, said.question] if said else []
        lines = [
            part if part == self._line else textwrap.fill(part, 108)
            for part in [*parts, *summary.remarks(self)]
        ]
        table = tabulate(summary.figures(self).items(), tablefmt="plain", disable_numparse=True)
        return "\n\n".join(
            [summary.title(self), *(textwrap.indent(each, "  ") for each in ("\n".join(lines), table))]
        )

    def _repr_html_(self) -> str:
        figures = list(summary.figures(self).items())
        half = (len(figures) + 1) // 2
        return _html(
            summary.title(self),
            profile_picture(self),
            verdict=self.verdict,
            line=self._line,
            remarks=summary.remarks(self),
            rows=[
                (*left, *right)
                for left, right in zip_longest(figures[:half], figures[half:], fillvalue=("", ""))
            ],
            headings=(0, 2),
        )

    def beside(self, *others: "Profile") -> View:
        """This profile and others, as the columns of one table and on one roofline."""
        if not others or not all(isinstance(each, Profile) for each in others):
            raise TypeError("beside takes other profiles, as in profile(slow, x).beside(profile(fast, x)).")
        profiles = (self, *others)
        names = [f"{number}. {each.name}" for number, each in enumerate(profiles, 1)]
        columns = [summary.figures(each) for each in profiles]
        labels = dict.fromkeys(label for column in columns for label in column)
        rows = [
            ["", *names],
            *([label, *(column.get(label, "none") for column in columns)] for label in labels),
        ]
        title = f"Side by side ({' and '.join(dict.fromkeys(map(summary.origin, profiles)))})"
        text = f"{title}\n\n{tabulate(rows, tablefmt='plain', disable_numparse=True)}"
        return View(_html(title, comparison_picture(profiles, names), rows=rows, headings=(0,)), text)


class SkippedProfile:
    """Stands in where TileLang cannot generate CUDA, so that a lesson goes on. Every figure is None."""

    def __getattr__(self, name: str) -> None:
        if name.startswith("_") or not hasattr(Profile, name):
            raise AttributeError(name)

    def beside(self, *_: Any) -> "SkippedProfile":
        return self

    def __repr__(self) -> str:
        return f"Skipped: {NO_CUDA_PASSES}"


def _for_the_worker(value: Any) -> Any:
    """Values matter only where they can steer the kernel, and large tensors are slow to send."""
    if not isinstance(value, torch.Tensor) or value.is_meta:
        return value
    steers = not value.is_floating_point() and value.numel() <= _MOST_INTEGERS
    return moved(value, "cpu" if steers or device.gpu() else "meta")


@takes_a_kernel
def profile(call: KernelCall, *, card: str | None = None) -> Profile:
    """A kernel's counts, time and bottleneck, for these arguments. Tensors may be on the "meta" device.

    With a GPU the time is measured. Without one it is estimated for `card`, "H100" or "H200".
    """
    return profile_of(call, card)


def profile_of(call: KernelCall, card: str | None) -> Profile:
    job = call.mapped(_for_the_worker), model_for(card)
    try:
        analysis = in_worker(profile_in_worker, *job, True)
    except CompilerTimedOut:  # the counts can do without it
        analysis = in_worker(profile_in_worker, *job, False)
    return as_profile(analysis) if analysis else cast(Profile, SkippedProfile())


def as_profile(analysis: Analysis) -> Profile:
    return Profile(**{each.name: getattr(analysis, each.name) for each in fields(analysis)})
