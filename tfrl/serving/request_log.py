"""`--request-log`: a line of JSON for each row that is answered, written by a thread of its own."""

import contextlib
import datetime
import functools
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from tfrl.datasets.columns import entry_names
from tfrl.errors import InputError
from tfrl.serving import limits
from tfrl.types import Arrays

log = logging.getLogger("tfrl")

_PAUSE_SECONDS, _CLOSING_SECONDS = 0.05, 3
_BYTES_AT_ONCE = 2**18
_OVERHEAD_BYTES = 1024  # of Python's objects for one request
_OWN_COLUMNS = ("time", "model", "version", "signature", "id", "row")


class Answered(NamedTuple):
    model: str
    version: int
    signature: str
    id: str | None
    rows: int
    inputs: Arrays
    outputs: Arrays


class RequestLog:
    """The file is opened anew for each write, so it may be moved away at any time."""

    def __init__(self, path: Path) -> None:
        try:
            path.open("ab").close()
        except OSError as error:
            raise InputError(f"Cannot write --request-log {path}: {error.strerror}.") from error
        self._path, self._is_failing = path.absolute(), False
        self._queue = deque[tuple[float, int, Answered]]()
        # Each count has one thread that changes it.
        self._added_bytes = self._taken_bytes = self._dropped = self._unwritten = 0
        self._closing = threading.Event()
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
            self._queue.append((time.time(), size, answered))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSING_SECONDS)
        if lost := self.lost_lines + sum(x.rows for *_, x in self._queue.copy()):
            log.warning(f"Lines that {self._path} lacks: {lost:,}.")

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last, lines, length = self._closing.wait(_PAUSE_SECONDS), list[bytes](), 0
            while self._queue:
                when, size, answered = self._queue.popleft()
                for line in _lines(when, answered):
                    lines.append(line)
                    if (length := length + len(line)) > _BYTES_AT_ONCE:
                        self._write(lines)
                        lines, length = [], 0
                self._taken_bytes += size
            if lines:
                self._write(lines)

    def _write(self, lines: list[bytes]) -> None:
        """All of them or none, since a torn line would spoil the table."""
        end = None
        try:
            with self._path.open("ab") as file:
                end = file.tell() if file.seekable() else None
                file.write(b"".join(lines))
        except OSError as error:
            self._unwritten += len(lines)
            if end is not None:
                with contextlib.suppress(OSError):
                    os.truncate(self._path, end)
            if not self._is_failing:
                log.warning(f"Cannot write {self._path}: {error.strerror}. Its lines are lost.")
            self._is_failing = True
        else:
            self._is_failing = False


def _lines(when: float, answered: Answered) -> Iterator[bytes]:
    """Tensors that do not all have rows go whole into one line."""
    *names, rows, inputs, outputs = answered
    arrays = [*inputs.values(), *outputs.values()]
    if not all(x.shape[:1] == (rows,) for x in arrays):
        rows, arrays = 1, [x[None] for x in arrays]
    columns = _columns(tuple(inputs), tuple(outputs), tuple(x.shape[1:] for x in arrays))
    head = datetime.datetime.fromtimestamp(when, datetime.UTC), *names
    tables = [array.reshape(rows, array.size // rows) for array in arrays]
    for row in range(rows):
        values = [*head, row]
        for table in tables:
            values += table[row].tolist()
        yield orjson.dumps(dict(zip(columns, values, strict=True))) + b"\n"


@functools.lru_cache(64)
def _columns(
    inputs: tuple[str, ...], outputs: tuple[str, ...], shapes: tuple[tuple[int, ...], ...]
) -> list[str]:
    """A model from elsewhere may have a tensor whose name is taken."""
    columns = dict.fromkeys(_OWN_COLUMNS)
    named = [*(("input", x) for x in inputs), *(("output", x) for x in outputs)]
    for (side, name), shape in zip(named, shapes, strict=True):
        while not columns.keys().isdisjoint(entry_names(name, shape)):
            name = f"{side}_{name}"
        columns |= dict.fromkeys(entry_names(name, shape))
    return list(columns)
