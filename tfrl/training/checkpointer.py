"""What a run keeps on disk: checkpoints, the summary and the export."""

import contextlib
import dataclasses
import importlib.metadata
import logging
import platform
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.errors import InputError, RunError
from tfrl.inference.metadata import Metadata, read_metadata
from tfrl.inference.saved_model import export_checkpoint
from tfrl.inference.versions import newest_version
from tfrl.learning.agent import Agent
from tfrl.planning.plan import Plan
from tfrl.runs.folder import RunFolder
from tfrl.runs.space_json import spaces_to_json
from tfrl.training.loop_state import LoopState
from tfrl.types import State

log = logging.getLogger("tfrl")

_PACKAGES = ("tfrl", "tensorflow", "keras", "gymnasium", "numpy")


class Checkpointer:
    def __init__(self, plan: Plan, folder: RunFolder, agent: Agent, state: LoopState) -> None:
        self._folder, self._agent, self._state = folder, agent, state
        self._about = {
            "config": plan.config.model_dump(),
            "spaces": spaces_to_json(plan.facts.spaces),
            "wrappers_left_out": plan.eval_facts.wrappers_left_out,
        }
        self._versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        self._metric, self.check_folder = plan.config.run.metric, folder.check_held
        # If the best checkpoint has been lost, no worse policy may take the place of its export.
        best = folder.checkpoints.best() or self._newest_export()
        self.best_return = best.get("score")
        self._best_metric = best.get("metric", self.best_return)
        limit, cut_at = plan.config.run.eval_max_steps, plan.eval_facts.cut_at
        if "config" in best and cut_at(best["config"]["run"]["eval_max_steps"]) != cut_at(limit):
            log.warning("run.eval_max_steps has changed, so the best policy is chosen afresh.")
            self._best_metric = None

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
        """The best policy or, if there is none, the last."""
        if self.best_return is not None or self._best_metric is not None:
            if self.export_best():
                return
            log.warning("The best checkpoint is lost, so the last policy is exported if none was.")
            if self._newest_export():
                return
        last = self.header() | {"learner": {"networks": self._agent.networks()}}
        export_checkpoint(last, self._folder.saved_model, force=True)

    def export_best(self) -> Path | None:
        best = self._folder.checkpoints.best()
        return export_checkpoint(best, self._folder.saved_model, force=True) if best else None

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

    def _newest_export(self) -> Metadata:
        with contextlib.suppress(InputError):
            if version := newest_version(self._folder.saved_model):
                return read_metadata(version)
        return {}
