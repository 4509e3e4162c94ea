"""The request log's file: a line of JSON for each row, with a table's names for its columns."""

import contextlib
import datetime
import functools
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import orjson

from tfrl.datasets.columns import entry_names
from tfrl.types import Arrays

_LINES_AT_ONCE = 256
_OWN_COLUMNS = ("time", "model", "version", "signature", "id", "row")


class Answered(NamedTuple):
    time: float
    model: str
    version: int
    signature: str
    id: str | None
    rows: int
    inputs: Arrays
    outputs: Arrays


class LogFile:
    """It is opened anew for each write, so it may be moved away at any time."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def append(self, requests: list[tuple]) -> tuple[int, str]:
        """Returns how many lines were lost, and why."""
        lines = (line for request in requests for line in _lines(Answered(*request)))
        lost, cause = 0, ""
        while some := list(itertools.islice(lines, _LINES_AT_ONCE)):
            try:
                self._write(b"".join(some))
            except OSError as error:
                lost, cause = lost + len(some), str(error.strerror)
        return lost, cause

    def close(self) -> None:
        pass

    def _write(self, data: bytes) -> None:
        """All or nothing, since a torn line would spoil the table."""
        end = None
        try:
            with self._path.open("ab") as file:
                end = file.tell() if file.seekable() else None
                file.write(data)
        except OSError:
            if end is not None:
                with contextlib.suppress(OSError):
                    os.truncate(self._path, end)
            raise


def _lines(answered: Answered) -> Iterator[bytes]:
    """Tensors that do not all have rows go whole into one line."""
    when, *names, rows, inputs, outputs = answered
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
