"""Generated CUDA, coloured and without its preamble."""

import re

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from .markup import View, card

_HTML = """
<div style="{{ MONOSPACE }};font-size:12px;white-space:pre-wrap;max-height:420px;overflow:auto">{{ code | safe }}</div>
"""


def cuda_listing(source: str) -> View:
    first_kernel = re.search(r'^extern "C" __global__ .*\{$', source, re.MULTILINE)
    text = source[first_kernel.start() if first_kernel else 0 :].strip()
    code = highlight(text, get_lexer_by_name("cuda"), HtmlFormatter(noclasses=True, nowrap=True))
    return View(card(_HTML, code=code), text)
