import ast
import re
import runpy

import pytest

from edited_answers import judge_edited
from softmax_lab import profile
from softmax_lab.catalog import find
from softmax_lab.checking.verdict import judge
from softmax_lab.classroom.lesson import Course, read_lesson
from softmax_lab.execution.answer_file import answer_from_file
from softmax_lab.lessons.making_it_fast import exercises
from softmax_lab.lessons.making_it_fast.figures.limits import draw_occupancy
from softmax_lab.lessons.making_it_fast.figures.memory import draw_banks, draw_sectors

LESSON = read_lesson(Course().sources(["15"])[0])
IMPORTS = "import tilelang\nimport tilelang.language as T\n\n"


def judge_source(tmp_path, exercise_id, source):
    path = tmp_path / "answer.py"
    path.write_text(IMPORTS + source, encoding="utf-8")
    return judge(find(exercise_id), answer_from_file(path, re.search(r"def (\w+)", source)[1]))


def assert_named(report, mistake, line):
    assert (report.status, report.mistake) == ("wrong", mistake), report.text()
    assert line in report.finding.line.text, report.text()
    assert "µs" not in report.text()


@pytest.mark.parametrize(
    ("exercise_id", "slow", "mistake", "line"),
    [
        ("coalesced_kernel", "tl_slow_double", "uncoalesced", "2 * A[row, column]"),
        ("transpose_kernel", "tl_slow_transpose", "bank_conflicts", "tile[lane, j]"),
        ("occupancy_kernel", "tl_slow_wide_softmax", "low_occupancy", "T.Kernel"),
        ("roofline_kernel", "tl_slow_short_softmax", "compute", "T.exp"),
    ],
)
def test_the_lessons_slow_kernel_is_right_but_does_not_pass(exercise_id, slow, mistake, line, tmp_path):
    (cell,) = (each for each in LESSON.cells if f"def {slow}(" in each.source)
    report = judge_source(tmp_path, exercise_id, cell.source)
    assert_named(report, mistake, line)
    assert report.summary == "right, but short of the goal"


def test_the_lesson_profiles_the_sizes_that_the_checks_judge():
    code = "\n".join(cell.source for cell in LESSON.cells)
    shapes = dict(re.findall(r'^(\w+) = torch.empty\((.+), device="meta"\)', code, re.MULTILINE))
    assert {name: ast.literal_eval(shape) for name, shape in shapes.items()} == {
        name: getattr(exercises, name).shape for name in ("SQUARE", "WIDE", "SHORT")
    }


PLACE, STORE = "i, j = 4 * k + warp, lane", "B[row, column] = 2 * A[row, column]"
NEXT_LINE = "\n" + " " * 12
STILL_SLOW = [
    ("coalesced_kernel", "uncoalesced", STORE, [(PLACE, "i, j = thread // 4, thread % 4 * 8 + (k + 1) % 8")]),
    (
        "coalesced_kernel",
        "differs_at_full_size",
        "i, j =",
        [(PLACE, "i, j = (4 * k + warp, lane) if N > 1000 else (lane, 4 * k + warp)")],
    ),
    (
        "coalesced_kernel",
        "differs_at_full_size",
        "T.Kernel",
        [("T.ceildiv(N, 32)", "T.min(T.ceildiv(N, 32), 8)")],
    ),
    (
        "coalesced_kernel",
        "uncountable",
        STORE,
        [(STORE, f"if A[row, column] < 1e30:{NEXT_LINE}    {STORE}")],
    ),
    (
        "coalesced_kernel",
        "uncoalesced",
        STORE,
        [(PLACE, "i, j = thread // 8 + k // 4 * 16, thread % 8 * 4 + k % 4")],
    ),
    ("transpose_kernel", "bank_conflicts", "tile[lane, j]", [("(32, 33)", "(32, 34)")]),
    (
        "transpose_kernel",
        "uncoalesced",
        "B[",
        [
            (
                "B[across * 32 + j, down * 32 + lane] = tile[lane, j]",
                "B[across * 32 + lane, down * 32 + j] = tile[j, lane]",
            )
        ],
    ),
    ("occupancy_kernel", "low_occupancy", "T.Kernel", [("width = 512", "width = 256")]),
    (
        "occupancy_kernel",
        "repeated_reads",
        "A[row",
        [("width = 512", "width = 32"), ("threads=width", "threads=512")],
    ),
    ("roofline_kernel", "tiny_blocks", "T.Kernel", [("rows = 8", "rows = 1")]),
    (
        "roofline_kernel",
        "register_spills",
        "T.Kernel",
        [("rows = 8", "rows = 128"), ("threads=128", "threads=32")],
    ),
]


@pytest.mark.parametrize(("exercise_id", "mistake", "line", "edits"), STILL_SLOW)
def test_a_half_mended_kernel_is_told_what_is_left(exercise_id, mistake, line, edits, tmp_path):
    assert_named(judge_edited(tmp_path, exercise_id, *edits), mistake, line)


ONE_BLOCK = """\
@tilelang.jit
def tl_fast_double(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(1, threads=128):
        for i in T.Serial(N):
            for j in T.Parallel(M):
                B[i, j] = 2 * A[i, j]
    return B
"""
ONE_WARP_WORKS = """\
@tilelang.jit
def tl_wide_softmax(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(N, threads=512) as row:
        lane, steps = T.get_thread_binding(), T.ceildiv(M, 32)
        kept = T.alloc_shared((steps, 32), T.float32)
        m, s = T.alloc_local((1,), T.float32), T.alloc_local((1,), T.float32)
        if lane < 32:
            m[0] = -T.infinity(T.float32)
            s[0] = 0
            for k in T.Serial(steps):
                kept[k, lane] = T.if_then_else(k * 32 + lane < M, A[row, k * 32 + lane], -T.infinity(T.float32))
                m[0] = T.max(m[0], kept[k, lane])
            for level in T.unroll(5):
                m[0] = T.max(m[0], T.shfl_xor(m[0], 1 << level))
            for k in T.Serial(steps):
                s[0] += T.exp(kept[k, lane] - m[0])
            for level in T.unroll(5):
                s[0] += T.shfl_xor(s[0], 1 << level)
            for k in T.Serial(steps):
                B[row, k * 32 + lane] = T.exp(kept[k, lane] - m[0]) / s[0]
    return B
"""


@pytest.mark.parametrize(
    ("exercise_id", "source", "mistake"),
    [("coalesced_kernel", ONE_BLOCK, "too_few_blocks"), ("occupancy_kernel", ONE_WARP_WORKS, "idle_warps")],
    ids=["one block", "one warp works"],
)
def test_a_good_count_with_an_idle_card_does_not_pass(exercise_id, source, mistake, tmp_path):
    assert_named(judge_source(tmp_path, exercise_id, source), mistake, "T.Kernel")


ROW_AFTER_ROW = """\
@tilelang.jit
def tl_short_softmax(A, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    rows = T.ceildiv(N, 256)
    with T.Kernel(256, threads=128) as block:
        tile = T.alloc_fragment((BLOCK_M,), T.float32)
        m, s = T.alloc_fragment((1,), T.float32), T.alloc_fragment((1,), T.float32)
        for i in T.Serial(rows):
            for j in T.Parallel(BLOCK_M):
                tile[j] = T.if_then_else(j < M, A[block * rows + i, j], -T.infinity(T.float32))
            T.reduce_max(tile, m, dim=0)
            for j in T.Parallel(BLOCK_M):
                tile[j] = T.exp(tile[j] - m[0])
            T.reduce_sum(tile, s, dim=0)
            for j in T.Parallel(BLOCK_M):
                B[block * rows + i, j] = tile[j] / s[0]
    return B
"""
DOUBLE_IN_TILES = """\
@tilelang.jit
def tl_fast_double(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    rows, columns = {rows}, {columns}
    with T.Kernel(T.ceildiv(M, columns), T.ceildiv(N, rows), threads={threads}) as (across, down):
        for i in T.Serial(rows):
            for j in T.Parallel(columns):
                B[down * rows + i, across * columns + j] = 2 * A[down * rows + i, across * columns + j]
    return B
"""
SMALL_SWIZZLED_TILES = """\
@tilelang.jit
def tl_transpose(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 8), T.ceildiv(N, 8), threads=64) as (across, down):
        tile = T.alloc_shared((8, 8), T.float32)
        i, j = T.get_thread_binding() // 8, T.get_thread_binding() % 8
        tile[i, (i + j) % 8] = A[down * 8 + i, across * 8 + j]
        T.sync_threads()
        B[across * 8 + i, down * 8 + j] = tile[j, (i + j) % 8]
    return B
"""


@pytest.mark.parametrize(
    ("exercise_id", "source", "mistake"),
    [
        ("roofline_kernel", ROW_AFTER_ROW, "too_few_blocks"),
        ("coalesced_kernel", DOUBLE_IN_TILES.format(rows=1, columns=32, threads=32), "tiny_blocks"),
        ("transpose_kernel", SMALL_SWIZZLED_TILES, "tiny_blocks"),
        ("coalesced_kernel", DOUBLE_IN_TILES.format(rows=256, columns=256, threads=32), "too_few_blocks"),
    ],
    ids=["512 rows in turn", "32 elements a block", "8 by 8 tiles", "256 warps"],
)
def test_a_grid_that_is_too_fine_or_too_coarse_does_not_pass(exercise_id, source, mistake, tmp_path):
    assert_named(judge_source(tmp_path, exercise_id, source), mistake, "T.Kernel")


SECTORS = "len({lane * stride * itemsize // 32 for lane in range(32)})"
PASSES = "max(banks.count(bank) for bank in banks)"
WRONG = [
    ("sectors_touched", "wrong_itemsize", " * itemsize", ""),
    ("sectors_touched", "gaps_counted", SECTORS, "32 * stride * itemsize // 32"),
    ("sectors_touched", "no_sector_at_all", SECTORS, "min(32, stride * itemsize)"),
    ("sectors_touched", "shared_sectors_counted", SECTORS, SECTORS.replace("{", "[").replace("}", "]")),
    ("bank_passes", "banks_counted", PASSES, "len(set(banks))"),
    ("bank_passes", "first_pass_left_out", PASSES, f"{PASSES} - 1"),
    ("bank_passes", "all_or_nothing", PASSES, "32 if row_length % 32 == 0 else 1"),
    ("occupancy_kernel", "zero_padding", "j], -T.infinity(T.float32))", "j], 0.0)"),
    ("roofline_kernel", "zero_padding", "-T.infinity(T.float32)", "0.0"),
    ("roofline_kernel", "no_max_shift", "tile[i, j] - m[i]", "tile[i, j]"),
]


@pytest.mark.parametrize(("exercise_id", "mistake", "old", "new"), WRONG)
def test_wrong_values_get_their_name(exercise_id, mistake, old, new, tmp_path):
    report = judge_edited(tmp_path, exercise_id, (old, new))
    assert report.mistake == mistake, report.text()


# tests/other_styles/15_a.py has a swizzle, T.copy, and a wide row in a fragment.
IN_PARALLEL = """\
@tilelang.jit
def tl_transpose(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (across, down):
        tile = T.alloc_shared((32, 33), T.float32)
        for i, j in T.Parallel(32, 32):
            tile[i, j] = A[down * 32 + i, across * 32 + j]
        for j, i in T.Parallel(32, 32):
            B[across * 32 + j, down * 32 + i] = tile[i, j]
    return B
"""
IN_BULK = """\
@tilelang.jit
def tl_fast_double(A):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(M, 64), T.ceildiv(N, 32), threads=128) as (across, down):
        tile = T.alloc_shared((32, 64), T.float32)
        T.copy(A[down * 32, across * 64], tile)
        for i, j in T.Parallel(32, 64):
            tile[i, j] *= 2
        T.copy(tile, B[down * 32, across * 64])
    return B
"""


@pytest.mark.parametrize(
    ("exercise_id", "source"),
    [
        ("transpose_kernel", IN_PARALLEL),
        ("coalesced_kernel", IN_BULK),
        ("coalesced_kernel", DOUBLE_IN_TILES.format(rows=1, columns=256, threads=256)),
        ("coalesced_kernel", DOUBLE_IN_TILES.format(rows=64, columns=512, threads=128)),
    ],
    ids=["T.Parallel", "bulk copies", "the smallest block", "the smallest grid"],
)
def test_another_way_to_the_goal_passes(exercise_id, source, tmp_path):
    report = judge_source(tmp_path, exercise_id, source)
    assert report.passed, report.text()


def test_only_a_profile_with_bulk_copies_has_a_row_for_them(tmp_path):
    def profiled(source):
        path = tmp_path / f"kernel_{len(source)}.py"
        path.write_text(IMPORTS + source, encoding="utf-8")
        return profile(runpy.run_path(str(path))["tl_fast_double"], exercises.SQUARE)

    by_warps, in_bulk = profiled(ONE_BLOCK), profiled(IN_BULK)
    assert "bulk copies" not in by_warps._repr_html_() and "bulk copies" in in_bulk._repr_html_()
    assert "global stores" in by_warps._repr_html_()
    assert re.search(r"bulk copies +none +[\d.]+ MB", by_warps.beside(in_bulk).text)


def test_a_kernel_may_choose_its_sizes_from_the_shape(tmp_path):
    report = judge_edited(tmp_path, "occupancy_kernel", ("width = 512", "width = 1024 if M > 8192 else 128"))
    assert report.passed, report.text()


def test_the_pictures_count_as_the_card_does():
    assert "row: 4 sectors, 100%" in draw_sectors().alt and "column: 32 sectors, 12%" in draw_sectors().alt
    assert [draw_banks(length).alt.split("takes ")[1] for length in (32, 33, 40)] == [
        "32 passes.",
        "1 pass.",
        "8 passes.",
    ]
    assert "3 blocks fit, so the occupancy is 75%" in draw_occupancy(512, 60).alt
    assert "32 blocks fit, so the occupancy is 50%" in draw_occupancy(32, 0).alt
