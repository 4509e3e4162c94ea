"""A run's progress on the terminal."""

import logging
import math
import time

from rich import progress as bars

from tfrl.console import console
from tfrl.runs.progress import Progress

log = logging.getLogger("tfrl")


class Display:
    """A bar on a terminal, and elsewhere a line now and then. Silent unless INFO is logged."""

    _SECONDS_BETWEEN_LINES = 10

    def __init__(self, steps: int, total_steps: int) -> None:
        self._live = log.isEnabledFor(logging.INFO) and console.is_terminal
        self._last_line = -math.inf
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=None),
            bars.TaskProgressColumn(),
            bars.TextColumn("{task.description}", markup=False),
            bars.TimeRemainingColumn(compact=True, elapsed_when_finished=True),
            console=console,
            refresh_per_second=4,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("compiling", total=total_steps, completed=steps)
        if self._live:
            self._bar.start()

    def advance(self, steps: int) -> None:
        self._bar.update(self._task, completed=steps)

    def show(self, progress: Progress) -> None:
        self._bar.update(self._task, description=_describe(progress))
        waited = time.monotonic() - self._last_line > self._SECONDS_BETWEEN_LINES
        if not self._live and (waited or progress.steps >= progress.total_steps):
            self._last_line = time.monotonic()
            log.info(f"step {progress.steps:,} of {progress.total_steps:,}  {_describe(progress)}")

    def close(self) -> None:
        if self._live:
            self._bar.stop()


def _describe(progress: Progress) -> str:
    returns = {
        "return": progress.episode_return,
        "eval": progress.eval_return,
        "best": progress.best_return,
    }
    parts = [f"{name} {value:,.1f}" for name, value in returns.items() if value is not None]
    if rate := progress.metrics.get("speed/steps_per_second"):
        parts.append(f"{rate:,.0f} steps/s")
    return "  ".join(parts)
