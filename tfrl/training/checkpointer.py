"""What a run keeps on disk: checkpoints, the summary and the export."""

import dataclasses
import importlib.metadata
import platform
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.errors import RunError
from tfrl.inference.saved_model import export_checkpoint
from tfrl.learning.agent import Agent
from tfrl.planning.plan import Plan
from tfrl.runs.folder import RunFolder
from tfrl.runs.space_json import spaces_to_json
from tfrl.training.loop_state import LoopState
from tfrl.types import State

_PACKAGES = ("tfrl", "tensorflow", "keras", "gymnasium", "numpy")


class Checkpointer:
    def __init__(self, plan: Plan, folder: RunFolder, agent: Agent, state: LoopState) -> None:
        self._folder, self._agent, self._state = folder, agent, state
        self._about = {
            "config": plan.config.model_dump(),
            "spaces": spaces_to_json(plan.facts.spaces),
        }
        self._versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        best = folder.checkpoints.best() or {}
        self._metric = plan.config.run.metric
        self.best_return, self._best_metric = best.get("score"), best.get("metric")

    def header(self) -> State:
        """What every checkpoint says about its policy."""
        state = self._state
        is_scored = state.evaluated_at == state.steps
        score, metric = (state.last_return, state.last_metric) if is_scored else (None, None)
        return self._about | {"steps": state.steps, "score": score, "metric": metric}

    def keep_if_best(self) -> None:
        """A tie goes to the later policy, which has trained for longer."""
        if self._metric.reaches(self._state.last_metric, self._best_metric):
            networks = {"learner": {"networks": self._agent.networks()}}
            self._folder.checkpoints.save_best(self.header() | networks)
            self.best_return, self._best_metric = self._state.last_return, self._state.last_metric

    def save(self, trainer: State, tensorboard: State) -> None:
        learner, state = self._agent.state(), self._state
        if not all(np.isfinite(variable).all() for variable in tf.nest.flatten(learner)):
            raise RunError("The weights hold NaN or infinity. Lower optimizer.learning_rate.")
        parts = {"learner": learner, "trainer": trainer, "tensorboard": tensorboard}
        loop = {"loop": dataclasses.asdict(state)}
        self._folder.checkpoints.save(state.steps, self.header() | parts | loop)
        self.summarize(stopped_by=None)

    def export(self) -> None:
        best = self._folder.checkpoints.best()
        last = self.header() | {"learner": {"networks": self._agent.networks()}}
        export_checkpoint(best or last, self._folder.saved_model, force=True)

    def summarize(self, *, stopped_by: str | None) -> dict[str, Any]:
        state = self._state
        summary = {
            "steps": state.steps,
            "updates": int(self._agent.counters.updates),
            "seconds": state.seconds,
            "steps_per_second": state.steps / state.seconds if state.seconds else 0.0,
            "best_return": self.best_return,
            "last_return": state.last_return,
            "best_metric": self._best_metric,
            "exact_resume": state.exact_resume,
            "finished": stopped_by not in (None, "callback"),
            "stopped_by": stopped_by,
            "notices": list(state.notices.values()),
            "versions": self._versions | {"python": platform.python_version()},
        }
        self._folder.write_summary(summary)
        return summary
