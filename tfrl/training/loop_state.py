"""Where the training loop stands, and whether it should end."""

import dataclasses
import uuid
from typing import Any

from tfrl.config.sections import RunSettings
from tfrl.metrics import Sums


@dataclasses.dataclass
class LoopState:
    """It is saved in each checkpoint."""

    key: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)  # for trackers
    steps: int = 0
    seconds: float = 0.0
    logged_at: int = 0
    evaluated_at: int | None = None
    episode_return: float | None = None
    last_return: float | None = None
    last_metric: float | None = None
    exact_resume: bool = True

    # Of the evaluations that were due. One that ends a run early would shift a resumed run's count.
    best_metric: float | None = None
    evaluations_without_gain: int = 0
    updates_when_counted: int = 0

    # What callbacks have yet to be told.
    new_sums: Sums = dataclasses.field(default_factory=dict)
    new_evaluation: dict[str, Any] | None = None

    seen: dict[str, Any] = dataclasses.field(default_factory=dict)  # by the diagnosis
    notices: dict[str, str] = dataclasses.field(default_factory=dict)

    def count_evaluation(self, settings: RunSettings, updates: int) -> None:
        if not settings.metric.reaches(self.best_metric, self.last_metric):
            self.best_metric, self.evaluations_without_gain = self.last_metric, 0
        elif updates > self.updates_when_counted:  # a warm-up tries nobody's patience
            self.evaluations_without_gain += 1
        self.updates_when_counted = updates

    def limit_reached(self, settings: RunSettings) -> str | None:
        """The key of the `run` section that ends the run here, if any does."""
        target, patience, seconds = settings.target, settings.patience, settings.max_seconds
        reached = {
            "target": target is not None and settings.metric.reaches(self.best_metric, target),
            "steps": self.steps >= settings.steps,
            "patience": patience and self.evaluations_without_gain >= patience,
            "max_seconds": seconds and self.seconds >= seconds,
        }
        return next(filter(reached.get, reached), None)
