"""Runs built kernels in a second process, which is started again when one of them faults or hangs."""

import multiprocessing
import time
from collections import Counter
from datetime import date
from multiprocessing.connection import Connection

from .driver import Driver, DriverError
from .recording import Recording

_SECONDS_TO_START, _SECONDS_FOR_A_KERNEL = 30, 3


def _serve(modules: list, jobs: list[tuple[int, dict]], results: Connection) -> None:
    driver, loaded = Driver(), {}
    results.send(driver.card())
    for position, kernel in jobs:
        try:
            if position not in loaded:
                loaded[position] = driver.load(modules[position][0])
            results.send(driver.run(loaded[position], kernel))
        except DriverError as error:
            results.send(error)
            if driver.is_broken():
                return


def run(built: dict, deadline: float) -> Recording:
    jobs = [
        (position, kernel) for position, (_, kernels) in enumerate(built["modules"]) for kernel in kernels
    ]
    jobs.sort(key=lambda job: bool(job[1]["descriptors"]))  # a bulk copy is the likeliest to hang
    card, outputs, failures, done = "", {}, {}, 0
    while done < len(jobs) and time.monotonic() < deadline:
        results, sender = multiprocessing.Pipe(duplex=False)
        server = multiprocessing.get_context("fork").Process(
            target=_serve, args=(built["modules"], jobs[done:], sender)
        )
        server.start()
        sender.close()
        if (greeting := _next(results, _SECONDS_TO_START)) is None:
            server.kill()
            break
        card, first = greeting, done
        while done < len(jobs) and time.monotonic() < deadline:
            kernel, answer = jobs[done][1], _next(results, _SECONDS_FOR_A_KERNEL)
            if answer is None and done > first and jobs[done - 1][1]["seed"] in failures:
                break  # the one before broke the context, so this one has not been tried
            done += 1
            if isinstance(answer, list):
                outputs[kernel["seed"]] = kernel["hash"], answer
                continue
            failures[kernel["seed"]] = str(answer or "it hung, or ended its process")
            if answer is None:
                break
        server.kill()
        server.join(10)
    left_out = built["left_out"] | {"fails on the GPU": len(failures), "not run in time": len(jobs) - done}
    print(
        f"{len(outputs)} ran on {card or 'no GPU'}; left out: {left_out}; {dict(Counter(failures.values()))}"
    )
    about = {name: built[name] for name in ("seeds", "arch", "versions")}
    return Recording(
        about | {"card": card, "date": str(date.today()), "left_out": left_out, "failures": failures}, outputs
    )


def _next(results: Connection, seconds: float):
    try:
        return results.recv() if results.poll(seconds) else None
    except EOFError:
        return None
