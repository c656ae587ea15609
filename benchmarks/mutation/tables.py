"""The records of a run, for reading."""

import random
import statistics
from collections import Counter
from typing import Any

Record = dict[str, Any]
NO_DIAGNOSIS = ("does_not_compile", "timeout")  # true, but they do not say what the slip was


def _figures(records: list[Record]) -> dict[str, Any]:
    outcomes = Counter(record["outcome"] for record in records)
    failing = [record for record in records if record["outcome"] in ("named", "unnamed")]
    named = [record for record in failing if record["outcome"] == "named"]
    unnamed = [record for record in failing if record["outcome"] == "unnamed"]
    diagnosed = [record for record in named if record["mistake"] not in NO_DIAGNOSIS]

    def share(count: int) -> str:
        return f"{count} ({count / len(failing):.0%})" if failing else "0"

    def mean_seconds(*wanted: str) -> str:
        seconds = [
            each["cpu_seconds"] for each in records if each["outcome"] in wanted and each["cpu_seconds"]
        ]
        return f"{statistics.mean(seconds):.2f}" if seconds else "-"

    return {
        "mutants": sum("slip" in record for record in records),
        "harmless, and passed": outcomes["harmless"],
        "harmful, and passed": outcomes["wrongly passed"],
        "harmless, and failed": outcomes["harmless, failed"],
        "  of failures compared": sum(
            bool(each.get("compared")) and each["status"] != "passed" for each in records
        ),
        "failing slips": len(failing),
        "  a name and a line": share(len(named)),
        "    a diagnosis": share(len(diagnosed)),
        "      at the changed line": share(sum(record["blames_the_change"] for record in diagnosed)),
        "    does_not_compile or timeout": share(len(named) - len(diagnosed)),
        "  a name, but no line": share(sum(record["mistake"] != "unknown" for record in unnamed)),
        "  no name: it raised": share(
            sum(each["mistake"] == "unknown" and each["raised"] for each in unnamed)
        ),
        "  no name: the rest": share(
            sum(each["mistake"] == "unknown" and not each["raised"] for each in unnamed)
        ),
        "right answers that pass": outcomes["right, passed"],
        "right answers that fail": outcomes["right, failed"],
        "mean CPU seconds, passing": mean_seconds("harmless", "wrongly passed", "right, passed"),
        "mean CPU seconds, failing": mean_seconds("named", "unnamed", "harmless, failed"),
    }


def summary(records: list[Record]) -> str:
    columns = {
        f"{kind}s": [each for each in records if each["kind"] == kind] for kind in ("kernel", "function")
    }
    figures = [_figures(each) for each in (*columns.values(), records)]
    rows = [("", *columns, "all"), *((label, *(each[label] for each in figures)) for label in figures[0])]
    return "\n".join(f"{label:34}" + "".join(f"{cell:>12}" for cell in cells) for label, *cells in rows)


def listing(records: list[Record], outcome: str, most: int, seed: int) -> str:
    """A seeded sample, with the change and the report alone."""
    chosen = [record for record in records if record["outcome"] == outcome]
    random.Random(seed).shuffle(chosen)
    return "\n\n".join(_entry(number, record) for number, record in enumerate(chosen[:most], 1))


def _entry(number: int, record: Record) -> str:
    lines = [f"=== {number}. {record['exercise']} ({record['style']})"]
    if "slip" in record:
        lines += [
            f"line {record['line']} was: {record['old']}",
            f"line {record['line']} is:  {record['new']}",
        ]
    lines += [f"harm: {record['harm']}"] if record["outcome"] == "wrongly passed" else []
    return "\n".join([*lines, f"mistake: {record['mistake']}", record["report"]])
