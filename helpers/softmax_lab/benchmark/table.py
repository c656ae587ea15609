"""A table of text, for a terminal, a notebook or a page of the manual."""

import html
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import DataRow, TableFormat, tabulate

# Unpadded, so that one changed figure changes one line of a page.
_CELLS = DataRow("| ", " | ", " |")
_MARKDOWN = TableFormat(
    None, lambda widths, _: "|" + "---|" * len(widths), None, None, _CELLS, _CELLS, 0, None
)


def cell(value: float | None, form: str) -> str:
    return "–" if value is None else form.format(value)


@dataclass(frozen=True, repr=False)
class Table:
    title: str
    rows: list[list[str]]  # the first holds the headings
    notes: Sequence[str] = ()

    def _as(self, form: str | TableFormat) -> str:
        return str(tabulate(self.rows, "firstrow", form, stralign=None, disable_numparse=True))

    def __repr__(self) -> str:
        lines = tabulate(self.rows, tablefmt="plain", stralign="right", disable_numparse=True)
        return "\n".join([self.title, lines, *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<p><b>{html.escape(self.title)}</b></p>{self._as('html')}{notes}"

    def markdown(self) -> str:
        return "\n\n".join([f"{self.title}:", self._as(_MARKDOWN), *self.notes])
