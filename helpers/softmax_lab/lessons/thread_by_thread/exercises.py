"""Lesson 16: reductions written thread by thread.

A GPU compiles once for each shape and number of threads, so there are few. The largest case has the most threads,
because that is where a check looks for missing barriers.
"""

import torch

from ...checking.contract import Case, Exercise, Tolerance, meta
from ...checking.softmax_cases import level_1_tolerance, reference_softmax, row_levels
from ...simulator.warps import WARP
from . import diagnosis, rules
from .rules import held_to
from .shuffles import OF_SHUFFLES, idle_rounds


def _case(what: str, scores: torch.Tensor, threads: int, tolerance: Tolerance | None = None) -> Case:
    return Case(f"{what} with THREADS={threads}", (scores, threads), tolerance)


def _own_columns(generator: torch.Generator) -> list[Case]:
    pictured = torch.tensor([[3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3]])
    noise = torch.randn(3, 301, generator=generator)
    return [
        _case("[[1, 2, 3, 4]]", torch.tensor([[1.0, 2, 3, 4]]), 2),
        _case("[[-1, -2, -3, -4]]", -torch.tensor([[1.0, 2, 3, 4]]), 2),
        _case("the row in the picture", pictured, 4),
        _case("a row of 10 negative scores", -pictured, 4),
        _case("a row of 10 scores below -1e30", pictured * -2e30, 4),
        _case("7 random rows of 5", torch.randn(7, 5, generator=generator), 32),
        _case("3 random rows of 301", noise, 64),
        _case("3 rising rows of 301", noise + 5 * torch.arange(301), 64),
    ]


def _peaks(threads: int, generator: torch.Generator) -> torch.Tensor:
    """Negative scores, whose maximum moves from the first column to the last. It visits every warp."""
    rows = min(threads + 3, 67)
    scores = torch.rand(rows, threads, generator=generator) - 150
    scores[torch.arange(rows), torch.linspace(0, threads - 1, rows).round().long()] += 5
    return scores


def _one_each(generator: torch.Generator, *sizes: int) -> list[Case]:
    cases = []
    for threads in sizes:
        rising = torch.arange(1.0, threads + 1)[None]
        if threads == sizes[0]:
            cases.append(_case(f"the scores 1 to {threads}", rising, threads))
        cases.append(
            _case("rows with their maximum in different columns", _peaks(threads, generator), threads)
        )
    return cases


def _one_warp(generator: torch.Generator) -> list[Case]:
    return [Case(case.name.partition(" with ")[0], case.args[:1]) for case in _one_each(generator, WARP)]


def _whole_numbers(generator: torch.Generator) -> list[Case]:
    """Their sums are exact in any order."""
    return [
        _case("[[1, 2, 3, 4]]", torch.tensor([[1.0, 2, 3, 4]]), 4),
        *(
            _case(f"{n} random rows", torch.randint(-99, 100, (n, m), generator=generator).float(), m)
            for n, m in ((19, 16), (5, 128), (3, 1024))
        ),
    ]


def _scores(generator: torch.Generator) -> list[Case]:
    inputs = [("[[-1, -2, -3]]", torch.tensor([[-1.0, -2.0, -3.0]]), 32)]
    for n, m, threads in ((67, 40, 64), (9, 601, 128), (3, 2501, 1024)):
        noise = torch.randn(n, m, generator=generator)
        spiked = noise.clone()
        spiked[torch.arange(n), torch.linspace(0, m - 1, n).long()] = 100
        inputs += [
            (f"a random {n}×{m} matrix", noise, threads),
            (f"{n} rows of {m} that sit at 150, 0 and -150", noise + row_levels(n) + 150, threads),
            (f"{n} rows of {m} that each have one score of 100", spiked, threads),
        ]
    return [_case(name, x, threads, level_1_tolerance(x)) for name, x, threads in inputs]


def _maximum_for_all(a: torch.Tensor, *_threads: int) -> torch.Tensor:
    return a.amax(1, keepdim=True).expand_as(a)


NUMBER = "16"
EXERCISES = [
    Exercise(
        id="thread_max_kernel",
        title="Each thread's own maximum",
        function="tl_thread_max",
        parameters=("A", "THREADS"),
        kind="kernel",
        cases=_own_columns,
        reference=lambda a, threads: diagnosis.in_steps(a, threads).amax(1),
        detectors=diagnosis.OF_OWN_COLUMNS,
        full_size=(meta(8192, 4096), 128),
        judge_method=held_to(),
        hints=(
            "Start from `tl_count`. What does a maximum start from? How many steps cover M columns? What should a "
            "thread do when its column is past the end?",
            "`m` starts at `-T.infinity(T.float32)`. There are `T.ceildiv(M, THREADS)` steps, and in step k a thread "
            "takes column `k * THREADS + thread`. Reading past the end gives 0, so skip those columns with an `if`.",
            "Make `m` with `T.alloc_var(T.float32, init=...)`. In the `T.Serial` loop, under `if column < M:`, set "
            "`m = T.max(m, A[row, column])`. After the loop, store `m` in `B[row, thread]`.",
        ),
    ),
    Exercise(
        id="tree_max_kernel",
        title="The maximum, in a tree",
        function="tl_tree_max",
        parameters=("A", "THREADS"),
        kind="kernel",
        cases=lambda generator: _one_each(generator, 4, 16, 1024),
        reference=lambda a, threads: a.amax(1),
        detectors=(diagnosis.lost_values(16),),
        full_size=(meta(65536, 256), 256),
        judge_method=held_to(rules.partners_exist, rules.shared_work, rules.partners_rest),
        hints=(
            "Write what *one* thread does in one round. In the picture, at distance 4: which threads work, and which "
            "two slots does thread 1 read?",
            "Loop over `distances(THREADS)`. Only the threads whose number is below the distance work. Each compares "
            "its own slot with the one that lies `distance` further on.",
            "Under `for distance in distances(THREADS):` and `if thread < distance:`, store in `slots[thread]` the "
            "`T.max` of that slot and `slots[thread + distance]`.",
        ),
    ),
    Exercise(
        id="barrier_kernel",
        title="Mend the race",
        function="tl_tree_sum",
        parameters=("A", "THREADS"),
        kind="kernel",
        cases=_whole_numbers,
        reference=lambda a, threads: a.sum(1),
        detectors=(diagnosis.lost_values(16),),
        full_size=(meta(65536, 256), 256),
        judge_method=held_to(rules.own_barriers, rules.partners_exist, rules.shared_work),
        hints=(
            "Compare the two pictures of shared memory. What comes just before each green line, and what just after?",
            "Each round reads what other threads wrote before it, and the first round does too. The threads that "
            "are idle in a round must also get to its barrier.",
            "Make `T.sync_threads()` the first line of the loop's body, above `if thread < distance:`.",
        ),
    ),
    Exercise(
        id="warp_max_kernel",
        title="The maximum of a warp",
        function="tl_warp_max",
        parameters=("A",),
        kind="kernel",
        cases=_one_warp,
        reference=_maximum_for_all,
        detectors=(*OF_SHUFFLES, diagnosis.lost_values(WARP)),
        full_size=(meta(65536, WARP),),
        judge_method=held_to(rules.with_shuffles, rules.in_registers),
        hints=(
            "The rounds are those of your tree, for 32 threads. But no lane is idle, and there are no slots.",
            "In each round, `T.shfl_xor(m, distance)` gives the partner's `m`. It changes nothing by itself: a lane "
            "must keep the larger of that and its own.",
            "Under `for distance in distances(32):`, set `m` to the `T.max` of `m` and `T.shfl_xor(m, distance)`.",
        ),
    ),
    Exercise(
        id="block_max_kernel",
        title="The maximum of a block",
        function="tl_block_max",
        parameters=("A", "THREADS"),
        kind="kernel",
        cases=lambda generator: _one_each(generator, 64, 32, 1024),
        reference=_maximum_for_all,
        detectors=(*OF_SHUFFLES, diagnosis.unwritten_slots, diagnosis.lost_values(4 * WARP)),
        remarks=(idle_rounds,),
        full_size=(meta(65536, 256), 256),
        judge_method=held_to(rules.own_barriers, rules.with_shuffles, rules.shared_work),
        hints=(
            "The picture's first step is your last answer, unchanged. After it, all the lanes of a warp hold the same "
            "`m`. How many of them need to write it, and where?",
            "Lane 0 writes `slots[warp]`. Then all threads wait. There are only `THREADS // 32` slots, so each thread "
            "can read them all in a plain loop.",
            "After the shuffles: `if lane == 0:` store `m` in `slots[warp]`. Call `T.sync_threads()` outside the `if`. "
            "Then, `for other in T.Serial(THREADS // 32):`, keep the larger of `m` and `slots[other]`.",
        ),
    ),
    Exercise(
        id="by_hand_kernel",
        title="The softmax, thread by thread",
        function="tl_softmax_by_hand",
        parameters=("A", "THREADS"),
        kind="kernel",
        cases=_scores,
        reference=reference_softmax,
        detectors=(
            *OF_SHUFFLES,
            diagnosis.unwritten_slots,
            diagnosis.wrong_share_of_sum,
            diagnosis.of_a_softmax,
        ),
        full_size=(meta(8192, 4096), 128),
        judge_method=held_to(rules.own_barriers, rules.shared_work),
        hints=(
            "Step 1 is the loop of `tl_thread_max`, and then the lines of `tl_block_max`. Step 2 is a copy of step 1 "
            "that adds. Step 3 is the loop alone.",
            "Give the sum its own variable, which starts from 0, and skip the columns past the end there too. The "
            "slots are written, read, written and read: three barriers. A warp's own sum is in the slots too.",
            "For the sum: `s += T.exp(A[row, column] - m)` in the loop; `s += T.shfl_xor(s, distance)`; a barrier; "
            "lane 0 writes `slots[warp]`; a barrier; set `s = 0`, and add every slot. Then store "
            "`T.exp(A[row, column] - m) / s`.",
        ),
    ),
]
