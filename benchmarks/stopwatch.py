"""The one clock by which every contender is timed."""

import time
from typing import NamedTuple

# Tracing and compiling happen in the first update, and some libraries compile again in the second.
_COMPILING_TICKS = 2
_SETTLING_SECONDS = 1.0


class _Reading(NamedTuple):
    steps: int
    time: float


class Stopwatch:
    """Measures steady-state steps a second over at least `seconds`.

    A training loop calls `tick` at the same point of its cycle each time, so the measured span
    holds whole rollouts and their updates. Ticks up to `warmup_steps` are ignored, then those that
    may include compiling, then a second's worth.
    """

    def __init__(self, seconds: float, warmup_steps: int = 0) -> None:
        self._seconds = seconds
        self._warmup_steps = warmup_steps
        self._readings: list[_Reading] = []
        self._start: _Reading | None = None

    def tick(self, steps: int) -> bool:
        """Note the steps done so far, and return whether to go on."""
        if steps <= self._warmup_steps:
            return True
        now = _Reading(steps, time.perf_counter())
        self._readings.append(now)
        if self._start is None and self._has_settled(now):
            self._start = now
        return not self._is_done()

    def rate(self) -> float:
        if self._start is None or not self._is_done():
            raise RuntimeError("training ended before the measurement did")
        end = self._readings[-1]
        return (end.steps - self._start.steps) / (end.time - self._start.time)

    def _has_settled(self, now: _Reading) -> bool:
        if len(self._readings) <= _COMPILING_TICKS:
            return False
        return now.time - self._readings[_COMPILING_TICKS - 1].time >= _SETTLING_SECONDS

    def _is_done(self) -> bool:
        return (
            self._start is not None and self._readings[-1].time - self._start.time > self._seconds
        )
