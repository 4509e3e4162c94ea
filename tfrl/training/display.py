"""A run's progress on the terminal."""

import logging
import math
import time
from collections.abc import Mapping

from rich import progress as bars

from tfrl.config.sections import HELD_OUT_LOSS
from tfrl.console import console
from tfrl.training.progress import Progress

log = logging.getLogger("tfrl")

SECONDS_BETWEEN_LINES = 10


class Display:
    """A bar on a terminal, and elsewhere a line now and then. Silent unless INFO is logged."""

    def __init__(self, steps: int, total_steps: int) -> None:
        self._bar, self._last_line = open_bars(), -math.inf
        self._task = self._bar.add_task("compiling", total=total_steps, completed=steps)

    def advance(self, steps: int) -> None:
        self._bar.update(self._task, completed=steps)

    def show(self, progress: Progress) -> None:
        returns = {
            "return": progress.episode_return,
            "eval": progress.eval_return,
            "best": progress.best_return,
        }
        text = describe(returns, progress.metrics)
        self._bar.update(self._task, description=text)
        waited = time.monotonic() - self._last_line > SECONDS_BETWEEN_LINES
        if self._bar.disable and (waited or progress.steps >= progress.total_steps):
            self._last_line = time.monotonic()
            log.info(f"step {progress.steps:,} of {progress.total_steps:,}  {text}")

    def close(self) -> None:
        self._bar.stop()


def open_bars(*first_columns: bars.ProgressColumn) -> bars.Progress:
    """They are `disable`d where there is no terminal to draw on."""
    opened = bars.Progress(
        *first_columns,
        bars.BarColumn(bar_width=None),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.TimeRemainingColumn(compact=True, elapsed_when_finished=True),
        console=console,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not (log.isEnabledFor(logging.INFO) and console.is_terminal),
    )
    opened.start()
    return opened


def describe(returns: Mapping[str, float | None], metrics: Mapping[str, float]) -> str:
    parts = [f"{name} {value:,.1f}" for name, value in returns.items() if value is not None]
    if (loss := metrics.get(f"eval_info/{HELD_OUT_LOSS}")) is not None:
        parts.append(f"held-out loss {loss:.4g}")
    if rate := metrics.get("speed/steps_per_second"):
        parts.append(f"{rate:,.0f} steps/s")
    return "  ".join(parts)
