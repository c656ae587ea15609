"""What the worker reports while it measures, and the bar that shows it."""

from dataclasses import dataclass

from tqdm import tqdm

from ..execution.status import in_notebook
from .results import Measurement, SweepTrial


@dataclass(frozen=True)
class Began:
    """The worker is busy with this trial: if it dies now, the trial is a suspect."""

    trial: SweepTrial


@dataclass(frozen=True)
class Paused:
    """The trial waits for its next stage, and is no suspect meanwhile."""

    trial: SweepTrial
    compiled: bool


class ProgressBar:
    """A widget in a notebook, one line on a terminal, and nothing in a pipe."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.compiled: set[SweepTrial] = set()
        self.finished: set[SweepTrial] = set()
        if in_notebook():
            from tqdm.notebook import tqdm_notebook

            self.bar = tqdm_notebook(total=10 * total, bar_format="{bar} {desc}")
        else:
            self.bar = tqdm(total=10 * total, bar_format="|{bar:30}| {desc}", disable=None)
        self._show()

    def note(self, news: object) -> None:
        if isinstance(news, Paused) and news.compiled:
            self.compiled.add(news.trial)
        elif isinstance(news, Measurement):
            self.compiled.add(news.trial)
            self.finished.add(news.trial)
        else:
            return
        self._show()

    def _show(self) -> None:
        compiled, finished = len(self.compiled), len(self.finished)
        self.bar.n = 9 * compiled + finished  # compiling is the slow part
        self.bar.set_description_str(f"{compiled} of {self.total} compiled, {finished} finished")

    def close(self) -> None:
        self.bar.close()
