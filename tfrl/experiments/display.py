"""The progress of several runs on the terminal."""

import logging
import time

from rich import progress as bars

from tfrl.runs.metrics_table import Row
from tfrl.training.display import SECONDS_BETWEEN_LINES, describe, open_bars

log = logging.getLogger("tfrl")


class JobsDisplay:
    """A bar for the whole and for each job on a terminal, and elsewhere a line now and then."""

    def __init__(self, total: int) -> None:
        self._bars = open_bars(bars.TextColumn("{task.fields[name]}", markup=False))
        self._whole = self._bars.add_task(f"0 of {total} runs", total=total, name="all")
        self._tasks: dict[str, bars.TaskID] = {}
        self._total, self._done, self._last_line = total, 0, time.monotonic()

    def add(self, name: str, total_steps: int) -> None:
        self._tasks[name] = self._bars.add_task("starting", total=total_steps, name=name)

    def show(self, name: str, rows: list[Row]) -> None:
        latest = {key: value for row in rows for key, value in row.items()}
        returns = {"return": latest.get("episode/return"), "eval": latest.get("eval/return")}
        self._bars.update(
            self._tasks[name], completed=latest["step"], description=describe(returns, latest)
        )
        if self._bars.disable and time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            each = (
                f"{x.fields['name']} {x.percentage:.0f}% {x.description}"
                for x in self._bars.tasks[1:]
            )
            log.info(f"{self._done} of {self._total} runs | {' | '.join(each)}")

    def remove(self, name: str) -> None:
        self._bars.remove_task(self._tasks.pop(name))
        self._done += 1
        self._bars.update(self._whole, advance=1, description=f"{self._done} of {self._total} runs")

    def close(self) -> None:
        self._bars.stop()
