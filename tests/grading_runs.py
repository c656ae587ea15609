"""Writes a class, runs `softmax-lab grade` on it, and reads the outcomes."""

import csv
import json

from bs4 import BeautifulSoup

from softmax_lab import cli

RIGHT = """
import torch

def naive_softmax(x):
    return x.exp() / x.exp().sum(dim=1, keepdim=True)
"""
WRONG = RIGHT.replace("dim=1", "dim=0")


def doing(*lines, answer=RIGHT):
    return answer.replace("    return", "".join(f"    {line}\n" for line in lines) + "    return")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def grade(source, *options):
    return cli.main(["grade", str(source), "--out", str(source.parent / "grades.csv"), *options])


def sheet(folder):
    with open(folder / "grades.csv", encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    return header, {name: list(map(int, points)) for name, *points in rows}


def outcomes(folder):
    """From the instructor's page."""
    page = BeautifulSoup((folder / "grades-report" / "index.html").read_text(encoding="utf-8"), "html.parser")
    rows = page.select("#students tbody tr")
    return {row.th.text: tuple(cell.text for cell in row.select(".outcome")) for row in rows}


def outcome_of_each(tmp_path, answers, *options, exercise="naive_softmax"):
    folder = write(tmp_path / "class", {f"{name}.py": text for name, text in answers.items()})
    assert grade(folder, "--exercise", exercise, *options) == 0
    return {name: outcome for name, (outcome,) in outcomes(tmp_path).items()}


def feedback(folder, student):
    """The text that a run with --gradescope gave on the student's first exercise."""
    results = json.loads((folder / "grades-report/students" / student / "results.json").read_text())
    return " ".join(results["tests"][0]["output"].split())
