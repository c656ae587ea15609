"""Wrong answers, and other right ones, are made by editing the course's answers."""

from softmax_lab.catalog import find, solution_path
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import answer_from_file


def edited(source, edits, everywhere=False):
    """With each (old, new) replaced. Unless `everywhere`, the old text must stand in just one place."""
    for old, new in edits:
        assert old in source if everywhere else source.count(old) == 1
        source = source.replace(old, new)
    return source


def judge_edited(tmp_path, exercise_id, *edits, everywhere=False):
    source, path = solution_path(exercise_id).read_text(encoding="utf-8"), tmp_path / "answer.py"
    path.write_text(edited(source, edits, everywhere), encoding="utf-8")
    return judge(find(exercise_id), answer_from_file(path, find(exercise_id).function))
