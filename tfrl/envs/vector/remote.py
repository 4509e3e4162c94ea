"""An object that lives in a worker process, seen from its parent."""

import contextlib
import multiprocessing
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle

from tfrl.envs.vector import worker
from tfrl.errors import RunError
from tfrl.runtime import NO_GPU

_START_SECONDS = 120.0
_CLOSE_SECONDS = 2.0
_LONGEST_WAIT_SECONDS = 2e6  # `poll` takes milliseconds in an int32


class WorkerLost(RunError):
    """A worker crashed, exited or timed out. A new one may do better."""


class Worker:
    """A process that calls `build`, and then methods of what it built.

    It is a fresh interpreter, since a fork hangs once TensorFlow has started. `seed` is for its
    global generators, `name` for messages, and it inherits the open `file`.
    """

    def __init__(self, name: str, build: Callable[[], Any], seed: int, file: int) -> None:
        self._name = name
        self._starting = True
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", worker.__name__, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard error, since standard output is for results
                pass_fds=[theirs.fileno(), file],
                env=os.environ | NO_GPU,
                # Ctrl-C is for the trainer, which needs the workers for its last checkpoint.
                start_new_session=True,
            )
        self._replies = select.poll()
        self._replies.register(self._connection, select.POLLIN)
        self._send(sys.path)
        self._send(cloudpickle.dumps((build, seed)))

    def ask(self, method: str, *arguments: Any) -> None:
        self._send(None if method == "step" else (method, arguments))

    def answer(self, timeout: float) -> Any:
        if self._starting:
            self._starting = False
            self.answer(timeout + _START_SECONDS)
        try:
            if not self._replies.poll(1000 * min(timeout, _LONGEST_WAIT_SECONDS)):
                raise WorkerLost(f"{self._name} timed out after {timeout:g} s (env.step_timeout).")
            outcome, result = worker.receive(self._connection) or (worker.DONE, None)
        except (EOFError, OSError):
            end([self])
            status = self._process.returncode
            raise WorkerLost(f"{self._name} exited with status {status}.") from None
        if outcome != worker.DONE:
            raise (RunError if outcome == worker.REFUSED else WorkerLost)(result)
        return result

    def _send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # `answer` reports a worker that is gone
            worker.send(self._connection, message)


def end(workers: Sequence[Worker]) -> None:
    """Give the envs a moment to close, then kill the workers and all that they started."""
    for one in workers:
        one._connection.close()
    deadline = time.monotonic() + _CLOSE_SECONDS
    for process in (one._process for one in workers if one._process.returncode is None):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
