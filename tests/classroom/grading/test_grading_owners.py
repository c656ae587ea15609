"""Whose files are whose: platforms' names, names' encodings, and clones. Nothing here starts a process."""

import io
import json
import os
import struct
import sys
import zipfile
import zlib

import pytest

from generated_class import NOTEBOOKS, lesson
from softmax_lab.classroom.grading.students import listing
from softmax_lab.classroom.grading.students.submissions import Unreadable, find_submissions

LESSONS = [path.stem for path in NOTEBOOKS.glob("*.ipynb")]
FIVE = "05_two_pass_kernel.ipynb"
WHEN = "attempt_2026-01-02-03-04-05"
WINDOWS, UNIX = 0, 3


class RawName(zipfile.ZipInfo):
    """zipfile itself writes only ASCII and flagged UTF-8."""

    def _encodeFilenameFlags(self):
        return self.filename.encode("cp437"), self.flag_bits


def zipped(files, encoding=None, system=WINDOWS, extra=b""):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in (files if isinstance(files, dict) else dict.fromkeys(files, "x")).items():
            member = RawName(name.encode(encoding).decode("cp437")) if encoding else zipfile.ZipInfo(name)
            member.create_system, member.extra = system, extra
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def found(tmp_path, content, name="class.zip", **options):
    (tmp_path / name).write_bytes(content)
    submissions, remarks = find_submissions(tmp_path / name, LESSONS, **options)
    return {each.student: [file.name for file in each.files] for each in submissions}, " ".join(remarks)


def counts(students):
    return {student: len(files) for student, files in students.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["CS_149_20417_mei.ipynb", "CS_149_20533_tom.ipynb"],
        ["cs_149_20417_mei.ipynb", "cs_149_20533_tom.py"],
        ["compsci_149_20417_mei.ipynb", "compsci_149_20533_tom.ipynb", "ada.ipynb"],
        ["physics_101_20417_mei.ipynb", "physics_101_20533_tom.py", "stats_200_20611_ann.ipynb"],
        ["cs_149_20417_mei.py", "cs_149_20533_tom.py", "ee_282_20611_ann.py", "math_221_20700_bo.py"],
        ["stats_200_204_mei.py", "stats_200_205_tom.py", "physics_101_206_al.py", "compsci_149_207_bo.py"],
        [f"stats_200_20417_{FIVE}", f"stats_200_20533_{FIVE}"],
        [f"stats_200_20417_{FIVE}", "stats_200_20533_05_two_pass_kernel (1).ipynb"],
        ["cs_149_20417_hw5.ipynb", "cs_149_20533_hw5.py", "ee_282_20611_hw5.ipynb"],
        ["spring_2026_20417_mei.ipynb", "spring_2026_20533_tom.ipynb"],
        ["并行计算_149_20417_梅.ipynb", "并行计算_149_20533_汤.ipynb"],
    ],
)
def test_names_that_only_look_like_canvas_keep_a_row_each(tmp_path, names):
    students, remarks = found(tmp_path, zipped(names))
    assert students == {name.rpartition(".")[0]: [name] for name in names}
    assert "Each has a row" in remarks


@pytest.mark.parametrize(
    "names, students",
    [
        ([f"liwei_101_9001_{FIVE}", "liwei_101_9002_util.py"], {"liwei_101": 2}),
        (["ada_11_9001_hw.ipynb", "ada_11_9002_util.py", "bo_12_9003_hw.ipynb"], {"ada_11": 2, "bo_12": 1}),
        (
            ["liwei_51_901_a.ipynb", "liwei_51_902_b.ipynb", "liwei_52_903_c.py", "o_neilpat_53_904_d.py"],
            {"liwei_51": 2, "liwei_52": 1, "o_neilpat_53": 1},
        ),
        (
            [
                f"李雷_LATE_7001_9001_{FIVE}",
                "李雷_LATE_7001_9002_a.py",
                "cs_149_204_mei.py",
                "cs_149_205_tom.py",
            ],
            {"李雷_7001": 2, "cs_149_204_mei": 1, "cs_149_205_tom": 1},
        ),
        (["mei_2026_1201_final.ipynb", "tom.ipynb"], {"mei_2026_1201_final": 1, "tom": 1}),
        (
            [
                f"Li Wei_{n}_assignsubmission_file_{name}"
                for n, name in ((7, "a.py"), (7, "b.py"), (8, "a.py"))
            ],
            {"Li Wei_7": 2, "Li Wei_8": 1},
        ),
        (["Ada L_7_assignsubmission_file/a.py", "Ada L_7_assignsubmission_file/b.py"], {"Ada L_7": 2}),
        (
            [f"HW 5_li_wei_{WHEN}_a.py", f"HW 5_li_wei_{WHEN}_b.py", f"HW 5_zhang_wei_{WHEN}_a.py"],
            {"li_wei": 2, "zhang_wei": 1},
        ),
        ([f"HW_5_li_wei_{WHEN}_a.py", f"HW_5_wei_{WHEN}_a.py"], {"li_wei": 1, "wei": 1}),
    ],
)
def test_a_platforms_export_is_grouped_by_student(tmp_path, names, students):
    assert counts(found(tmp_path, zipped(names))[0]) == students


@pytest.mark.parametrize("title", ["HW", "HW_5"])
def test_blackboards_receipts_say_where_the_title_ends(tmp_path, title):
    files = {f"{title}_{user}_{WHEN}_a.py": "x" for user in ("li_wei", "li_na")}
    students, remarks = found(tmp_path, zipped(files))
    assert len(students) == 2 and "may not be the exact user names" in remarks
    files[f"{title}_li_na_{WHEN}.txt"] = f"Name: Na (Nina) Li (li_na)\r\nAssignment: {title}\r\n"
    students, remarks = found(tmp_path, zipped(files), "whole.zip")
    assert counts(students) == {"li_na": 1, "li_wei": 1} and not remarks


# In GBK, 郑伟, 叶 and 毛 are valid UTF-8, and 玕 ends in a backslash.
@pytest.mark.parametrize(
    "name", ["李", "李雷", "hw5_李", "A李b", "2021001张三", "王喆", "郑伟", "叶", "毛", "王玕"]
)
def test_gbk_names_from_windows_are_read_in_nested_zips_too(tmp_path, name):
    inner = zipped({f"{name}.py": "x"}, "gbk")
    students, remarks = found(tmp_path, zipped({f"{name}.zip": inner, "bo.py": "x"}, "gbk"))
    assert students == {"bo": ["bo.py"], name: [f"{name}.zip/{name}.py"]} and "read as gbk" in remarks


@pytest.mark.parametrize(
    "name, encoding, system",
    [("李雷", "utf-8", UNIX), ("Zoë", "utf-8", UNIX), ("李", "gbk", UNIX), ("Müller", "cp850", WINDOWS)],
)
def test_other_senders_names_are_read(tmp_path, name, encoding, system):
    assert list(found(tmp_path, zipped([f"{name}.ipynb"], encoding, system))[0]) == [name]


def test_the_instructor_settles_an_encoding_that_the_zip_leaves_open(tmp_path):
    content = zipped(["毛.py"], "gbk", UNIX)
    assert "--zip-encoding" in found(tmp_path, content)[1]
    assert found(tmp_path, content, encoding="gbk") == ({"毛": ["毛.py"]}, "")
    assert len(found(tmp_path, zipped(["李.py", "王.py"], "gbk"), "b.zip", encoding="ascii")[0]) == 2


@pytest.mark.parametrize(
    "stored, checked, student",
    [("李雷.py", "李雷.py", "이수"), ("??.py", "??.py", "이수"), ("李雷.py", "a", "李雷")],
)
def test_the_unicode_path_field_counts_unless_it_is_stale(tmp_path, stored, checked, student):
    body = struct.pack("<BL", 1, zlib.crc32(checked.encode("gbk"))) + "이수.py".encode()
    extra = struct.pack("<HH", 0x7075, len(body)) + body
    assert list(found(tmp_path, zipped([stored], "gbk", extra=extra))[0]) == [student]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_gbk_names_that_unzip_left_in_a_folder_stay_apart(tmp_path):
    for name in ("李雷", "韩梅"):
        (tmp_path / os.fsdecode(f"{name}.py".encode("gbk"))).write_text("x")
    assert [each.student for each in find_submissions(tmp_path, LESSONS)[0]] == ["李雷", "韩梅"]


SOLVED = (NOTEBOOKS / "solutions" / FIVE).read_text(encoding="utf-8")
SOURCE = (NOTEBOOKS / "source" / "05_two_pass_kernel.py").read_text(encoding="utf-8")
OWN = ["mine/tests/a.py", f"notebooks/{FIVE}", f"solutions/{FIVE}"]
CLONE = dict.fromkeys(OWN, "x") | {
    f"notebooks/solutions/{FIVE}": SOLVED,
    "notebooks/source/05_two_pass_kernel.py": SOURCE,
    "notebooks/05_two_pass_kernel.old1.ipynb": "x",
    "helpers/softmax_lab/exercises/solutions/two_pass_kernel.py": "x",
    "softmax-lectures/05_two_pass_kernel.slides.ipynb": "x",
    "talks/05_two_pass_kernel.slides.ipynb": "x",
    "tests/corpus/kernels.py": "x",
    "benchmarks/grade_class.py": "x",
    "course.py": "x",
    ".venv/lib/a.py": "x",
}


def inside(folder, files):
    return {folder + name: content for name, content in files.items()}


@pytest.mark.parametrize("folder", ["", "softmax-tile-by-tile/"])
@pytest.mark.parametrize("one_student", [False, True])
def test_a_clone_alone_is_one_students_own_work(tmp_path, folder, one_student):
    students, _ = found(tmp_path, zipped(inside(folder, CLONE)), "ada.zip", one_student=one_student)
    assert students == {"ada": [folder + name for name in OWN]}


@pytest.mark.parametrize("others", [{}, {"bo.py": "x"}])
def test_a_clone_in_an_export_gives_only_its_students_own_work(tmp_path, others):
    students, _ = found(tmp_path, zipped({"ada.zip": zipped(inside("softmax-main/", CLONE))} | others))
    assert students.pop("ada") == [f"ada.zip/softmax-main/{name}" for name in OWN]
    assert len(students) == len(others)


def test_the_courses_folders_are_known_by_content_and_a_students_own_count(tmp_path):
    worked = json.dumps(lesson())
    ada = {FIVE: worked, f"solutions/{FIVE}": SOLVED, "source/05_two_pass_kernel.py": SOURCE}
    bo = {FIVE: "x", "a.old1.ipynb": "x", f"solutions/{FIVE}": worked, "source/05_two_pass_kernel.py": "x"}
    bo["tests/a.py"] = "x"
    students, remarks = found(
        tmp_path, zipped(inside("ada/", ada) | inside("bo/", bo) | {f"solutions/{FIVE}": SOLVED})
    )
    assert students == {"ada": [f"ada/{FIVE}"], "bo": list(inside("bo/", bo))}
    assert "the course's own or a backup: solutions" in remarks


def test_a_student_with_only_the_courses_files_keeps_a_row_and_is_told_why(tmp_path):
    (tmp_path / "c.zip").write_bytes(
        zipped({f"ada/solutions/{FIVE}": SOLVED, "bo/a.py": "x", "bo/b.py": "x"})
    )
    ada, bo = find_submissions(tmp_path / "c.zip", LESSONS)[0]
    assert (ada.student, bo.student) == ("ada", "bo")
    with pytest.raises(Unreadable, match="course's own files"):
        ada.files[0].read()


def test_a_zip_in_a_zip_has_a_limit_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "LARGEST_FILE", 100)
    big = zipped({"a.py": "mine", ".venv/torch.so": os.urandom(5000)})
    (tmp_path / "c.zip").write_bytes(zipped({f"{number}.zip": big for number in range(20)}))
    assert [each.files[0].read() for each in find_submissions(tmp_path / "c.zip", LESSONS)[0]] == [
        b"mine"
    ] * 20
    monkeypatch.setattr(listing, "LARGEST_INNER_ARCHIVE", 1000)
    assert "Unpack the outer zip" in find_submissions(tmp_path / "c.zip", LESSONS)[1][0]
