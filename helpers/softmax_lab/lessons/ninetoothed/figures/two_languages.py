"""NineToothed beside TileLang and PyTorch: their times, and their code."""

import ast
import functools
import html
import inspect
import linecache
from collections.abc import Mapping
from typing import Any

import numpy as np
from IPython.display import HTML

from ....figures.style import COPY_FLOOR, GREEN, PURPLE, PYTORCH, TILELANG, Picture, new_figure, styled
from ....tilelang_bridge import plain_function

Times = Mapping[str, Mapping[int, float]]  # µs, by method and then by size

_ADDS = {
    "PyTorch": (PYTORCH, "o-"),
    "TileLang": (TILELANG, "s-"),
    "NineToothed": (GREEN, "^-"),
    "NineToothed, autotuned": (PURPLE, "x--"),
}
_SOFTMAXES = {
    "PyTorch": (PYTORCH, ""),
    "TileLang, one block": (TILELANG, ""),
    "NineToothed, one block": (GREEN, ""),
    "TileLang, online": (TILELANG, "//"),
    "NineToothed, online": (GREEN, "//"),
}
BYTES_PER_ELEMENT = 6  # of an fp16 add: two reads and a write


@styled()
def draw_add_times(times: Times, label: str) -> Picture:
    figure = new_figure(9.6, 4.2)
    speed, ratio = figure.subplots(1, 2, sharex=True, gridspec_kw={"wspace": 0.08})
    base, ends = times["PyTorch"], []
    for method in filter(times.__contains__, _ADDS):
        colour, line = _ADDS[method]
        lengths, taken = np.array(list(times[method])), np.array(list(times[method].values()))
        speed.plot(lengths, BYTES_PER_ELEMENT * lengths / taken / 1e3, line, color=colour, label=method)
        ratio.plot(lengths, taken / [base[length] for length in lengths], line, color=colour)
        ends.append(f"{method} {taken[-1]:.0f} µs")
    speed.set(xlabel="elements", ylabel="GB/s (higher is better)", ylim=(0, None))
    ratio.set(xlabel="elements", ylabel="time ÷ PyTorch's (lower is better)")
    ratio.set_ylim(min(0.85, ratio.get_ylim()[0]), max(1.15, ratio.get_ylim()[1]))
    speed.set_xscale("log", base=2)
    figure.legend(loc="outside lower center", ncols=4)
    figure.suptitle(f"fp16 add. {label}", fontsize=12)
    return Picture.of(figure, f"Speed of the add against length. At the longest: {'; '.join(ends)}. {label}.")


@styled()
def draw_softmax_times(times: Times, rows: int, label: str) -> Picture:
    figure = new_figure(9.6, 4.3)
    axes, copy = figure.subplots(), times["copy"]
    for place, (method, (colour, hatch)) in enumerate(_SOFTMAXES.items()):
        found = {i: times[method][m] / copy[m] for i, m in enumerate(copy) if m in times.get(method, {})}
        lefts = [i + (place - 2) * 0.18 for i in found]
        bars = axes.bar(
            lefts, list(found.values()), 0.18, color=colour, hatch=hatch, edgecolor="white", label=method
        )
        axes.bar_label(
            bars, fmt="%.2f", fontsize=10.5, bbox={"facecolor": "white", "edgecolor": "none", "pad": 0}
        )
    axes.axhline(1, color=COPY_FLOOR, linestyle=":", linewidth=1.5, label="a copy", zorder=2)
    axes.set_xticks(range(len(copy)), [f"{rows}×{width}" for width in copy])
    axes.set(ylabel="time ÷ a copy's (lower is better)")
    axes.margins(y=0.1, x=0.02)
    figure.legend(loc="outside lower center", ncols=3)
    figure.suptitle(f"fp32 softmax. {label}", fontsize=12)
    widest = max(copy)
    ends = [
        f"{name} {times[name][widest] / copy[widest]:.2f}"
        for name in _SOFTMAXES
        if widest in times.get(name, {})
    ]
    return Picture.of(
        figure, f"Softmax times as multiples of a copy's. At {widest} columns: {'; '.join(ends)}. {label}."
    )


def _file_of(answer: Any) -> str:
    """Where the learner's own code lies, under any decorator, `partial` or callable object."""
    function = inspect.unwrap(plain_function(answer))
    if isinstance(function, functools.partial):
        return _file_of(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return code.co_filename if code else ""


def code_of(answer: Any) -> list[str]:
    """The functions in the file of an answer from `load_answer`, less comments, docstrings and blank lines."""
    tree = ast.parse("".join(linecache.getlines(_file_of(answer))))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    functions = [
        ast.unparse(node)
        for node in tree.body
        if any(isinstance(inner, ast.FunctionDef | ast.Lambda) for inner in ast.walk(node))
    ]
    return [line for line in "\n".join(functions).splitlines() if line.strip()]


def side_by_side(**answers: Any) -> HTML:
    columns = []
    for name, answer in answers.items():
        lines = code_of(answer)
        # A long line wraps under a hanging indent, so that the nesting stays readable.
        rows = "".join(
            f"<div style='padding-left:{(len(line) - len(line.lstrip())) // 2 + 3}ch;text-indent:-3ch'>"
            f"{html.escape(line.strip())}</div>"
            for line in lines
        )
        columns.append(
            f"<div style='flex:1;min-width:0'><b>{html.escape(name)}: {len(lines)} lines</b>"
            f"<div style='font:12px/1.35 monospace;background:#8881;padding:.5em'>{rows}</div></div>"
        )
    return HTML(
        f"<div class='tex2jax_ignore mathjax_ignore' style='display:flex;gap:1em'>{''.join(columns)}</div>"
    )
