"""Fills the small HTML templates that stand beside the code which shows them."""

import html
import re
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

_CODE_SPAN = re.compile(r"`([^`]+)`")


def prose_html(text: str) -> Markup:
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", html.escape(text)))


def plain_prose(text: str) -> str:
    return " ".join(_CODE_SPAN.sub(r"\1", text).split())


_ENVIRONMENT = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
_ENVIRONMENT.filters["prose"] = prose_html


@cache
def _compiled(template: str) -> jinja2.Template:
    return _ENVIRONMENT.from_string(re.sub(r"\n *", "", template))


def render(template: str, **values: Any) -> str:
    """Every value is escaped, unless the template marks it `safe`. Line breaks and indents are only layout."""
    return _compiled(template).render(values)
