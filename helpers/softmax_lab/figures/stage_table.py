"""A kernel's stages as a table: the range of each, and its count of NaNs and infinities."""

import textwrap

from tabulate import tabulate

from ..execution.watching import Stage, Survey
from .markup import View, card

_HEADINGS = ("line", "when", "stored in", "finite min", "finite max", "NaN", "+inf", "-inf", "code")
_SIDES = ["left" if heading == "code" else "right" for heading in _HEADINGS]
_HTML = """
{% for finding in findings %}<div><b>{{ finding }}</b></div>{% endfor %}
<table style="{{ MONOSPACE }};font-size:12px;color:inherit;border-collapse:collapse;table-layout:auto;margin:6px 0">
  {% for row in rows %}{% set tag = "th" if loop.first else "td" %}
    <tr style="background:{{ HIGHLIGHT if blamed[loop.index0] else '#FFFFFF' }}">
      {% for cell in row %}{% set heading = rows[0][loop.index0] %}
        <{{ tag }} style="padding:1px 5px;white-space:{{ 'normal' if loop.last else 'nowrap' }};max-width:none;
          text-align:{{ 'left' if loop.last else 'right' }}{{ ';' + SPECIAL[heading] if cell and heading in SPECIAL }}">
          {{ cell }}
        </{{ tag }}>
      {% endfor %}
    </tr>
  {% endfor %}
</table>
"""


def _cells(stage: Stage) -> list[str]:
    limits = [f"{value:.4g}" if stage.low <= stage.high else "" for value in (stage.low, stage.high)]
    counts = [f"{count:,}" if count else "" for count in (stage.nans, stage.plus_infs, stage.minus_infs)]
    code = textwrap.shorten(stage.line.text, 84, placeholder=" …")
    return [str(stage.line), stage.when, stage.buffer, *limits, *counts, code]


def _is_blamed(stage: Stage, survey: Survey) -> bool:
    return (stage.line, stage.buffer) in survey.blamed and stage.nans + stage.plus_infs + stage.minus_infs > 0


def stage_table(survey: Survey) -> View:
    rows = [_HEADINGS, *map(_cells, survey.stages)]
    blamed = [False, *(_is_blamed(stage, survey) for stage in survey.stages)]
    text = tabulate(rows, tablefmt="plain", disable_numparse=True, colalign=_SIDES)
    html = card(_HTML, findings=survey.findings, rows=rows, blamed=blamed)
    return View(html, "\n".join([*survey.findings, "", text]))
