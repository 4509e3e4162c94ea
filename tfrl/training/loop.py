"""The training loop: advance, and then log, evaluate and save as each falls due."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfrl.algorithms.sac import SoftActorCritic
from tfrl.config.settings import Config
from tfrl.envs.steps import Episodes
from tfrl.errors import RunError
from tfrl.learning.learner import Learner
from tfrl.runs.display import Display
from tfrl.runs.progress import Callback, Progress
from tfrl.runs.summary_writer import SummaryWriter
from tfrl.trainers.metrics import HostMetrics
from tfrl.trainers.trainer import Trainer
from tfrl.training.checkpointer import Checkpointer, LoopState
from tfrl.training.evaluator import Evaluator
from tfrl.training.signals import StopRequest

_PROFILED_UPDATES = 5


@dataclasses.dataclass
class Loop:
    config: Config
    learner: Learner | SoftActorCritic
    trainer: Trainer
    evaluator: Evaluator | None
    records: Checkpointer
    board: SummaryWriter
    display: Display
    standing: LoopState
    stop: StopRequest
    callbacks: Sequence[Callback]

    def __post_init__(self) -> None:
        self._measures, self._episodes = HostMetrics(), Episodes()
        self._ticked = self._saved = time.monotonic()
        self._last_log = self.standing.steps, self._ticked, int(self.learner.counters.updates)
        self._wants_profile = self.config.run.profile

    def run(self) -> dict[str, Any]:
        """Train to the end, export, and return the summary."""
        self._train()
        if self.standing.evaluated_at != self.standing.steps:
            self._evaluate()
        self.save()
        self.records.export()
        return self.records.summarize(finished=self.standing.steps >= self.config.run.steps)

    def save(self) -> None:
        self._tick()
        self.records.save(self.trainer.state(), self.board.state())
        self._saved = time.monotonic()

    def _train(self) -> None:
        settings, standing = self.config.run, self.standing
        if settings.init_from and standing.evaluated_at is None:
            self._evaluate()
        while True:
            if standing.steps >= self._next_evaluation():
                self._evaluate()
            if standing.steps >= self._next_log() > standing.logged_at and not self._log():
                return
            if standing.steps >= settings.steps:
                return
            self._check_for_signal()
            if time.monotonic() - self._saved >= settings.checkpoint_seconds:
                self.save()
            if self._wants_profile and self.learner.counters.updates > 1:
                self._profile()
            else:
                self._advance(min(self._next_log(), self._next_evaluation()))

    def _next_log(self) -> int:
        return self._next(self.standing.logged_at, self.config.run.log_every)

    def _next_evaluation(self) -> int | float:
        last, settings = self.standing.evaluated_at or 0, self.config.run
        if self.evaluator is None or last >= settings.steps:
            return math.inf
        return self._next(last, settings.eval_every or settings.steps)

    def _next(self, last: int, every: int) -> int:
        return min((last // every + 1) * every, self.config.run.steps)

    def _advance(self, until_steps: float) -> None:
        try:
            self.trainer.advance(int(until_steps))
        finally:
            # If an env failed inside the graph, this raises its error in place of TensorFlow's.
            self.standing.steps = int(self.learner.counters.steps)
            self._episodes.merge(self.trainer.take_episodes())
        sums = self.learner.meter.take()
        if bad := [name for name, (total, _) in sums.items() if not math.isfinite(total)]:
            raise RunError(
                f"{', '.join(bad)} became NaN or infinite on {self.config.env.id}. Lower "
                "optimizer.learning_rate, or normalise the observations and rewards."
            )
        self._measures.merge(sums | self.trainer.take_measures())
        self.display.advance(self.standing.steps)

    def _profile(self) -> None:
        self._wants_profile = False
        last = int(self.learner.counters.updates) + _PROFILED_UPDATES
        with tf.profiler.experimental.Profile(str(self.board.folder)):
            while (
                self.learner.counters.updates < last and self.standing.steps < self.config.run.steps
            ):
                self._check_for_signal()
                with tf.profiler.experimental.Trace("update", step_num=self.standing.steps, _r=1):
                    self._advance(self.standing.steps + 1)

    def _evaluate(self) -> None:
        if self.evaluator is None:
            return
        standing = self.standing
        with self._saving_on_failure():
            result = self.evaluator.evaluate()
            if self.config.run.video:
                self.board.clip(*self.evaluator.clip(), standing.steps)
        standing.evaluated_at, standing.last_return = standing.steps, result.mean_return
        scalars = {"eval/return": result.mean_return, "eval/length": result.mean_length}
        scalars |= {f"eval_info/{key}": value for key, value in result.info.items()}
        self.board.scalars(scalars, standing.steps)
        self.records.keep_if_best(result.mean_return)

    def _log(self) -> bool:
        """Log, and say whether every callback lets the run go on."""
        self._tick()
        standing, episodes, updates = (
            self.standing,
            self._episodes,
            int(self.learner.counters.updates),
        )
        steps_before, time_before, updates_before = self._last_log
        self._last_log, self._episodes = (standing.steps, self._ticked, updates), Episodes()
        seconds = max(self._ticked - time_before, 1e-9)
        metrics = self._measures.take_means() | {
            "speed/steps_per_second": (standing.steps - steps_before) / seconds,
            "speed/updates_per_second": (updates - updates_before) / seconds,
        }
        if episodes.count:
            standing.episode_return = episodes.total_return / episodes.count
            metrics["episode/return"] = standing.episode_return
            metrics["episode/length"] = episodes.total_length / episodes.count
            metrics |= {f"info/{key}": value for key, value in episodes.info_means.items()}
        standing.logged_at = standing.steps
        self.board.scalars(metrics, standing.steps)
        if self.config.run.histograms:
            self.board.histograms(self.learner.networks(), standing.steps)

        progress = Progress(
            steps=standing.steps,
            total_steps=self.config.run.steps,
            updates=updates,
            seconds=standing.seconds,
            episode_return=standing.episode_return,
            eval_return=standing.last_return,
            best_return=self.records.best_return,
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
        self.standing.seconds += self._ticked - before
