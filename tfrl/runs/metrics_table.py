"""`metrics.csv`: a row for each step at which something was logged, and a column for each name."""

import csv
import io
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfrl.errors import RunError
from tfrl.runs.files import replacing

log = logging.getLogger("tfrl")

Row = dict[str, float]


class MetricsTable:
    """Rows past `kept_steps` are cut, as the TensorBoard log is, so that curves do not fork."""

    def __init__(self, path: Path, kept_steps: int) -> None:
        self._path = path
        self._columns: dict[str, str] = {}
        self._last: Row = {}
        try:
            rows = [row for row in read_rows(path) if row["step"] <= kept_steps]
        except ValueError as error:
            aside = path.rename(path.with_suffix(".damaged"))
            log.warning(f"{error} It is now {aside.name}, and a new one starts at this step.")
            rows = []
        self._rewrite(rows)

    def scalars(self, values: Mapping[str, float], step: int) -> None:
        is_new_row = self._last.get("step") != step
        row = ({"step": step} if is_new_row else self._last) | dict(values)
        if not row.keys() <= self._columns.keys():
            self._rewrite([*(x for x in read_rows(self._path) if x["step"] != step), row])
            return
        try:
            with self._path.open("ab") as file:
                if is_new_row:
                    self._last_start = file.tell()
                os.truncate(file.fileno(), self._last_start)
                file.write(self._lines([row]))
        except OSError as error:
            raise RunError(f"Cannot write {self._path}: {error.strerror}.") from error
        self._last = row

    def _rewrite(self, rows: list[Row]) -> None:
        self._columns = {"step": "step"} | {name: name for row in rows for name in row}
        with replacing(self._path) as file:
            file.write(self._lines([self._columns, *rows[:-1]]))
            self._last_start, self._last = file.tell(), rows[-1] if rows else {}
            file.write(self._lines(rows[-1:]))

    def _lines(self, rows: Iterable[Mapping[str, object]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._columns, lineterminator="\n").writerows(rows)
        return text.getvalue().encode()


def read_rows(path: Path) -> list[Row]:
    """The rows that are whole, without their empty cells. A run may be writing another."""
    try:
        text = path.read_bytes().rpartition(b"\n")[0].decode("utf-8-sig")
        return [
            {name: float(cell) for name, cell in row.items() if cell} | {"step": int(row["step"])}
            for row in csv.DictReader(io.StringIO(text, newline=""))
        ]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise ValueError(f"{path} is no longer as tfrl wrote it ({error}).") from error
