import pytest
import tilelang
import torch

from edited_answers import judge_edited
from softmax_lab.catalog import course_answer
from softmax_lab.lessons.thread_by_thread.figures.race import draw_race, ticks
from softmax_lab.lessons.thread_by_thread.figures.shared_memory import racing_reads, shared_steps
from softmax_lab.tilelang_bridge import plain_function

IN_BODY = "\n" + " " * 8
IN_LOOP, IN_BRANCH = IN_BODY + " " * 4, IN_BODY + " " * 8
LOWEST = ", init=-T.infinity(T.float32)"
TREE = (
    f"for distance in distances(THREADS):{IN_LOOP}if thread < distance:"
    f"{IN_BRANCH}slots[thread] = T.max(slots[thread], slots[thread + distance])"
)
BARRIER = "T.sync_threads()  # outside the `if`, so that the idle threads get here too"
BUTTERFLY = f"for distance in distances(32):{IN_LOOP}m = T.max(m, T.shfl_xor(m, distance))"
ADD = "slots[thread] += slots[thread + distance]"

# (exercise, mistake, part of the line shown, edits)
WRONG = [
    ("thread_max_kernel", "finite_sentinel", "T.alloc_var", [(LOWEST, "")]),
    ("thread_max_kernel", "zero_padding", "T.max", [("k * THREADS + thread < M", "True")]),
    ("thread_max_kernel", "dropped_tail_columns", "T.Serial", [("T.ceildiv(M, THREADS)", "M // THREADS")]),
    (
        "thread_max_kernel",
        "neighbouring_columns",
        "A[row",
        [
            ("if k * THREADS + thread", "if thread * T.ceildiv(M, THREADS) + k"),
            ("row, k * THREADS + thread", "row, thread * T.ceildiv(M, THREADS) + k"),
        ],
    ),
    (
        "tree_max_kernel",
        "threads_left_out",
        "T.max",
        [("in distances(THREADS)", "in distances(THREADS)[:-1]")],
    ),
    (
        "tree_max_kernel",
        "threads_left_out",
        "T.max",
        [("in distances(THREADS)", "in distances(THREADS)[::-1]")],
    ),
    ("tree_max_kernel", "data_race", "slots[0]", [(TREE, "slots[0] = T.max(slots[0], slots[thread])")]),
    ("tree_max_kernel", "idle_threads_work", "T.max", [("thread < distance", "thread + distance < THREADS")]),
    ("tree_max_kernel", "idle_threads_work", "T.max", [("thread < distance", "True")]),
    (
        "tree_max_kernel",
        "one_thread_works",
        "slots[i]",
        [
            (
                TREE,
                f"if thread == 0:{IN_LOOP}for i in T.Serial(THREADS):{IN_BRANCH}slots[0] = T.max(slots[0], slots[i])",
            )
        ],
    ),
    (
        "tree_max_kernel",
        "ready_made_reduction",
        "T.reduce_max",
        [
            (TREE, f"m = T.alloc_fragment((1,), T.float32){IN_BODY}T.reduce_max(slots, m, dim=0)"),
            ("= slots[0]", "= m[0]"),
        ],
    ),
    (
        "tree_max_kernel",
        "ready_made_reduction",
        "T.atomic_max",
        [(TREE, "T.atomic_max(slots[0], A[row, thread])")],
    ),
    ("barrier_kernel", "data_race", ADD, [(BARRIER, "pass")]),
    ("barrier_kernel", "data_race", ADD, [(BARRIER, "pass"), (ADD, f"{ADD}{IN_LOOP}T.sync_threads()")]),
    (
        "barrier_kernel",
        "data_race",
        "T.sync_threads",
        [(BARRIER, "pass"), (ADD, f"T.sync_threads(){IN_BRANCH}{ADD}")],
    ),
    (
        "barrier_kernel",
        "automatic_barriers",
        None,
        [(BARRIER, "pass"), ("(pass_configs=NO_AUTOMATIC_BARRIERS)", "")],
    ),
    ("warp_max_kernel", "result_not_shared", "shfl_down", [("shfl_xor", "shfl_down")]),
    ("warp_max_kernel", "threads_left_out", "shfl_xor", [("distances(32)", "distances(16)")]),
    (
        "warp_max_kernel",
        "own_value_lost",
        "shfl_xor",
        [("T.max(m, T.shfl_xor(m, distance))", "T.shfl_xor(m, distance)")],
    ),
    ("warp_max_kernel", "threads_left_out", "shfl_xor", [("shfl_xor(m,", "shfl_xor(A[row, lane],")]),
    (
        "warp_max_kernel",
        "shuffle_skipped",
        "shfl_xor",
        [("m = T.max(m, T", f"if lane < distance:{IN_BRANCH}m = T.max(m, T")],
    ),
    ("warp_max_kernel", "ready_made_reduction", "warp_reduce", [(BUTTERFLY, "m = T.warp_reduce_max(m)")]),
    (
        "warp_max_kernel",
        "no_shuffle",
        "T.Kernel",
        [(BUTTERFLY, f"for j in T.Serial(32):{IN_LOOP}m = T.max(m, A[row, j])")],
    ),
    (
        "warp_max_kernel",
        "needless_shared_memory",
        "T.alloc_shared",
        [
            (
                "B[row, lane] = m",
                IN_BODY.join(
                    ["kept = T.alloc_shared((32,), T.float32)", "kept[lane] = m", "B[row, lane] = kept[lane]"]
                ),
            )
        ],
    ),
    ("block_max_kernel", "data_race", "slots[other]", [("T.sync_threads()", "pass")]),
    ("block_max_kernel", "warps_not_combined", "shfl_xor", [("m = T.max(m, slots[other])", "pass")]),
    (
        "block_max_kernel",
        "result_not_shared",
        "slots[other]",
        [("m = T.max(m, slots", f"if thread == 0:{IN_BRANCH}m = T.max(m, slots")],
    ),
    (
        "tree_max_kernel",
        "own_value_lost",
        "slots[thread] =",
        [("T.max(slots[thread], slots[thread + distance])", "slots[thread + distance]")],
    ),
    ("warp_max_kernel", "partner_as_distance", "shfl_xor", [("(m, distance)", "(m, lane ^ distance)")]),
    (
        "block_max_kernel",
        "partner_as_distance",
        "shfl_xor",
        [
            (
                "m = T.max(m, T.shfl_xor(m, distance))",
                f"partner = lane ^ distance{IN_LOOP}m = T.max(m, T.shfl_xor(m, partner))",
            )
        ],
    ),
    ("block_max_kernel", "slot_not_written", "thread == 0", [("lane == 0", "thread == 0")]),
    (
        "by_hand_kernel",
        "shuffle_past_warp",
        "T.shfl_xor(s",
        [
            (f"distances(32):{IN_LOOP}{update}", f"distances(THREADS):{IN_LOOP}{update}")
            for update in ("m =", "s +=")
        ],
    ),
    ("by_hand_kernel", "counted_twice", "s += slots[other]", [("s = 0  #", "#")]),
    (
        "by_hand_kernel",
        "warps_not_combined",
        "T.shfl_xor(s",
        [("s = 0  #", "#"), ("s += slots[other]", "pass")],
    ),
    ("by_hand_kernel", "data_race", "slots[warp] = s", [("T.sync_threads()  # a slow", "# a slow")]),
    (
        "by_hand_kernel",
        "zero_padding",
        "s += T.exp",
        [(f"if k * THREADS + thread < M:{IN_BRANCH}s +=", "s +=")],
    ),
    ("by_hand_kernel", "finite_sentinel", "T.alloc_var", [(LOWEST, "")]),
    (
        "warp_max_kernel",
        "nothing_combined",
        None,
        [("m = T.max(m, T.shfl_xor(m, distance))", "T.shfl_xor(m, distance)")],
    ),
    ("by_hand_kernel", "constant_under_if", "s +=", [("T.alloc_var(T.float32, init=0)", "0.0")]),
    (
        "by_hand_kernel",
        "no_max_shift",
        "T.exp",
        [
            ("s += T.exp(A[row, k * THREADS + thread] - m)", "s += T.exp(A[row, k * THREADS + thread])"),
            ("thread] - m) / s", "thread]) / s"),
        ],
    ),
]


@pytest.mark.parametrize(("exercise_id", "mistake", "line", "edits"), WRONG)
def test_a_mistake_is_named_with_its_line(exercise_id, mistake, line, edits, tmp_path):
    report = judge_edited(tmp_path, exercise_id, *edits)
    assert (report.status, report.mistake) == ("wrong", mistake), report.text()
    assert line is None or line in report.finding.line.text, report.text()


@pytest.mark.parametrize(
    ("exercise_id", "edit", "status", "sentence"),
    [
        ("block_max_kernel", ("distances(32)", "distances(THREADS)"), "passed", "it would double a sum"),
        (
            "tree_max_kernel",
            ("in distances(THREADS)", "in T.Serial(distances(THREADS))"),
            "wrong",
            "not a list",
        ),
        (
            "tree_max_kernel",
            ("for distance in distances(THREADS):", f"distance = THREADS // 2{IN_BODY}while distance > 0:"),
            "wrong",
            "only once",
        ),
    ],
)
def test_a_habit_from_python_or_from_the_tree_is_explained(exercise_id, edit, status, sentence, tmp_path):
    report = judge_edited(tmp_path, exercise_id, edit)
    assert report.status == status, report.text()
    assert sentence in " ".join(report.text().split())


def test_printing_is_not_a_ready_made_reduction(tmp_path):
    edit = ("B[row, lane] = m", f"T.print(m){IN_BODY}B[row, lane] = m")
    assert judge_edited(tmp_path, "warp_max_kernel", edit).passed


EIGHT = [3, 1, 4, 1, 5, 2, 6, 9]


def final_sum(late, barriers):
    return [move.value for moves in ticks(EIGHT, late, barriers) for move in moves if move.thread == 0][-1]


def test_only_thread_0_may_be_late_without_barriers_and_any_thread_with_them():
    threads = range(8)
    assert [late for late in threads if final_sum(late, barriers=False) == sum(EIGHT)] == [0]
    assert all(final_sum(late, barriers=True) == sum(EIGHT) for late in threads)


def test_the_race_picture_names_the_early_read():
    assert "The sum is 22, and should be 31. Thread 3 read slot 7" in draw_race(EIGHT, 7, False).alt
    assert "by luck" in draw_race(EIGHT, 0, False).alt


def test_the_picture_of_shared_memory_follows_the_generated_barriers():
    tree, args = course_answer("tree_max_kernel"), (torch.ones(1, 16), 16)
    racy = tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})(plain_function(tree))
    guarded, unguarded = shared_steps(tree, args), shared_steps(racy, args)
    assert (sum(step.after_barrier for step in guarded), racing_reads(guarded)) == (4, set())
    assert {slot for _, slot in racing_reads(unguarded)} == set(range(1, 16))
