"""The training loop: advance, and then log, evaluate and save as each falls due."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.errors import RunError
from tfrl.evaluation.scoring import Evaluation, metric_of
from tfrl.learning.agent import Agent
from tfrl.metrics import HostMetrics
from tfrl.runs.logs import Logs
from tfrl.runtime import for_tensorflow
from tfrl.trainers.trainer import Trainer
from tfrl.training.checkpointer import Checkpointer
from tfrl.training.controls import Controls
from tfrl.training.diagnosis import Diagnosis
from tfrl.training.display import Display
from tfrl.training.evaluator import Evaluator
from tfrl.training.loop_state import LoopState
from tfrl.training.progress import Callback, Progress, connected
from tfrl.training.signals import StopRequest

_PROFILED_UPDATES = 5


@dataclasses.dataclass
class Loop:
    config: Config
    agent: Agent
    trainer: Trainer
    metrics: HostMetrics
    evaluator: Evaluator | None
    held_out_loss: Callable[[], float] | None  # it stands in for an evaluator
    checkpointer: Checkpointer
    logs: Logs
    diagnosis: Diagnosis
    controls: Controls
    display: Display
    state: LoopState
    stop: StopRequest
    callbacks: Sequence[Callback]

    def __post_init__(self) -> None:
        self._ticked = self._saved = time.monotonic()
        self._last_log = self.state.steps, self._ticked, int(self.agent.counters.updates)
        self._wants_profile = self.config.run.profile
        self.metrics.merge(self.state.new_sums)

    def run(self) -> dict[str, Any]:
        """Train to the end, export, and return the summary."""
        stopped_by = self._train()
        if self.state.evaluated_at != self.state.steps:
            self._evaluate(is_due=False)
        self.diagnosis.after_run(stopped_by)
        self.save()
        self.checkpointer.export()
        self.logs.finish()
        return self.checkpointer.summarize(stopped_by=stopped_by)

    def save(self) -> None:
        self.checkpointer.check_folder()
        self._tick()
        self.state.new_sums = self.metrics.peek()
        self.checkpointer.save(self.trainer.source.state(), self.logs.tensorboard.state())
        self._saved = time.monotonic()

    def _train(self) -> str:
        """What ended it."""
        settings, state = self.config.run, self.state
        if settings.init_from and state.evaluated_at is None:
            self._evaluate()
        while True:
            if state.steps >= self._next_evaluation():
                self._evaluate()
            self._tick()
            limit = state.limit_reached(settings)
            is_log_due = limit or state.steps >= self._next_log()
            if is_log_due and state.steps > state.logged_at and not self._log():
                return limit or "callback"
            if limit:
                return limit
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
        if not settings.is_scored or last >= settings.steps:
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
        self.checkpointer.check_folder()
        sums = self.agent.metrics.take()
        if bad := [name for name, (total, _) in sums.items() if not math.isfinite(total)]:
            raise RunError(
                f"{', '.join(bad)} became NaN or infinite on {self.config.subject}. Lower "
                "optimizer.learning_rate, or normalise the observations and rewards."
            )
        self.metrics.merge(sums)
        self.display.advance(self.state.steps)

    def _profile(self) -> None:
        self._wants_profile = False
        last = int(self.agent.counters.updates) + _PROFILED_UPDATES
        folder = for_tensorflow(self.logs.tensorboard.folder)
        with folder as name, tf.profiler.experimental.Profile(name):
            while self.agent.counters.updates < last and self.state.steps < self.config.run.steps:
                self._check_for_signal()
                with tf.profiler.experimental.Trace("update", step_num=self.state.steps, _r=1):
                    self._advance(self.state.steps + 1)

    def _evaluate(self, is_due: bool = True) -> None:
        state, settings = self.state, self.config.run
        if self.held_out_loss:
            result, state.last_metric = None, self.held_out_loss()
            scalars = {settings.metric.tag: state.last_metric}
        elif self.evaluator:
            result = self._play(self.evaluator)
            state.last_return = result.mean_return
            state.last_metric = metric_of(result, settings.metric.key)
            scalars = _scalars_of(result)
        else:
            return
        self.checkpointer.check_folder()
        state.evaluated_at = state.steps
        if is_due:
            state.count_evaluation(settings, int(self.agent.counters.updates))
            state.new_evaluation = dataclasses.asdict(result) if result else None
        self.logs.scalars(scalars, state.steps)
        self.checkpointer.keep_if_best()

    def _play(self, evaluator: Evaluator) -> Evaluation:
        with self._saving_on_failure():
            result, at_bounds = evaluator.evaluate()
            self.diagnosis.after_evaluation(result, at_bounds, evaluator.random_returns)
            if self.config.run.video:
                self.logs.tensorboard.clip(*evaluator.clip(), self.state.steps)
        return result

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
        self.logs.scalars(metrics, state.steps)
        self.diagnosis.after_log(metrics)
        if self.config.run.histograms:
            self.logs.tensorboard.histograms(self.agent.networks(), state.steps)

        if self.held_out_loss and state.last_metric is not None:
            metrics[self.config.run.metric.tag] = state.last_metric
        evaluation = Evaluation(**state.new_evaluation) if state.new_evaluation else None
        state.new_evaluation = None
        progress = Progress(
            steps=state.steps,
            total_steps=self.config.run.steps,
            updates=updates,
            seconds=state.seconds,
            episode_return=state.episode_return,
            eval_return=state.last_return,
            best_return=self.checkpointer.best_return,
            metrics=metrics | (_scalars_of(evaluation) if evaluation else {}),
            evaluation=evaluation,
        )
        self.display.show(progress)
        with self._saving_on_failure(), connected(progress, self.controls):
            answers = [callback(progress) for callback in self.callbacks]
        return not any(answer is False or answer is np.False_ for answer in answers)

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


def _scalars_of(result: Evaluation) -> dict[str, float]:
    scalars = {"eval/return": result.mean_return, "eval/length": result.mean_length}
    return scalars | {f"eval_info/{key}": value for key, value in result.info.items()}
