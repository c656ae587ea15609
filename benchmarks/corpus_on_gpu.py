"""Do a GPU and the simulator agree on the tests' corpus of answers?

The GPU's verdict here rests on its values alone, or on its compiler's refusal. A right kernel runs on every case; a
wrong one on the shapes of its first and last failing cases, since one failure settles its verdict. An entry that gets
no verdict counts against the run. Names given as arguments are left out, so that a run can be taken up where it
stopped.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import torch

from softmax_lab import catalog, device
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.checking.trial import AnswerTrial, Outcome
from softmax_lab.errors import CannotRun, RunFailed
from softmax_lab.execution import launching
from softmax_lab.execution.candidate import Candidate, in_this_process
from softmax_lab.execution.explaining import explain
from softmax_lab.execution.worker import Worker

WORKERS = 8


def telling(trial: AnswerTrial, simulated: list[Outcome]) -> list[Outcome]:
    failures = [each for each in simulated if not each.passed and each.simulation.bytes_written]
    if not failures:
        return simulated
    kernels = {trial.traced(each.case.args) for each in (failures[0], failures[-1])}
    return [each for each in simulated if trial.traced(each.case.args) in kernels]


def compare(exercise_id: str, answer: object) -> tuple[bool, bool | None, str]:
    """The simulator's verdict; the GPU's, or None where there is no kernel to give it; and the details."""
    exercise = catalog.find(exercise_id)
    try:
        trial = AnswerTrial(exercise, Candidate(in_this_process(lambda: answer)))
    except RunFailed as error:
        return False, None, error.message
    simulated = []
    for case in sorted(exercise.cases(torch.Generator().manual_seed(0)), key=lambda case: case.size):
        simulated.append(trial.attempt(case))
        if isinstance(error := simulated[-1].error, CannotRun):
            raise error
        if error:  # it cannot be traced, or never ends
            return False, None, error.mistake
    passed, chosen = all(each.passed for each in simulated), telling(trial, simulated)
    try:
        launching.compile_all([trial.traced(each.case.args) for each in chosen])
    except bridge.CompileError as refusal:
        if isinstance(error := explain(refusal), CannotRun):
            raise error from None
        try:  # as a check without a GPU would go on to do
            for each in chosen:
                bridge.lower_to_cuda(trial.traced(each.case.args))
        except bridge.CompileError:
            passed = False
        return passed, False, "does not compile"
    on_gpu = [trial.attempt_on_gpu(each.case) for each in chosen]
    differing = [a.case.name for a, b in zip(chosen, on_gpu, strict=True) if a.passed != b.passed]
    details = f"{len(on_gpu)} cases" + "".join(f"; differs on {name}" for name in differing[:3])
    return passed, all(each.passed for each in on_gpu), details


def main() -> int:
    if not device.gpu():
        sys.exit("This needs a GPU.")
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from corpus import CORPUS

    idle: Queue[Worker] = Queue()
    for _ in range(WORKERS):
        idle.put(Worker())

    def outcome_of(entry) -> str:
        worker = idle.get()
        try:
            simulator, gpu, details = worker.call(compare, entry.exercise, entry.answer)
        except RunFailed as error:
            print(f"{entry.name:36} NO VERDICT: {error.message} {error.original[-80:]!r}", flush=True)
            return "no verdict"
        finally:
            idle.put(worker)
        print(f"{entry.name:36} simulator {simulator!s:5}  GPU {gpu!s:5}  {details}", flush=True)
        if simulator != (not entry.mistakes) or gpu not in (None, simulator):
            return "disagree"
        return "stopped before any launch" if gpu is None else "agree"

    kernels = [entry for entry in CORPUS if catalog.find(entry.exercise).kind == "kernel"]
    chosen = [entry for entry in kernels if entry.name not in sys.argv[1:]]
    with ThreadPoolExecutor(WORKERS) as pool:
        outcomes = list(pool.map(outcome_of, chosen))
    kinds = ("agree", "stopped before any launch", "disagree", "no verdict")
    counts = ", ".join(f"{kind}: {outcomes.count(kind)}" for kind in kinds)
    print(f"{len(chosen)} of {len(kernels)} kernels, {device.where_kernels_run()}. {counts}.")
    return int("disagree" in outcomes or "no verdict" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
