"""Why an answer gave no result, in words for the learner."""

from .simulator.program import Line


class RunFailed(RuntimeError):
    mistake = "unknown"

    def __init__(self, message: str, line: Line | None = None, original: str = "") -> None:
        super().__init__(message, line, original)
        self.message, self.line = message, line
        self.original = original  # the error as Python, TileLang or CUDA gave it

    def __str__(self) -> str:
        return f"{self.message}\nLine {self.line}:  {self.line.text}" if self.line else self.message

    def _render_traceback_(self) -> list[str]:
        """What IPython shows, in place of a traceback through this package."""
        original = [f"\nThe original error:\n{self.original}"] if self.original else []
        return [f"{type(self).__name__}: {self}", *original]


class AnswerRaised(RunFailed):
    pass


class Unfinished(AnswerRaised):
    mistake = "unfinished"


class DoesNotCompile(RunFailed):
    mistake = "does_not_compile"


class InvalidLaunch(RunFailed):
    mistake = "invalid_launch"


class CannotRun(RunFailed):
    """No fault of the answer's: this machine, or the simulator, lacks something."""


class TimedOut(RunFailed):
    mistake = "timeout"


class CompilerTimedOut(TimedOut):
    pass


class WorkerDied(RunFailed):
    pass
