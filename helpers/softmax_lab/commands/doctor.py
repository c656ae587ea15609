"""Say what this machine can run, and the fix for what it cannot.

Exits with 0 when the core lessons can run, and 1 when they cannot.
"""

import argparse
import json
import platform
import textwrap
from dataclasses import asdict

from ..health.examine import ProbeResult, examine

MARKS = {"ok": "✓", "skipped": "-", "limited": "!", "broken": "✗"}
NAME_WIDTH = 14
JSON_FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def main(arguments: argparse.Namespace) -> int:
    if not arguments.json:
        print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n", flush=True)
    findings = []
    for finding in examine():
        findings.append(finding)
        if not arguments.json:
            print(_describe(finding), flush=True)
    ready = all(finding.status != "broken" for finding in findings)
    if arguments.json:
        print(json.dumps({"format": JSON_FORMAT, "ready": ready, "findings": list(map(asdict, findings))}))
    else:
        print("\nReady for the course." if ready else "\nNot ready: start with the first fix above.")
    return 0 if ready else 1


def _describe(finding: ProbeResult) -> str:
    lines = finding.detail.splitlines() + ([f"Fix: {finding.fix}"] if finding.fix else [])
    wrapped = [part for line in lines for part in textwrap.wrap(line, 84, break_on_hyphens=False)]
    label = f"{MARKS[finding.status]} {finding.name:<{NAME_WIDTH}}"
    return label + ("\n" + " " * len(label)).join(wrapped)
