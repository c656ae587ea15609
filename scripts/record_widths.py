"""Record softmax_lab.softmax and torch.softmax at widths from 16 to a million, on this machine's GPU.

Run it on an otherwise idle card whenever the shipped kernels change, then scripts/update_docs.py.
The file is rewritten after every shape.
"""

from softmax_lab.benchmark.race import compile_ours
from softmax_lab.benchmark.race_tables import widths_table
from softmax_lab.benchmark.widths import SWEEP, WIDTHS_RECORDING, race_widths
from softmax_lab.timing.recorder import record

if __name__ == "__main__":
    record(__doc__, WIDTHS_RECORDING, SWEEP, compile_ours, race_widths, widths_table)
