"""Each exercise's right answers, in every style, as files that stand alone."""

import ast
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from softmax_lab import catalog
from softmax_lab.classroom.answer_modules import answer_modules
from softmax_lab.classroom.lesson import Course, Lesson, read_lesson
from softmax_lab.classroom.regions import with_answers

ROOT = Path(__file__).parents[2]
CORPUS = ROOT / "tests" / "corpus"


@dataclass(frozen=True)
class RightAnswer:
    exercise: str
    style: str
    source: str
    own_lines: frozenset[int]  # the rest is the lesson's set-up, which a learner does not edit


def half_of(exercise_id: str) -> str:
    """Alternate in the course's order, among kernels and among functions."""
    kind = catalog.find(exercise_id).kind
    alike = [each.id for each in catalog.all_exercises().values() if each.kind == kind]
    return ("develop", "report")[alike.index(exercise_id) % 2]


def right_answers(exercise_id: str) -> list[RightAnswer]:
    number = next(n for n, each in catalog.by_lesson().items() if catalog.find(exercise_id) in each)
    lesson = _lesson(number)
    styles = {"course": {name: with_answers(cell.source) for name, cell in lesson.exercises.items()}}
    for path in sorted((ROOT / "tests" / "other_styles").glob(f"{number}_*.py")):
        text = path.read_text(encoding="utf-8")
        _, *parts = re.split(r'^# %% exercise="(\w+)"\n', text, flags=re.M)
        styles[path.stem] = dict(zip(parts[::2], parts[1::2], strict=True))
    in_lesson = [_in_lesson(lesson, exercise_id, style, cells) for style, cells in styles.items()]
    return [*in_lesson, *_in_corpus(exercise_id)]


@cache
def _lesson(number: str) -> Lesson:
    return read_lesson(*Course(ROOT).sources([number]))


def _in_lesson(lesson: Lesson, exercise_id: str, style: str, answers: dict[str, str]) -> RightAnswer:
    """With the answers as set-up, the builder keeps what the function needs and drops a learner's trials."""
    function, cells = catalog.find(exercise_id).function, []
    for cell in lesson.cells:
        if cell.exercise:
            cells.append(replace(cell, source=answers[cell.exercise], setup=True, exercise=None))
        elif cell.setup:
            cells.append(cell)
        if cell.exercise == exercise_id:
            cells.append(replace(cell, source=function, setup=False))
            break
    source = answer_modules(replace(lesson, cells=tuple(cells)))[exercise_id].removesuffix(f"{function}\n")
    return _right_answer(exercise_id, style, source, "\n".join(answers.values()))


def _in_corpus(exercise_id: str) -> list[RightAnswer]:
    kernels, macros = (
        (CORPUS / name).read_text(encoding="utf-8") for name in ("right_kernels.py", "macros.py")
    )
    header = "import tilelang\n" + macros[macros.index("import ") : macros.index("@T.macro")]
    helpers, answers = _functions(macros), []
    for name, text in _functions(kernels).items():
        label, kernel = text.split("\n", 1)
        if label == f'@answers("{exercise_id}")':
            own = kernel.replace(f"def {name}(", f"def {catalog.find(exercise_id).function}(")
            for helper in reversed(helpers):
                if re.search(rf"\b{helper}\(", own):
                    own = f"{helpers[helper]}\n\n\n{own}"
            answers.append(_right_answer(exercise_id, name, f"{header}{own}\n", own))
    return answers


def _functions(source: str) -> dict[str, str]:
    lines = source.splitlines()
    return {
        node.name: "\n".join(lines[node.decorator_list[0].lineno - 1 : node.end_lineno])
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef)
    }


def _right_answer(exercise_id: str, style: str, source: str, own_text: str) -> RightAnswer:
    own = [node for node in ast.parse(source).body if ast.get_source_segment(source, node) in own_text]
    lines = frozenset(line for node in own for line in range(node.lineno, node.end_lineno + 1))
    return RightAnswer(exercise_id, style, source, lines)
