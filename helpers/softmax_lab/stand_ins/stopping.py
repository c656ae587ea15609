"""How a script is stopped where a GPU would have gone on."""

from ..errors import RunFailed
from ..simulator.program import Line


class SimulationStopped(BaseException):
    """The simulator cannot say what a GPU would give.

    It is no `Exception`, so that a script's own `except Exception`, which falls back to torch or skips a test,
    cannot make a pass of it.
    """

    def __init__(self, message: str, line: Line | None = None) -> None:
        super().__init__(message, line)
        self.message, self.line = message, line

    def __str__(self) -> str:
        return str(RunFailed(self.message, self.line))


class NotSimulated(SimulationStopped):
    """The simulator does not support this, or it is too large."""


class ArbitraryResult(SimulationStopped):
    """A race, a stray read or an unwritten output leaves the result to luck."""
