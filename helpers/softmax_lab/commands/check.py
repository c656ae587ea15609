"""Check the function in a .py file. Exit status: 0 passed, 1 wrong, 2 could not check."""

import argparse
import contextlib
import json
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a Python file that defines the exercise's function")
    parser.add_argument("--exercise", required=True, metavar="ID", help="such as two_pass_kernel")
    parser.add_argument("--json", action="store_true", help="print the outcome as JSON")


def main(arguments: argparse.Namespace) -> int:
    from .. import catalog, device
    from ..checking.report import Finding, Report
    from ..checking.verdict import judge
    from ..execution.answer_file import answer_from_file

    try:
        device.gpu()
        exercise = catalog.find(arguments.exercise)
        if arguments.file.endswith(".ipynb"):
            raise ValueError(
                f"{arguments.file} is a notebook. Run its check cells, or save the answer as a .py file."
            )
        with contextlib.redirect_stdout(sys.stderr):  # what the answer prints must not spoil the JSON
            report = judge(exercise, answer_from_file(arguments.file, exercise.function))
    except (ValueError, RuntimeError) as error:
        report = Report(
            arguments.exercise, "unchecked", "could not be checked", Finding("unknown", str(error))
        )
    unchecked = report.status == "unchecked"
    if arguments.json:
        outcome = {
            "exercise": report.exercise,
            "passed": report.passed,
            "status": report.status,
            "mistake": None if unchecked else report.mistake,
            "line": report.finding.line if report.finding else None,
            "report": report.text(),
        }
        print(json.dumps(outcome, indent=2))
    else:
        print(report.text())
    return 0 if report.passed else 2 if unchecked else 1
