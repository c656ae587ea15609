"""An answer that lives in a .py file."""

import hashlib
import re
import sys
import tokenize
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import steps
from ..errors import CannotRun
from ..ninetoothed_bridge.library import prepare_ninetoothed
from ..tilelang_bridge import KernelCall
from . import shipping


@dataclass(frozen=True)
class AnswerFile:
    filename: str
    source: str
    function: str

    def load(self) -> Any:
        """Run the file as an import would, and give its function."""
        shipping.remember_source(self.filename, self.source.splitlines(keepends=True))
        module = types.ModuleType("softmax_lab_answer")
        module.__file__ = self.filename
        if re.search(r"^(import|from) ninetoothed\b", self.source, re.MULTILINE):
            prepare_ninetoothed()
        exec(compile(self.source, self.filename, "exec", dont_inherit=True), module.__dict__)
        if not hasattr(module, self.function):
            raise CannotRun(f"{Path(self.filename).name} defines no function named {self.function}.")
        return getattr(module, self.function)


def answer_from_file(path: str | Path, function: str) -> AnswerFile:
    """Raises CannotRun, naming the cause, if the file cannot be read as Python text."""
    try:
        with tokenize.open(path) as stream:
            return AnswerFile(str(Path(path).resolve()), stream.read(), function)
    except OSError as error:
        raise CannotRun(f"Cannot read {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeError):
        raise CannotRun(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from None


def load_file(path: Path, function: str) -> Any:
    return load_source(path.read_text(encoding="utf-8"), path, function)


def load_source(source: str, path: Path, function: str) -> Any:
    # Under a name of its own, so that its lines stay right when the file is saved again.
    digest = hashlib.sha256(source.encode()).hexdigest()[:8]
    return AnswerFile(str(path.resolve().with_suffix(f".{digest}.py")), source, function).load()


def resolve(answer: Any) -> Any:
    if isinstance(answer, KernelCall):
        return KernelCall.of(resolve(answer.kernel), *answer.args, **answer.keywords)
    if not isinstance(answer, AnswerFile):
        return answer
    if "tilelang" in answer.source:
        steps.step("loading TileLang", steps.COMPILE_SECONDS, slow=True, preparing=True)
        import tilelang  # noqa: F401
    steps.step(f"importing {Path(answer.filename).name}")
    sys.path.append(str(Path(answer.filename).parent))  # for its neighbours; the next call resets the path
    return answer.load()
