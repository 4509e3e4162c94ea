"""The training loop: advance, and then log, evaluate and save as each falls due."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.errors import RunError
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.runs.display import Display
from tfrl.runs.progress import Callback, Progress
from tfrl.runs.summary_writer import SummaryWriter
from tfrl.trainers.trainer import Trainer
from tfrl.training.checkpointer import Checkpointer, LoopState
from tfrl.training.evaluator import Evaluator
from tfrl.training.signals import StopRequest

_PROFILED_UPDATES = 5


@dataclasses.dataclass
class Loop:
    config: Config
    agent: Agent
    trainer: Trainer
    metrics: HostMetrics
    evaluator: Evaluator | None
    checkpointer: Checkpointer
    writer: SummaryWriter
    display: Display
    state: LoopState
    stop: StopRequest
    callbacks: Sequence[Callback]

    def __post_init__(self) -> None:
        self._ticked = self._saved = time.monotonic()
        self._last_log = self.state.steps, self._ticked, int(self.agent.counters.updates)
        self._wants_profile = self.config.run.profile

    def run(self) -> dict[str, Any]:
        """Train to the end, export, and return the summary."""
        self._train()
        if self.state.evaluated_at != self.state.steps:
            self._evaluate()
        self.save()
        self.checkpointer.export()
        return self.checkpointer.summarize(finished=self.state.steps >= self.config.run.steps)

    def save(self) -> None:
        self._tick()
        self.checkpointer.save(self.trainer.source.state(), self.writer.state())
        self._saved = time.monotonic()

    def _train(self) -> None:
        settings, state = self.config.run, self.state
        if settings.init_from and state.evaluated_at is None:
            self._evaluate()
        while True:
            if state.steps >= self._next_evaluation():
                self._evaluate()
            if state.steps >= self._next_log() > state.logged_at and not self._log():
                return
            if state.steps >= settings.steps:
                return
            self._check_for_signal()
            if time.monotonic() - self._saved >= settings.checkpoint_seconds:
                self.save()
            if self._wants_profile and self.agent.counters.updates > 1:
                self._profile()
            else:
                self._advance(min(self._next_log(), self._next_evaluation()))

    def _next_log(self) -> int:
        return self._next(self.state.logged_at, self.config.run.log_every)

    def _next_evaluation(self) -> int | float:
        last, settings = self.state.evaluated_at or 0, self.config.run
        if self.evaluator is None or last >= settings.steps:
            return math.inf
        return self._next(last, settings.eval_every or settings.steps)

    def _next(self, last: int, every: int) -> int:
        return min((last // every + 1) * every, self.config.run.steps)

    def _advance(self, until_steps: float) -> None:
        try:
            self.trainer.advance(int(until_steps))
        finally:
            self.state.steps = int(self.agent.counters.steps)
            self.metrics.merge(self.trainer.source.take_episodes())
        sums = self.agent.metrics.take()
        if bad := [name for name, (total, _) in sums.items() if not math.isfinite(total)]:
            raise RunError(
                f"{', '.join(bad)} became NaN or infinite on {self.config.env.id}. Lower "
                "optimizer.learning_rate, or normalise the observations and rewards."
            )
        self.metrics.merge(sums)
        self.display.advance(self.state.steps)

    def _profile(self) -> None:
        self._wants_profile = False
        last = int(self.agent.counters.updates) + _PROFILED_UPDATES
        with tf.profiler.experimental.Profile(str(self.writer.folder)):
            while self.agent.counters.updates < last and self.state.steps < self.config.run.steps:
                self._check_for_signal()
                with tf.profiler.experimental.Trace("update", step_num=self.state.steps, _r=1):
                    self._advance(self.state.steps + 1)

    def _evaluate(self) -> None:
        if self.evaluator is None:
            return
        state = self.state
        with self._saving_on_failure():
            result = self.evaluator.evaluate()
            if self.config.run.video:
                self.writer.clip(*self.evaluator.clip(), state.steps)
        state.evaluated_at, state.last_return = state.steps, result.mean_return
        scalars = {"eval/return": result.mean_return, "eval/length": result.mean_length}
        scalars |= {f"eval_info/{key}": value for key, value in result.info.items()}
        self.writer.scalars(scalars, state.steps)
        self.checkpointer.keep_if_best(result.mean_return)

    def _log(self) -> bool:
        """Log, and say whether every callback lets the run continue."""
        self._tick()
        state, updates = self.state, int(self.agent.counters.updates)
        steps_before, time_before, updates_before = self._last_log
        self._last_log = state.steps, self._ticked, updates
        seconds = max(self._ticked - time_before, 1e-9)
        metrics = self.metrics.take_means() | {
            "speed/steps_per_second": (state.steps - steps_before) / seconds,
            "speed/updates_per_second": (updates - updates_before) / seconds,
        }
        state.episode_return = metrics.get("episode/return", state.episode_return)
        state.logged_at = state.steps
        self.writer.scalars(metrics, state.steps)
        if self.config.run.histograms:
            self.writer.histograms(self.agent.networks(), state.steps)

        progress = Progress(
            steps=state.steps,
            total_steps=self.config.run.steps,
            updates=updates,
            seconds=state.seconds,
            episode_return=state.episode_return,
            eval_return=state.last_return,
            best_return=self.checkpointer.best_return,
            metrics=metrics,
        )
        self.display.show(progress)
        with self._saving_on_failure():
            answers = [callback(progress) for callback in self.callbacks]
        return all(answer is None or answer for answer in answers)

    @contextlib.contextmanager
    def _saving_on_failure(self) -> Iterator[None]:
        """For work between updates, which can fail or be stopped while the run's state is whole."""
        try:
            yield
        except Exception:
            self.save()
            raise

    def _check_for_signal(self) -> None:
        with self._saving_on_failure():
            self.stop.check()

    def _tick(self) -> None:
        before, self._ticked = self._ticked, time.monotonic()
        self.state.seconds += self._ticked - before
