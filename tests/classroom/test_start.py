import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from softmax_lab.classroom import shipped
from softmax_lab.classroom.lesson import Course
from softmax_lab.cli import main
from softmax_lab.commands import start

LESSONS = [f"{path.stem}.ipynb" for path in Course().sources()]


@pytest.fixture
def launches(monkeypatch):
    commands = []
    monkeypatch.setattr(start, "_launch", lambda command: commands.append(command) or 0)
    return commands


def test_it_copies_what_is_missing_and_keeps_the_learners_work(tmp_path, launches):
    folder = tmp_path / "我的 course"
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert sorted(os.listdir(folder)) == LESSONS
    (folder / LESSONS[0]).write_text("my work")
    (folder / LESSONS[1]).unlink()
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert (folder / LESSONS[0]).read_text() == "my work"
    assert (folder / LESSONS[1]).read_bytes() == (Course().notebooks / LESSONS[1]).read_bytes()
    assert launches == []


def test_a_file_in_place_of_the_folder_is_named(tmp_path, capsys):
    (tmp_path / "taken").write_text("")
    assert main(["start", str(tmp_path / "taken")]) == 2
    assert "it is a file, not a folder" in capsys.readouterr().err


@pytest.mark.parametrize("folder", [["here"], []])
def test_options_reach_jupyterlab(tmp_path, monkeypatch, launches, folder):
    monkeypatch.chdir(tmp_path)
    assert main(["start", *folder, "--", "--port", "9000", "--no-browser"]) == 0
    (command,) = launches
    assert command[-3:] == ["--port", "9000", "--no-browser"]
    assert f"--LabApp.default_url=/lab/tree/{LESSONS[0]}" in command
    assert os.listdir(tmp_path) == (folder or [start.DEFAULT_FOLDER])


@pytest.mark.parametrize("folder", ["notebooks", "softmax-course"])
def test_a_checkout_is_served_whole_so_that_links_to_the_docs_work(folder):
    command = start.jupyter_command(Course().root / folder / LESSONS[0], [])
    assert f"--ServerApp.root_dir={Course().root}" in command
    assert f"--LabApp.default_url=/lab/tree/{folder}/{LESSONS[0]}" in command


@pytest.mark.slow
def test_the_wheel_carries_the_lessons_and_the_data(tmp_path):
    root, site = Course().root, tmp_path / "site"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=root, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    package = [path for path in (root / "helpers").rglob("*") if path.suffix in (".py", ".npz", ".json")]
    assert [path for path in package if not (site / path.relative_to(root / "helpers")).exists()] == []

    (site / "softmax_lab/notebooks" / LESSONS[0]).write_text("from the wheel")
    command = [sys.executable, "-m", "softmax_lab", "start", "course", "--no-launch"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)}, check=True)
    assert sorted(os.listdir(tmp_path / "course")) == LESSONS
    assert (tmp_path / "course" / LESSONS[0]).read_text() == "from the wheel"


def test_a_reset_keeps_every_old_copy(tmp_path):
    main(["start", str(tmp_path), "--no-launch"])
    lesson = tmp_path / LESSONS[5]
    fresh = lesson.read_bytes()
    for name, work in (("5", "first try"), (lesson.name, "second try")):
        lesson.write_text(work)
        assert main(["reset", name, str(tmp_path)]) == 0
    assert lesson.read_bytes() == fresh
    assert [path.read_text() for path in sorted(tmp_path.glob("*.old*"))] == ["first try", "second try"]


def test_a_reset_in_a_clone_makes_the_lesson_again(tmp_path, monkeypatch):
    shutil.copytree(Course().notebooks / "source", tmp_path / "source")
    (tmp_path / LESSONS[1]).write_text("my work")
    monkeypatch.setattr(shipped, "CHECKOUT_LESSONS", tmp_path)
    for _ in range(2):
        assert main(["reset", "01", str(tmp_path)]) == 0
    assert "raise NotImplementedError" in (tmp_path / LESSONS[1]).read_text(encoding="utf-8")
    assert start.shipped_lessons() == [tmp_path / LESSONS[1]]


@pytest.mark.parametrize("name, words", [("99", "no lesson 99"), ("05", "softmax-lab start")])
def test_a_reset_of_what_is_not_there(tmp_path, capsys, name, words):
    assert main(["reset", name, str(tmp_path)]) == 2
    assert words in capsys.readouterr().err


def test_a_reset_from_the_root_of_a_clone(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["start", "notebooks", "--no-launch"])
    assert main(["reset", "05"]) == 0
    assert len(list(tmp_path.glob("notebooks/05*"))) == 2
    main(["start", "--no-launch"])
    assert main(["reset", "05"]) == 2
    assert "Say which" in capsys.readouterr().err
    (tmp_path / "course.py").touch()
    assert main(["reset", "05"]) == 0
    assert len(list(tmp_path.glob("softmax-course/05*"))) == 2
