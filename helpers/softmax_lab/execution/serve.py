"""The worker process: runs the calls that arrive on its standard input, one at a time."""

import contextlib
import io
import os
import pickle
import queue
import sys
import threading
from typing import IO, Any

import cloudpickle
import torch

from .. import steps
from . import shipping
from .answer_file import resolve
from .explaining import explain

PRINT_LIMIT = 4000


class _Printed(io.StringIO):
    """Keeps the start of what an answer prints, however much it prints."""

    def write(self, text: str) -> int:
        room = PRINT_LIMIT - self.tell()
        if room > 0:
            super().write(text if len(text) < room else text[:room] + "\n[more output was cut]\n")
        return len(text)


def _listen(stream: IO[bytes], requests: "queue.Queue[bytes]") -> None:
    while (frame := shipping.read_frame(stream)) is not None:
        requests.put(frame)
    os._exit(0)  # the notebook has gone, perhaps while an answer still loops


def _gpu_is_usable() -> bool:
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def _answer(frame: bytes) -> tuple[Any, ...]:
    folder, path, settings, needs_tilelang, sources, data = pickle.loads(frame)
    with contextlib.suppress(OSError):
        os.chdir(folder)
    sys.path[:] = path
    for name in [name for name in os.environ if name.startswith("SOFTMAX_LAB_")]:
        del os.environ[name]
    os.environ.update(settings)
    printed = _Printed()
    try:
        if needs_tilelang:
            steps.step("loading TileLang", steps.COMPILE_SECONDS, slow=True, preparing=True)
            import tilelang  # noqa: F401
        steps.step("starting", steps.COMPILE_SECONDS, preparing=True)
        with contextlib.redirect_stdout(printed):
            function, *args = shipping.unpack(sources, data)
            steps.step("running")
            outcome = "result", cloudpickle.dumps(function(*map(resolve, args)))
    except BaseException as error:
        outcome = "error", pickle.dumps(explain(error))
    finally:
        # One answer's settings must not change the next one's verdict.
        torch.set_default_dtype(torch.float32)
        torch.set_grad_enabled(True)
    return *outcome, printed.getvalue(), _gpu_is_usable()


def main() -> None:
    # The pipes move aside, out of reach of input(), print() and a C++ library's warnings.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lock = threading.Lock()

    def reply(message: tuple[Any, ...]) -> None:
        with lock:
            shipping.write_frame(outgoing, pickle.dumps(message))

    steps.channel = reply
    requests: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    while True:
        reply(_answer(requests.get()))


if __name__ == "__main__":
    main()
