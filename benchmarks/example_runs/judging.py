"""One example's verdict, from a process of its own."""

import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tilelang
import torch

from softmax_lab.errors import InvalidLaunch
from softmax_lab.stand_ins import installing, kernels, launches
from softmax_lab.stand_ins.settings import KEEP_GOING_VARIABLE
from softmax_lab.stand_ins.stopping import SimulationStopped

from .absent_packages import stand_in_for
from .recipe import Recipe

CPU_SECONDS = 90
RIGHT, REFUSED, WRONG = "right", "refused", "wrong"
NOT_COMPARED, MISSING_PACKAGE, TIMED_OUT, FAILED = "not compared", "missing package", "timed out", "failed"
OUTCOMES = (RIGHT, REFUSED, WRONG, NOT_COMPARED, MISSING_PACKAGE, TIMED_OUT, FAILED)


@dataclass(frozen=True)
class Verdict:
    outcome: str
    detail: str = ""
    seconds: float = 0.0


def judge(checkout: Path, name: str, recipe: Recipe, show: bool) -> Verdict:
    """`show` lets the example's own output and traceback through."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as folder:
        child = context.Process(target=lambda: sender.send(_in_child(checkout, name, recipe, folder, show)))
        child.start()
        sender.close()
        try:
            return receiver.recv()
        except EOFError:
            child.join()
            if child.exitcode == -signal.SIGXCPU:
                return Verdict(TIMED_OUT, f"over {CPU_SECONDS} s", CPU_SECONDS)
            return Verdict(FAILED, f"Its process ended with {child.exitcode}.")
        finally:
            child.kill()
            child.join()


def _in_child(checkout: Path, name: str, recipe: Recipe, folder: str, show: bool) -> Verdict:
    for stream in () if show else (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 10))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.chdir(folder)
    example = checkout / "examples" / name
    sys.dont_write_bytecode = True
    sys.path = [str(example.parent), *sys.path, str(checkout)]
    stand_in_for(recipe.without)
    installing.show_card(recipe.arch)
    if recipe.keep_going:
        os.environ[KEEP_GOING_VARIABLE] = "1"
    verdict = _verdict(example, checkout / recipe.through if recipe.through else example, recipe)
    sys.stdout.flush()
    return replace(verdict, seconds=round(time.process_time(), 1))


def _verdict(example: Path, entry: Path, recipe: Recipe) -> Verdict:
    """It is right only if its own kernel ran, it passed, and it fails once the kernels' results are spoilt."""
    simulate, results, files = launches.Launch.simulate, {}, set()

    def kind(launch):
        return launch.traced.fingerprint, tuple(getattr(each, "shape", None) for each in launch.args)

    def recording(launch):
        files.add(str(tilelang.ir.get_prim_func_span(launch.traced.function).source_name.name))
        effects = simulate(launch)
        results.setdefault(kind(launch), effects)
        return effects

    def spoiling(launch):
        effects = results.get(kind(launch)) or simulate(launch)
        written = {position: _spoilt(each) for position, each in effects.written.items()}
        return replace(effects, outputs=list(map(_spoilt, effects.outputs)), written=written)

    if error := _error_of(recipe, entry, recording):
        traceback.print_exception(error)
        return Verdict(_outcome_of(error, bool(results)), _first_lines(error))
    if str(example) not in files:
        return Verdict(NOT_COMPARED, "None of its kernels ran.")
    error = _error_of(recipe, entry, spoiling)
    if not isinstance(
        error and (error.__cause__ or error), AssertionError
    ):  # an autotuner raises from its check
        return Verdict(NOT_COMPARED, f"Spoilt results gave {_first_lines(error) if error else 'no error'}.")
    return Verdict(RIGHT, f"kernels run: {len(results)}")


def _error_of(recipe: Recipe, entry: Path, simulate) -> BaseException | None:
    launches.Launch.simulate = simulate
    kernels.recent.clear()
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    try:
        recipe.follow(entry)
    except (Exception, SimulationStopped, SystemExit) as error:
        return error
    return None


def _spoilt(tensor: torch.Tensor) -> torch.Tensor:
    """Floats are a quarter too large and too small by turns. Every other integer has its last bit flipped."""
    odd = (torch.arange(tensor.numel(), device="cpu") % 2).reshape(tensor.shape)
    if tensor.is_floating_point() and tensor.itemsize > 1:
        return (tensor.double() * (1.25 - odd / 2)).to(tensor.dtype)
    signed = getattr(torch, f"int{8 * tensor.itemsize}")
    flipped = 8 if tensor.is_floating_point() else 1  # an exponent's bit, in fp8
    return (tensor.view(signed) ^ (odd * flipped).to(signed)).view(tensor.dtype)


def _outcome_of(error: BaseException, has_run: bool) -> str:
    if isinstance(error, SimulationStopped | InvalidLaunch):
        return REFUSED
    if isinstance(error, ModuleNotFoundError):
        return MISSING_PACKAGE
    return WRONG if isinstance(error, AssertionError) and has_run else FAILED


def _first_lines(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]
