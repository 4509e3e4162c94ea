"""A dataset as steps to draw batches from, alone or beside a replay buffer."""

import dataclasses
from typing import Any

import numpy as np

from tfrl.data.replay import Replay
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Transitions, Window, joined
from tfrl.datasets.dataset import UNFINISHED, Dataset
from tfrl.envs.steps import RESET, TERMINATED
from tfrl.errors import InputError
from tfrl.networks.policy import PolicyNetwork
from tfrl.networks.torso import PREVIOUS_ACTION, PREVIOUS_REWARD
from tfrl.types import State

_HELD_OUT_SHARE = 0.1


@dataclasses.dataclass
class _Reordered:
    values: np.ndarray
    order: np.ndarray

    def take(self, rows: np.ndarray, axis: int = 0) -> np.ndarray:
        return self.values.take(self.order.take(rows), axis)


class LoggedSteps:
    """For a learner that `bootstraps`, an unfinished last step is only a final observation."""

    def __init__(
        self, dataset: Dataset, policy: PolicyNetwork, window: Window, bootstraps: bool
    ) -> None:
        self.dataset, self.window = dataset, window
        self._is_step = (dataset.status != RESET) & (
            (dataset.status != UNFINISHED) | (not bootstraps)
        )
        self.rows = np.flatnonzero(self._is_step)  # those that are drawn
        if not self.rows.size:
            raise InputError(
                "No step of the data has an outcome to learn values from. End each episode with "
                "terminated, or with a row that holds its final observation."
            )
        self.inputs: dict[str, Any] = {
            name: _Reordered(values, dataset.order) for name, values in dataset.inputs.items()
        }
        if policy.settings.previous_action:
            features = np.asarray(policy.codec.features(dataset.action))
            self.inputs[PREVIOUS_ACTION] = np.roll(features * self._is_step[:, None], 1, axis=0)
        if policy.settings.previous_reward:
            self.inputs[PREVIOUS_REWARD] = np.roll(dataset.reward, 1)

    def hold_out(self) -> np.ndarray:
        """Steps that are drawn no more: the last episodes or, if one is long, the end of that."""
        wanted = self.rows[int(len(self.rows) * (1 - _HELD_OUT_SHARE))]
        starts = self.dataset.starts
        start = starts[starts <= wanted][-1]
        count = np.searchsorted(self.rows, start if start >= wanted / 2 else wanted)
        if not count:
            raise InputError("The data have one step, so none can be held out.")
        self.rows, held_out = self.rows[:count], self.rows[count:]
        return held_out

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        drawn = generator.choice(self.rows, (shape[0], shape[1] // self.window.learnt))
        return self.window.cut(self, drawn)

    def around(self, rows: np.ndarray, before: int, after: int) -> np.ndarray:
        return (rows[..., None] + np.arange(-before, after + 1)) % len(self._is_step)

    def is_step(self, rows: np.ndarray) -> np.ndarray:
        return self._is_step.take(rows)

    def actions(self, rows: np.ndarray) -> np.ndarray:
        return self.dataset.action.take(rows, axis=0)

    def outcomes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.dataset.reward.take(rows), self.dataset.status.take(rows) == TERMINATED


class MixedReplay:
    """Half of each batch is from the logs (arXiv 2302.02948)."""

    def __init__(self, played: Replay, logged: LoggedSteps) -> None:
        self._played, self._logged = played, logged

    @property
    def ready(self) -> bool:
        return self._played.ready

    def add(self, rollout: Rollout) -> None:
        self._played.add(rollout)

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        updates, half = shape[0], shape[1] // 2
        played = self._played.sample((updates, half), generator)
        logged = self._logged.sample((updates, shape[1] - half), generator)
        # Priorities bring weights below one, and the halves are to count alike.
        weight = logged.weight * played.weight.mean(axis=1, keepdims=True)
        return joined(played, logged._replace(weight=weight))

    def report(self, errors: np.ndarray) -> None:
        self._played.report(errors[:, : errors.shape[1] // 2])

    def state(self) -> State:
        return self._played.state()

    def restore(self, state: State) -> None:
        self._played.restore(state)
