"""How a script is stopped where a GPU would have gone on."""


class SimulationStopped(BaseException):
    """The simulator cannot say what a GPU would give.

    It is no `Exception`, so that a script's own `except Exception`, which falls back to torch or skips a test,
    cannot make a pass of it.
    """


class NotSimulated(SimulationStopped):
    """The simulator does not support this, or it is too large."""


class ArbitraryResult(SimulationStopped):
    """A race, a stray read or an unwritten output leaves the result to luck."""
