"""One step of one block: the line that has just run, beside what every fragment then holds.

It is HTML, which redraws in a few milliseconds however many numbers are on show.
"""

import base64
import io
import math
import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from matplotlib.image import imsave

from ..execution.watching import BlockHistory
from .markup import SPECIAL, View, card
from .style import PALE

_LINES_AROUND = 3
_MOST_NUMBERS = (8, 16)  # rows and columns; a larger buffer is shown in colours
_MOST_PIXELS = (64, 512)
_HTML = """
<b>{{ title }}</b>
<div style="{{ MONOSPACE }};font-size:12px;margin:6px 0">
  {% for number, text in listing.items() %}
    <div style="white-space:pre;overflow:hidden;text-overflow:ellipsis;
      {{ 'background:' + HIGHLIGHT if number == step.line else 'color:' + GREY }}">{{ text }}</div>
  {% endfor %}
</div>
{% for name, buffer in buffers.items() %}
  <div style="display:flex;padding:3px 6px;border-left:4px solid {{ BLUE if name in step.stored else '#FFFFFF' }}">
    <div style="min-width:150px">
      <b>{{ name }}</b> <span style="color:{{ GREY }}">({{ buffer.shape | join("×") }})</span>
    </div>
    <div>
      {% if "png" in buffer %}
        <img alt="{{ buffer.summary }}" src="data:image/png;base64,{{ buffer.png }}" style="width:512px;
          height:{{ buffer.height }}px;margin:0;image-rendering:pixelated">
        <div>{{ buffer.summary }}</div>
      {% else %}{% for row in buffer.labels %}
        <div style="font-size:13px;white-space:{{ 'normal' if loop.length == 1 else 'nowrap' }}">
          {% for label in row %}
            <span style="display:inline-block;min-width:54px;padding:0 2px;text-align:center;
              border:1px solid {{ PALE }};{{ SPECIAL.get(label, '') }}">{{ label }}</span> {% endfor %}
        </div>
      {% endfor %}{% endif %}
    </div>
  </div>
{% endfor %}
<div>
  {% for name, colours in SPECIAL.items() %}<span style="padding:0 6px;{{ colours }}">{{ name }}</span> {% endfor %}
  &nbsp; Blue bar: just stored. Dot: not yet written. An output shows its latest piece.
  {% if buffers.values() | selectattr("png", "defined") | list %}
    {{ " In a picture, darker is larger, and grey is not yet written." }}
  {% endif %}
</div>
"""


def _label(value: float | None) -> str:
    if value is None:
        return "·"
    return "NaN" if math.isnan(value) else f"{value:+}" if math.isinf(value) else f"{value:.4g}"


def _masks(values: np.ma.MaskedArray) -> dict[str, np.ndarray]:
    data = values.filled(0)
    return {"-inf": np.isneginf(data), "+inf": np.isposinf(data), "NaN": np.isnan(data)}


def _finite(values: np.ma.MaskedArray) -> np.ndarray:
    written = values.compressed()
    return written[np.isfinite(written)]


def _summary(values: np.ma.MaskedArray) -> str:
    finite = _finite(values)
    parts = [f"{finite.min():.4g} to {finite.max():.4g}"] if finite.size else []
    parts += [f"{mask.sum():,} × {name}" for name, mask in _masks(values).items() if mask.any()]
    return ", ".join(parts) or "not yet written"


def _heat_map(matrix: np.ma.MaskedArray) -> tuple[str, int]:
    """A PNG in base 64, and its height on the page. A NaN or an infinity among a pixel's values decides its colour."""
    finite = _finite(matrix)
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    rows, columns = (
        np.arange(0, size, math.ceil(size / most))
        for size, most in zip(matrix.shape, _MOST_PIXELS, strict=True)
    )
    sample = np.nan_to_num(matrix.filled(low)[np.ix_(rows, columns)], nan=low, posinf=low, neginf=low)
    pixels = colormaps["Blues"](0.15 + 0.8 * (sample - low) / (high - low or 1))
    pixels[np.ma.getmaskarray(matrix)[np.ix_(rows, columns)]] = to_rgba(PALE)
    for name, mask in _masks(matrix).items():
        if mask.any():
            pixels[np.logical_or.reduceat(np.logical_or.reduceat(mask, rows), columns, 1)] = to_rgba(
                SPECIAL[name][0]
            )
    png = io.BytesIO()
    imsave(png, pixels, format="png", pil_kwargs={"compress_level": 1})
    return base64.b64encode(png.getvalue()).decode(), min(max(6 * len(rows), 20), 128)


def _is_small(values: np.ma.MaskedArray) -> bool:
    rows, columns = _MOST_NUMBERS
    return math.prod(values.shape[:-1]) <= rows and values.shape[-1] <= columns


def _buffer(values: np.ma.MaskedArray) -> dict[str, Any]:
    matrix = values.reshape(-1, values.shape[-1])
    if _is_small(values):
        return {"shape": values.shape, "labels": [list(map(_label, row)) for row in matrix.tolist()]}
    png, height = _heat_map(matrix)
    return {"shape": values.shape, "png": png, "height": height, "summary": _summary(values)}


def _listing(history: BlockHistory, position: int) -> dict[int, str]:
    line = history.steps[position].line
    # A macro's line lies outside the kernel's own source.
    source = history.source if history.source.get(line, "").strip() == line.text else {line: line.text}
    texts = dict(zip(source, textwrap.dedent("\n".join(source.values()) + "\n").splitlines(), strict=True))
    return {
        number: f"{'>' if number == line else ' '}{number:3} {texts[number]}" if number in texts else " "
        for number in range(line - _LINES_AROUND, line + _LINES_AROUND + 1)
    }


def draw_step(history: BlockHistory, position: int) -> View:
    step, count = history.steps[position], len(history.steps)
    # Every buffer has its place from the start, so that nothing jumps about while stepping.
    held: dict[str, np.ma.MaskedArray] = {}
    for index, each in enumerate(history.steps):
        for name, values in each.stored.items():
            if index <= position:
                held[name] = values
            elif name not in held:
                held[name] = np.ma.array(values.data, mask=True)
    title = f"Block {history.block}, step {position + 1} of {count}: after line {step.line}"
    title += f", with {step.when}." if step.when else "."
    if history.truncated:
        title += f" Only the first {count} steps were kept: a smaller input would show them all."
    buffers = {name: _buffer(values) for name, values in held.items()}
    html = card(_HTML, title=title, step=step, listing=_listing(history, position), buffers=buffers)
    summaries = (f"  {name}: {_summary(values)}" for name, values in held.items())
    return View(html, "\n".join([title, step.line.text, *summaries]))
