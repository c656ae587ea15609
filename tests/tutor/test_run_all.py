"""A check in a notebook that a script executes, and one that is interrupted."""

import signal

import pytest

from notebook_runs import run_cells, shown_text
from softmax_lab import catalog, check, progress


@pytest.mark.slow
def test_a_script_goes_past_an_unattempted_exercise_and_stops_at_a_wrong_answer():
    executed = run_cells(
        "from softmax_lab import *\ndef shares(x):\n    raise NotImplementedError\ncheck('shares', shares)",
        "try:\n    check('shares', shares)\nexcept CheckFailed as error:\n    print('caught', error.mistake)",
        "check('shares', lambda x: x)",
        "print('the end')",
    )
    assert [cell.execution_count for cell in executed.cells] == [1, 2, 3, None]
    assert "caught unfinished" in shown_text(executed.cells[1])


def test_an_interrupt_waits_for_the_exercises_to_load(tmp_path, monkeypatch):
    def find(name):
        signal.raise_signal(signal.SIGINT)
        loaded.append(name)

    loaded = []
    monkeypatch.setenv("SOFTMAX_LAB_HOME", str(tmp_path))
    monkeypatch.setattr(catalog, "find", find)
    with pytest.raises(KeyboardInterrupt) as raised:
        check("shares", lambda x: x)
    assert loaded == ["shares"] and len(raised.value._render_traceback_()) == 1
    assert progress().states["shares"] == "untouched"
