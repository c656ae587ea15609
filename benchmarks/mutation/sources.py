"""An answer's text as a file that is never written."""

import hashlib
import tempfile
from pathlib import Path

from softmax_lab import catalog
from softmax_lab.execution.answer_file import AnswerFile


def as_file(exercise_id: str, source: str) -> AnswerFile:
    name = f"answer_{hashlib.sha256(source.encode()).hexdigest()[:8]}.py"
    return AnswerFile(str(Path(tempfile.gettempdir(), name)), source, catalog.find(exercise_id).function)
