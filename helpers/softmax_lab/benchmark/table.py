"""A table of text, for a terminal, a notebook or a page of the manual."""

import html
from collections.abc import Sequence
from dataclasses import dataclass


def cell(value: float | None, form: str) -> str:
    return "–" if value is None else form.format(value)


@dataclass(frozen=True, repr=False)
class Table:
    title: str
    rows: list[list[str]]  # the first holds the headings
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in self.rows]
        return "\n".join([self.title, *lines, *self.notes])

    def _repr_html_(self) -> str:
        def cells(row: list[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in row) + "</tr>"

        body = "".join(cells(row, "td") for row in self.rows[1:])
        table = f"<table><thead>{cells(self.rows[0], 'th')}</thead><tbody>{body}</tbody></table>"
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<p><b>{html.escape(self.title)}</b></p>{table}{notes}"

    def markdown(self) -> str:
        heading, *body = ("| " + " | ".join(row) + " |" for row in self.rows)
        table = "\n".join([heading, "|" + "---|" * len(self.rows[0]), *body])
        return "\n\n".join([f"{self.title}:", table, *self.notes])
