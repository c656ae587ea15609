"""`grade --roster`: reading gradebooks' exports, matching files to their rows, and the sheet for importing."""

import csv
import io

import pytest

from grading_runs import RIGHT, WRONG, grade, write
from softmax_lab.classroom.grading.marks import GradingError, Mark, StudentResult
from softmax_lab.classroom.grading.reports.sheet import roster_sheet_bytes, scale_remarks
from softmax_lab.classroom.grading.students.matching import match_roster
from softmax_lab.classroom.grading.students.roster import read_roster
from softmax_lab.classroom.grading.students.submissions import find_submissions

WHEN = "attempt_2026-01-02-03-04-05"
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz 1 (881),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,10.00,(read only)
"Li, Wei",101,00417,wli,A,9.00,90
"Li, Wei",102,00533,wli2,B,,
"""
MOODLE = """\
"First name","Last name","ID number",Institution,Department,"Email address","Quiz: One (Real)"
Wei,Li,8,,,wli@example.edu,9.00
Zoë,Roy,007,,,zroy@example.edu,-
"""
WORKSHEET = """\
Identifier,"Full name",Status,Grade,"Maximum Grade","Last modified (grade)"
"Participant 7","Wei Li",Submitted,,100.00,-
"Participant 8","Wei Li",Submitted,,100.00,-
"""
BLACKBOARD = """\
"Last Name","First Name","Username","Student ID","Quiz 1 [Total Pts: 10 Score] |4711"
"Li","Wei","li_wei","007","9"
"Li","Na","li_na","008",""
"Wei","Bo","wei","009",""
"""
GRADESCOPE = """\
First Name,Last Name,SID,Email,Total Score,Status,Submission ID
Wei,Li,007,wli@example.edu,1.0,Graded,555
Zoë,Roy,008,zroy@example.edu,1.0,Graded,555
Bo,Chen,009,bo@example.edu,,Missing,
"""
PLAIN = "Name,ID\nMei Lin,20417\nTom Roy,00533\n张三,2021001\n张三,2021002\nAl Bo,5\n"


def roster_of(tmp_path, text):
    (tmp_path / "roster.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_roster(tmp_path / "roster.csv")


def matching_of(tmp_path, text, names):
    roster = roster_of(tmp_path, text)
    folder = write(tmp_path / "class", dict.fromkeys(names, "x"))
    return match_roster(find_submissions(folder, [], roster=roster)[0], roster)


@pytest.mark.parametrize(
    "text, owners",
    [
        (CANVAS, {"liwei_102_901_a.py": "Li, Wei (102)", "liwei_102_902_b.py": "Li, Wei (102)"}),
        (CANVAS, {"liwei_LATE_103_903_a.py": None, "00417.py": "Li, Wei (101)", "Wei Li.py": None}),
        (CANVAS, {"cs_101_20417_mei.py": None, "cs_101_20533_tom.py": None}),
        (MOODLE, {"Zoë Roy_8_assignsubmission_file/a.py": "Zoë Roy", "wli.py": "Wei Li"}),
        (MOODLE, {"Wei Li_1_assignsubmission_file/a.py": None, "Wei Li_2_assignsubmission_file/a.py": None}),
        (WORKSHEET, {"Wei Li_8_assignsubmission_file/a.py": "Wei Li (Participant 8)"}),
        (BLACKBOARD, {f"HW_5_li_wei_{WHEN}_a.py": "Wei Li", f"HW_5_li_na_{WHEN}_a.py": "Na Li"}),
        (BLACKBOARD, {f"HW_5_li_wei_{WHEN}_a.py": None}),
        (BLACKBOARD, {f"HW_5_li_na_{WHEN}_a.py": "Na Li", f"HW_5_xu_wei_{WHEN}_a.py": None}),
        (PLAIN, {"CS_149_20417_mei.py": "Mei Lin", "CS_149_00533_tom.py": "Tom Roy"}),
        (PLAIN, {"2021002张三.py": "张三 (2021002)", "张三.py": None, "mei_lin.py": "Mei Lin"}),
        (PLAIN, {"533.py": None, "204170.py": None, "hw_5_zed.py": None, "mei.py": None, "Lin Mei.py": None}),
        (PLAIN, {"20417_tom.py": None, "20417_00533.py": None, "Mei Lin_999.py": None, "5_al.py": "Al Bo"}),
        (PLAIN, {"20417_a.py": "Mei Lin", "20417_b.py": "Mei Lin", "Mei Lin.py": None}),
    ],
)
def test_files_reach_their_students_row_or_nobodys(tmp_path, text, owners):
    matching = matching_of(tmp_path, text, owners)
    found = {file.name: each.student for each in matching.matched for file in each.files}
    found |= {file.name: None for each in matching.unmatched for file in each.files}
    assert found == owners
    assert all(name.split("/")[0] in " ".join(matching.remarks) for name in owners if not owners[name])
    names = [each.student for each in matching.matched + matching.unmatched]
    assert len(set(names)) == len(names)


def test_a_gradescope_team_shares_its_submission(tmp_path):
    matching = matching_of(tmp_path, GRADESCOPE, ["assignment_1_export/submission_555/a.py"])
    assert [each.student for each in matching.matched] == ["Wei Li", "Zoë Roy"]


@pytest.mark.parametrize(
    "text, lines",
    [
        (
            CANVAS,
            [
                "Student,ID,SIS User ID,SIS Login ID,Section,e,total",
                "    Points Possible,,,,,1,1",
                '"Li, Wei","101","00417","wli","A",1,1',
                '"Li, Wei","102","00533","wli2","B",0,0',
            ],
        ),
        (
            MOODLE,
            [
                "First name,Last name,ID number,Institution,Department,Email address,e,total",
                '"Wei","Li","8","","","wli@example.edu",1,1',
                '"Zoë","Roy","007","","","zroy@example.edu",0,0',
            ],
        ),
        (
            WORKSHEET,
            [
                "Identifier,Full name,Status,Grade,Maximum Grade,Last modified (grade),e,total",
                '"Participant 7","Wei Li","Submitted",1,"100.00","-",1,1',
                '"Participant 8","Wei Li","Submitted",0,"100.00","-",0,0',
            ],
        ),
        (
            BLACKBOARD,
            [
                '"Last Name","First Name","Username","Student ID","e","total"',
                '"Li","Wei","li_wei","007","1","1"',
                '"Li","Na","li_na","008","0","0"',
                '"Wei","Bo","wei","009","0","0"',
            ],
        ),
        (
            "Name,SID,Email,Role\nBo,01,b@example.edu,Student\nProf,,p@example.edu,Instructor\n",
            ["Name,SID,Email,Role,e,total", '"Bo","01","b@example.edu","Student",1,1'],
        ),
        ('学号;姓名\n="007";=1+1\n', ["学号,姓名,e,total", '"007","\'=1+1",1,1']),
    ],
)
def test_the_sheet_has_the_gradebooks_rows_and_no_other_assignment(tmp_path, text, lines):
    roster = roster_of(tmp_path, text)
    first = StudentResult(roster.students[0].label, {"e": Mark("passed", "")})
    results, _ = match_roster([], roster).results([first], ["e"])
    assert all(result.marks["e"].outcome == "missing" for result in results[1:])
    assert roster_sheet_bytes(roster, results, ["e"]).decode("utf-8-sig").split("\r\n") == [*lines, ""]


def test_a_worksheet_on_another_scale_is_pointed_out(tmp_path):
    assert "out of 1" in scale_remarks(roster_of(tmp_path, WORKSHEET), ["e"])[0]
    assert not scale_remarks(roster_of(tmp_path, WORKSHEET.replace("100.00", "1.00")), ["e"])


@pytest.mark.parametrize("text", [CANVAS, BLACKBOARD, PLAIN, "Student,ID\nBo,007\n"])
@pytest.mark.parametrize("separator, newline", [(",", "\r\n"), (";", "\r"), ("\t", "\n")])
def test_a_roster_saved_by_a_spreadsheet_reads_the_same(tmp_path, text, separator, newline):
    header, *rows = csv.reader(io.StringIO(text))
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, lineterminator=newline).writerows(
        [["Name", "CS 149; spring, 2026"], [], ["", *header, ""], ["", ""], *(["", *row] for row in rows), []]
    )
    clean, other = roster_of(tmp_path, text), roster_of(tmp_path, "\ufeff" + saved.getvalue())
    assert (other.platform, other.header) == (clean.platform, clean.header)
    assert [each.cells for each in other.students] == [each.cells for each in clean.students]


@pytest.mark.parametrize(
    "text, cause",
    [
        ("", "no header"),
        ("Mei Lin,20417\n", "no header"),
        ("Name,ID\n", "no students"),
        (PLAIN.encode("gbk"), "CSV UTF-8"),
        (PLAIN.encode("utf-16"), "CSV UTF-8"),
        ("Name,ID\n".encode("utf-16-le"), "CSV UTF-8"),
        ("Name,ID\nLin, Mei,20417\n", "line 2 has more cells"),
        ('Name,ID\n"Mei,1\nTom,2\n', "line 2 runs on"),
        ("Name,ID\nMei,1\nTom,1\n", "lines 2 and 3 have the same ID"),
        ("Name,ID\nMei,2.02101E+11\n", "turned the ID into 2.02101E"),
        ("Name,ID\nMei,20417.0\n", "turned the ID into 20417.0"),
        ("Name,ID,Name,ID\nMei,1,Tom,2\n", "two columns"),
    ],
)
def test_a_roster_that_cannot_be_trusted_names_the_cause(tmp_path, text, cause):
    with pytest.raises(GradingError, match=cause):
        roster_of(tmp_path, text)


def test_points_possible_is_no_student_however_it_is_spaced(tmp_path):
    assert len(roster_of(tmp_path, CANVAS.replace(" Points ", "\xa0Points\xa0")).students) == 2


def test_a_footer_is_pointed_out(tmp_path):
    assert "Line 7 of the roster, Total, has no ID" in roster_of(tmp_path, PLAIN + "Total,\n").remarks[0]


def test_the_sheet_never_replaces_the_roster(tmp_path, capsys):
    write(tmp_path, {"grades.csv": PLAIN, "class/ada.py": RIGHT})
    assert grade(tmp_path / "class", "--roster", str(tmp_path / "grades.csv"), "--force") == 2
    assert "would replace the roster" in capsys.readouterr().err


def test_a_class_is_graded_into_its_roster_and_no_mark_is_lost(tmp_path, capsys):
    write(tmp_path, {"roster.csv": "Name,ID\nMei Lin,020417\nTom Roy,020533\nAl Bo,020600\n"})
    folder = write(tmp_path / "class", {"CS_149_020417_mei.py": RIGHT, "tom roy.py": WRONG, "zed.py": RIGHT})
    assert grade(folder, "--roster", str(tmp_path / "roster.csv"), "--jobs=1") == 0
    assert (tmp_path / "grades.csv").read_text(encoding="utf-8-sig").splitlines() == [
        "Name,ID,naive_softmax,total",
        '"Mei Lin","020417",1,1',
        '"Tom Roy","020533",0,0',
        '"Al Bo","020600",0,0',
    ]
    report = tmp_path / "grades-report"
    assert (report / "unmatched.csv").read_text(encoding="utf-8-sig").splitlines()[1:] == ['"zed",1,1']
    assert {path.name for path in (report / "students").iterdir()} == {"Mei Lin", "Tom Roy", "Al Bo", "zed"}
    assert "zed (zed.py) matches nobody" in capsys.readouterr().out
