"""The merge of cells, on made-up releases in which every cell is reworded."""

import copy

import pytest

from softmax_lab.classroom.upgrading.fingerprints import fingerprint
from softmax_lab.classroom.upgrading.merging import IMPORTS_NOTE, OLD_CELL_NOTE, merge


def cell(name, source, kind="code"):
    ran = {"outputs": [], "execution_count": None} if kind == "code" else {}
    return {"id": name, "cell_type": kind, "metadata": {}, "source": source, **ran}


OLD = [
    cell("o0", "# Totals\nThis lesson adds numbers together", "markdown"),
    cell("o1", "import math\nimport os\nfrom json import dumps as write"),
    cell("o2", "scores = [1, 2, 3]  # three small numbers"),
    cell("o3", "Slopes tell which direction goes downhill from here", "markdown"),
    cell("total", "# Exercise: total\ndef total(x):\n    raise NotImplementedError"),
    cell("o5", "An aside about history, which later vanishes", "markdown"),
    cell("o6", "shown = sorted(scores, reverse=True)"),
]
NEW = [
    cell("n0", "# Totals\nThis lesson adds some numbers together", "markdown"),
    cell("n1", "import math\nimport os\nfrom json import loads"),
    cell("n2", "three = [1, 2, 3]  # three small numbers"),
    cell("total", '# Exercise: total\ndef total(x):\n    """Add."""\n    raise NotImplementedError'),
    cell("n4", "Gradients tell which direction goes downhill from here", "markdown"),
    cell("n5", "shown = sorted(three, reverse=True)"),
    cell("n6", "print(loads('1'), shown)"),
]
ANSWER = "# Exercise: total\ndef total(x):\n    return sum(x)"


@pytest.fixture(params=["with IDs", "from Colab"])
def merged(request):
    def merged(mine):
        mine = copy.deepcopy(mine)
        for each in mine if request.param == "from Colab" else ():
            del each["id"]
        cells, _ = merge(mine, list(map(fingerprint, OLD)), NEW)
        assert len({each["id"] for each in cells}) == len(cells)
        return cells

    return merged


def texts(cells):
    return [each["source"] for each in cells]


def run(cells):
    names = {}
    for each in cells:
        if each["cell_type"] == "code":
            exec(each["source"], names)
    return names


def test_an_untouched_notebook_becomes_the_new_one(merged):
    assert merged(OLD) == NEW


def test_an_answer_keeps_its_output_and_count(merged):
    output = {"output_type": "stream", "name": "stdout", "text": "6"}
    answer = {**OLD[4], "source": ANSWER, "outputs": [output], "execution_count": 7}
    assert merged([*OLD[:4], answer, *OLD[5:]]) == [*NEW[:3], answer, *NEW[4:]]


def test_a_note_follows_its_paragraph_and_a_helper_stays_above_its_answer(merged):
    note, helper = cell("a", "Mine!", "markdown"), cell("b", "add = sum")
    answer = {**OLD[4], "source": ANSWER.replace("sum", "add")}
    expected = [*NEW[:3], helper, answer, NEW[4], note, *NEW[5:]]
    assert texts(merged([*OLD[:4], note, helper, answer, *OLD[5:]])) == texts(expected)


def test_a_deleted_cell_does_not_come_back(merged):
    assert merged([*OLD[:3], *OLD[4:]]) == [*NEW[:4], *NEW[5:]]


def test_an_edited_paragraph_stays_whether_or_not_the_lesson_keeps_it(merged):
    mine = [
        {**each, "source": each["source"] + " (why?)"} if each in (OLD[3], OLD[5]) else each for each in OLD
    ]
    assert texts(merged(mine)) == texts([*NEW[:4], mine[5], mine[3], *NEW[5:]])


def test_an_added_cell_keeps_the_names_that_the_lesson_dropped(merged):
    cells = merged([*OLD, cell("a", "mine = write(scores)")])
    assert run(cells)["mine"] == "[1, 2, 3]"
    assert f"{IMPORTS_NOTE}\nfrom json import dumps as write" in texts(cells)
    assert f"{OLD_CELL_NOTE}\n{OLD[2]['source']}" in texts(cells)


def test_the_new_cells_run_below_edited_ones_that_lack_their_names(merged):
    setup = {**OLD[1], "source": OLD[1]["source"] + "\nimport re"}
    numbers = {**OLD[2], "source": OLD[2]["source"].replace("3]", "9]")}
    names = run(merged([OLD[0], setup, numbers, *OLD[3:]]))
    assert (names["scores"], names["shown"], names["re"].__name__) == ([1, 2, 9], [3, 2, 1], "re")


def test_a_slide_type_of_the_instructors_stays_on_the_new_text(merged):
    skipped = {"slideshow": {"slide_type": "skip"}}
    assert merged([{**OLD[0], "metadata": skipped}, *OLD[1:]])[0] == {**NEW[0], "metadata": skipped}


def test_a_cell_that_nbgrader_has_a_checksum_of_stays(merged):
    locked = {**OLD[0], "metadata": {"nbgrader": {"checksum": "abc", "locked": True}}}
    assert merged([locked, *OLD[1:]])[0] == {**locked, "id": "n0"}
