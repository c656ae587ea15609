"""Record softmax_lab.softmax beside its rivals on this machine's GPU, for readers who have none.

Run it on an otherwise idle card whenever the shipped kernels change, then scripts/update_docs.py.
A run with --compile-only beforehand compiles the rivals in parallel. The file is rewritten after every shape.
"""

from softmax_lab.benchmark.race_tables import plans_table, targets_table, times_table
from softmax_lab.benchmark.rivals import RIVALS_RECORDING, TWELVE, compile_everyone, race_rivals
from softmax_lab.benchmark.standings import Standings
from softmax_lab.timing.recorder import record


def report(standings: Standings) -> str:
    return "\n\n".join(str(table(standings)) for table in (plans_table, times_table, targets_table))


if __name__ == "__main__":
    record(__doc__, RIVALS_RECORDING, TWELVE, compile_everyone, race_rivals, report)
