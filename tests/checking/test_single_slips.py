"""One edit at a time to a kernel built on the widely taught update: each gets its name, and its line."""

import pytest

from softmax_lab import catalog, device
from softmax_lab.checking.examination import examine
from softmax_lab.checking.verdict import judge
from softmax_lab.execution.answer_file import AnswerFile
from softmax_lab.execution.candidate import in_this_process

KERNEL = """\
import tilelang
import tilelang.language as T
@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    c = 1.44269504
    N, M = T.const("N, M")
    dtype = T.float32
    A: T.Tensor((N, M), dtype)
    B = T.empty((N, M), dtype)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=256) as b:
        a = T.alloc_fragment((BLOCK_N, BLOCK_M), dtype)
        e = T.alloc_fragment((BLOCK_N, BLOCK_M), dtype)
        t = T.alloc_fragment((BLOCK_N,), dtype)
        s = T.alloc_fragment((BLOCK_N,), T.float32)
        lse = T.alloc_fragment((BLOCK_N,), dtype)
        m = T.alloc_fragment((BLOCK_N,), dtype)
        T.fill(lse, -T.infinity(dtype))
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if b * BLOCK_N + i < N and k * BLOCK_M + j < M:
                    a[i, j] = A[b * BLOCK_N + i, k * BLOCK_M + j]
                else:
                    a[i, j] = -T.infinity(dtype)
            T.reduce_max(a, t, dim=1, clear=True)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                e[i, j] = T.exp2(a[i, j] * c - t[i] * c)
            T.reduce_sum(e, s, dim=1, clear=True)
            for i in T.Parallel(BLOCK_N):
                lse[i] = t[i] * c + T.log2(T.exp2(lse[i] - t[i] * c) + s[i])
        for k in T.Serial(T.ceildiv(M, BLOCK_M)):  # second
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                if b * BLOCK_N + i < N and k * BLOCK_M + j < M:
                    B[b * BLOCK_N + i, k * BLOCK_M + j] = T.exp2(A[b * BLOCK_N + i, k * BLOCK_M + j] * c - lse[i])
    return B
"""
SECOND_READ = "T.exp2(A[b * BLOCK_N + i, k * BLOCK_M + j] * c - lse[i])"
SUM = "T.reduce_sum(e, s, dim=1, clear=True)"
RACING_SUM = "T.clear(s)\n            for i, j in T.Parallel(BLOCK_N, BLOCK_M): s[i] += e[i, j]"

# (the mistake, old text, new text, what the blamed line holds)
SLIPS = [
    ("no_max_shift", "T.reduce_max(a, t, dim=1, clear=True)", "T.clear(t)", "e[i, j] ="),
    ("wrong_axis", "t, dim=1", "t, dim=0", "dim=0"),
    ("zero_padding", "a[i, j] = -T.infinity(dtype)", "a[i, j] = 0", "= 0"),
    ("finite_sentinel", "a[i, j] = -T.infinity(dtype)", "a[i, j] = -100", "-100"),
    ("finite_sentinel", "T.fill(lse, -T.infinity(dtype))", "T.clear(lse)", "T.clear"),
    ("uninitialised_read", "t, dim=1, clear=True", "t, dim=1, clear=False", "clear=False"),
    ("missing_rescale", "T.exp2(lse[i] - t[i] * c)", "T.exp2(lse[i])", "T.exp2(lse[i])"),
    ("mixed_log_bases", "T.log2", "T.log", "T.log("),
    ("mixed_log_bases", "T.exp2(lse", "T.exp(lse", "T.exp(lse"),
    ("mixed_log_bases", "= t[i] * c +", "= t[i] +", None),
    ("stale_tile", SECOND_READ, "T.exp2(a[i, j] * c - lse[i])", "B["),
    ("per_tile_normalisation", "for k in T.Serial(T.ceildiv(M, BLOCK_M)):  # second", "", "B["),
    ("dropped_tail_columns", "T.ceildiv(M, BLOCK_M)):  # second", "M // BLOCK_M):", "//"),
    ("data_race", "T.Serial(T.ceildiv(M, BLOCK_M)):\n", "T.Parallel(T.ceildiv(M, BLOCK_M)):\n", "for k"),
    ("data_race", SUM, RACING_SUM, "+="),
    ("low_precision_sum", "(BLOCK_N,), T.float32", "(BLOCK_N,), T.float16", "T.float16"),
    ("does_not_compile", "    N, M =", "    BLOCK_N, BLOCK_M = 1, 96\n    N, M =", None),
    ("unused_value", SECOND_READ, "0", "lse[i] ="),
    ("unknown", "T.exp2(lse[i] - t[i] * c) + s[i]", "s[i]", None),
]


@pytest.mark.parametrize("mistake, old, new, blamed", SLIPS, ids=[slip[0] for slip in SLIPS])
def test_name_and_line(mistake, old, new, blamed, tmp_path):
    assert KERNEL.count(old) == 1
    answer = AnswerFile(str(tmp_path / "answer.py"), KERNEL.replace(old, new), "tl_softmax")
    report = judge(catalog.find("two_pass_kernel"), answer)
    assert report.mistake == mistake, report.text()
    assert blamed is None or blamed in report.finding.line.text


@pytest.mark.parametrize("exercise_id, feature", [("cluster_kernel", "clusters"), ("flash_kernel", "T.gemm")])
def test_a_card_that_lacks_a_feature_hands_over_to_the_simulator(exercise_id, feature, monkeypatch):
    monkeypatch.setattr(device, "gpu", lambda: device.Card("a T4", (7, 5), 40))
    exercise, path = catalog.find(exercise_id), catalog.solution_path(exercise_id)
    answer = AnswerFile(str(path), path.read_text(encoding="utf-8"), exercise.function)
    report = examine(exercise, in_this_process(answer.load), 0)
    assert report.passed and f"a T4 cannot run {feature}" in report.summary
