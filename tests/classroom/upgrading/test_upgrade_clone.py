"""Learners who began in a clone's notebooks/, with real git."""

import shutil
import subprocess

import pytest

from places import ROOT
from released_folder import ANSWERED, FROZEN, HANDOUT, UNANSWERED, contents, thaw
from softmax_lab.classroom import shipped
from softmax_lab.classroom.grading.students.submissions import find_submissions
from softmax_lab.classroom.upgrading import carrying_over
from softmax_lab.cli import main
from softmax_lab.commands import start

MINE = "torch.exp(x) / total(x)"


def git(folder, *arguments):
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def clone(tmp_path, monkeypatch):
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    shutil.copytree(ROOT / "notebooks", origin / "notebooks", ignore=shutil.ignore_patterns(".*", "*.old*"))
    for name in (".gitignore", "course.py"):
        shutil.copy(ROOT / name, origin)
    git(origin, "init")
    git(origin, "add", ".")
    git(origin, "commit", "-m", "Release")
    git(tmp_path, "clone", "origin", "clone")
    monkeypatch.chdir(clone)
    for module in (shipped, start):
        monkeypatch.setattr(module, "CHECKOUT_LESSONS", clone / "notebooks")
    return clone


def work_in(folder):
    thaw(folder)
    (folder / "my_helper.py").write_text("mine = 1")


def begin():
    assert main(["start", "--no-launch"]) == 0


def text(path):
    return path.read_text(encoding="utf-8")


@pytest.mark.parametrize("place", ["notebooks", "notebooks-old"])
def test_the_work_is_carried_over_once_and_a_pull_goes_through(clone, place):
    work_in(clone / place)
    begin()
    mine = clone / "softmax-course"
    assert MINE in text(mine / ANSWERED) and "softmax_lab.lessons" in text(mine / ANSWERED)
    assert text(mine / ".softmax_lab/progress.jsonl") == text(FROZEN / "state/progress.jsonl")
    assert MINE in text(mine / ".softmax_lab/answers/softmax_one_row.py")
    assert git(clone, "status", "--porcelain", "--untracked-files=no") == ""

    (mine / "my_helper.py").unlink()
    before = contents(mine)
    begin()
    assert contents(mine) == before

    origin = clone.with_name("origin")
    (origin / "notebooks" / ANSWERED).write_text("the next release")
    git(origin, "commit", "-am", "Release again")
    git(clone, "pull")
    assert text(clone / "notebooks" / ANSWERED) == "the next release"


def test_work_in_both_places_is_all_kept(clone):
    begin()
    mine = clone / "softmax-course"
    (mine / ANSWERED).write_text("other work")
    work_in(clone / "notebooks")
    begin()
    assert text(mine / ANSWERED) == "other work" and "my-names" in text(mine / UNANSWERED)
    assert text(mine / ANSWERED.replace(".ipynb", ".old1.ipynb")) == text(FROZEN / ANSWERED)


def test_an_open_notebook_waits_for_the_next_start(clone, monkeypatch):
    work_in(clone / "notebooks")
    before = contents(clone / "notebooks")
    with monkeypatch.context() as patch:
        patch.setattr(carrying_over, "is_open", lambda path: path.name == ANSWERED)
        begin()
    assert contents(clone / "notebooks") == before
    begin()
    assert MINE in text(clone / "softmax-course" / ANSWERED)
    assert list(clone.glob("softmax-course/*.old*")) == []


def test_a_downloaded_zip_gets_its_originals_back(clone):
    shutil.rmtree(clone / ".git")
    work_in(clone / "notebooks")
    begin()
    assert MINE in text(clone / "softmax-course" / ANSWERED)
    assert MINE not in text(clone / "notebooks" / ANSWERED)


def test_committed_work_is_copied_and_not_taken_for_the_lesson(clone):
    work_in(clone / "notebooks")
    git(clone, "commit", "-am", "My answers")
    begin()
    assert "softmax_lab.lessons" in text(clone / "softmax-course" / HANDOUT)
    assert MINE in text(clone / "softmax-course" / ANSWERED)
    assert git(clone, "status", "--porcelain", "--untracked-files=no") == ""


@pytest.mark.parametrize("is_authors", [False, True])
def test_a_fresh_clone_and_an_authors_checkout_stay_as_they_are(clone, is_authors):
    if is_authors:
        for name in ("source/01_naive_softmax.py", ANSWERED):
            (clone / "notebooks" / name).write_text("a draft")
    before, status = contents(clone / "notebooks"), git(clone, "status", "--porcelain")
    begin()
    assert (contents(clone / "notebooks"), git(clone, "status", "--porcelain")) == (before, status)


def test_grading_a_clone_takes_the_learners_copies(clone):
    work_in(clone / "notebooks-old")
    begin()
    shutil.copy(FROZEN / UNANSWERED, clone / "notebooks")  # work there still counts
    (submission,), _ = find_submissions(clone, [], one_student=True)
    others = [file.name for file in submission.files if file.is_code and file.parts[0] != "softmax-course"]
    assert others == [f"notebooks/{UNANSWERED}"]
    assert f"softmax-course/{ANSWERED}" in [file.name for file in submission.files]
