"""Do a GPU and the simulator give the same values for each construct in `tests/corpus/constructs`?

The kernels are compiled and run in parallel, each in a worker. Names given as arguments choose those that start so.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import torch

from softmax_lab import device, host
from softmax_lab import tilelang_bridge as bridge
from softmax_lab.errors import RunFailed
from softmax_lab.execution import launching
from softmax_lab.execution.worker import Worker
from softmax_lab.simulator.number_types import as_float64

TESTS = str(Path(__file__).parents[1] / "tests")


def constructs() -> dict:
    sys.path.insert(0, TESTS)
    from corpus.constructs import CONSTRUCTS

    return CONSTRUCTS


def compare(name: str) -> tuple[str, str]:
    """The verdict, and the details."""
    construct = constructs()[name]
    if construct.needs_blackwell and torch.cuda.get_device_capability()[0] != 10:
        return "needs Blackwell", ""
    traced = bridge.trace(construct.kernel, *construct.args)
    simulation = launching.simulate_traced(traced, construct.args)
    simulated = construct.outcome(simulation.result, simulation.inputs_after)
    try:
        on_gpu = construct.outcome(*launching.launch_on_gpu(traced, construct.args))
    except bridge.CompileError as error:
        return "no verdict", " ".join(line for line in str(error).splitlines() if "rror" in line)[:400]
    try:
        construct.assert_close(simulated, on_gpu)
    except AssertionError:
        return "differ", differences(simulated, on_gpu)
    return "agree", ""


def differences(simulated: torch.Tensor, on_gpu: torch.Tensor) -> str:
    ours, theirs = as_float64(simulated).flatten(), as_float64(on_gpu).flatten()
    places = (~torch.isclose(ours, theirs, 0, 0, equal_nan=True)).nonzero().flatten().tolist()
    examples = "; ".join(
        f"[{place}] {ours[place]:.9g} here, {theirs[place]:.9g} there" for place in places[:6]
    )
    return (
        f"{len(places)} of {len(ours)}, by up to {(ours - theirs).abs().nan_to_num().max():.3g}: {examples}"
    )


def main() -> int:
    if not device.gpu():
        sys.exit("This needs a GPU.")
    names = [name for name in constructs() if name.startswith(tuple(sys.argv[1:]) or "")]
    idle: Queue[Worker] = Queue()
    for _ in range(host.cores()):
        idle.put(Worker())

    def verdict_on(name: str) -> str:
        worker = idle.get()
        try:
            verdict, details = worker.call(compare, name)
        except RunFailed as error:
            verdict, details = "no verdict", f"{error.message} {error.original[-200:]!r}"
        finally:
            idle.put(worker)
        print(f"{name}: {verdict} {details}", flush=True)
        return verdict

    with ThreadPoolExecutor(host.cores()) as pool:
        verdicts = list(pool.map(verdict_on, names))
    counts = ", ".join(
        f"{kind}: {verdicts.count(kind)}" for kind in ("agree", "needs Blackwell", "differ", "no verdict")
    )
    print(f"{len(names)} kernels, {device.where_kernels_run()}. {counts}.")
    return int("differ" in verdicts or "no verdict" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
