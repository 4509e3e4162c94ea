"""`--request-log`: answered requests wait here for a process that writes them.

In the server's own process, making their text would hold up its replies.
"""

import functools
import logging
import math
import threading
from collections import deque
from pathlib import Path

from tfrl.envs.vector import remote
from tfrl.errors import InputError, RunError
from tfrl.serving import limits
from tfrl.serving.log_file import Answered, LogFile

log = logging.getLogger("tfrl")

_PAUSE_SECONDS, _CLOSING_SECONDS = 0.05, 5
_OVERHEAD_BYTES = 1024  # of Python's objects for one request
_REQUESTS_AT_ONCE = 256


class RequestLog:
    def __init__(self, path: Path) -> None:
        try:
            path.open("ab").close()
        except OSError as error:
            raise InputError(f"Cannot write --request-log {path}: {error.strerror}.") from error
        self._path, self._cause = path.absolute(), ""
        self._queue = deque[tuple[int, Answered]]()
        # Each count has one thread that changes it.
        self._added_bytes = self._taken_bytes = self._dropped = self._unwritten = 0
        self._writer, self._closing = self._start_writer(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def lost_lines(self) -> int:
        return self._dropped + self._unwritten

    def add(self, answered: Answered) -> None:
        arrays = *answered.inputs.values(), *answered.outputs.values()
        size = _OVERHEAD_BYTES + sum(array.nbytes for array in arrays)
        if self._added_bytes - self._taken_bytes + size > limits.UNWRITTEN_LOG_BYTES:
            self._dropped += answered.rows
        else:
            self._added_bytes += size
            self._queue.append((size, answered))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSING_SECONDS)
        if self._thread.is_alive():
            log.warning(f"{self._path} lacks its last lines, which took too long to write.")
        else:
            remote.end([self._writer])
        if self.lost_lines:
            log.warning(f"Lines that {self._path} lacks: {self.lost_lines:,}.")

    def _start_writer(self) -> remote.Worker:
        return remote.Worker("Its writer", functools.partial(LogFile, self._path), seed=0, file=2)

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(_PAUSE_SECONDS)
            for left in range(len(self._queue), 0, -_REQUESTS_AT_ONCE):
                taken = [self._queue.popleft() for _ in range(min(left, _REQUESTS_AT_ONCE))]
                self._write([answered for _, answered in taken])
                self._taken_bytes += sum(size for size, _ in taken)

    def _write(self, requests: list[Answered]) -> None:
        try:
            self._writer.ask("append", list(map(tuple, requests)))
            lost, cause = self._writer.answer(math.inf)
        except RunError as error:
            remote.end([self._writer])
            self._writer = self._start_writer()
            lost, cause = sum(request.rows for request in requests), str(error).rstrip(".")
        if cause and cause != self._cause:
            log.warning(f"Cannot write {self._path}: {cause}. Its lines are lost.")
        self._unwritten, self._cause = self._unwritten + lost, cause
