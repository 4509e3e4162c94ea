"""Uniform replay, in arrays that are allocated once."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from tfrl.data.rollout import Rollout
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.spaces import Spaces
from tfrl.types import Arrays, State


class Transitions(NamedTuple):
    """A batch `[N, ...]`, of arrays or of tensors."""

    inputs: dict[str, Any]
    action: Any
    reward: Any
    terminated: Any
    next_inputs: dict[str, Any]
    weight: Any  # corrects for sampling that is not uniform


class Replay(Protocol):
    @property
    def ready(self) -> bool:
        """Whether there is anything to sample."""

    def add(self, rollout: Rollout) -> None:
        """Store a rollout of NumPy arrays that follows on from the last one."""

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        """A block of batches, `[updates, batch size, ...]`."""

    def report(self, errors: np.ndarray) -> None:
        """Hear the absolute TD errors of the last block."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...


class UniformReplay:
    """A first-in, first-out ring of rows with one slot for each env, laid out like a rollout.

    A transition's next observation is the same env's slot in the next row, so each observation is
    stored once. An episode's final observation has a slot too, marked as a reset step.
    """

    def __init__(self, spaces: Spaces, action_size: int, env_count: int, capacity: int) -> None:
        self.env_count = env_count
        self.size = (-(-capacity // env_count) + 1) * env_count
        # Zeroed pages cost no memory until they are written.
        self.inputs = allocate_inputs(spaces, self.size)
        self.action = np.zeros((self.size, action_size), np.float32)
        self.reward = np.zeros(self.size, np.float32)
        self.status = np.full(self.size, RESET, np.uint8)
        self.written = 0  # slots, ever
        self._valid = 0

    @property
    def ready(self) -> bool:
        return self._valid > 0

    @property
    def filled(self) -> int:
        return min(self.written + self.env_count, self.size)

    def add(self, rollout: Rollout) -> None:
        self.write(rollout)

    def write(self, rollout: Rollout) -> np.ndarray:
        """Store a rollout, and return the slots `[T + 1, B]` of its rows."""
        shape = (len(rollout.valid) + 1, self.env_count)
        slots = (self.written + np.arange(np.prod(shape)).reshape(shape)) % self.size
        self._valid += int(rollout.valid.sum() - (self.status[slots] != RESET).sum())
        for name, array in self.inputs.items():
            array[slots] = rollout.inputs[name]
        self.action[slots[:-1]] = rollout.action
        self.reward[slots[:-1]] = rollout.reward
        ending = np.where(rollout.truncated, TRUNCATED, RUNNING)
        ending = np.where(rollout.terminated, TERMINATED, ending)
        self.status[slots[:-1]] = np.where(rollout.valid, ending, RESET)
        self.status[slots[-1]] = RESET  # no action has been taken there yet
        self.written += rollout.valid.size
        return slots

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        slots = generator.integers(self.filled, size=shape)
        while (again := self.status[slots] == RESET).any():
            slots[again] = generator.integers(self.filled, size=again.sum())
        return self.gather(slots)

    def gather(self, slots: np.ndarray) -> Transitions:
        following = (slots + self.env_count) % self.size
        return Transitions(
            inputs=take_rows(self.inputs, slots),
            action=self.action.take(slots, axis=0),
            reward=self.reward.take(slots),
            terminated=self.status.take(slots) == TERMINATED,
            next_inputs=take_rows(self.inputs, following),
            weight=np.ones(slots.shape, np.float32),
        )

    def report(self, errors: np.ndarray) -> None:
        pass

    def state(self) -> State:
        arrays = {name: array[: self.filled] for name, array in self._arrays().items()}
        return arrays | {"written": self.written}

    def restore(self, state: State) -> None:
        self.written = state["written"]
        for name, array in self._arrays().items():
            array[: self.filled] = state[name]
        self._valid = int(np.count_nonzero(self.status != RESET))

    def _arrays(self) -> Arrays:
        return self.inputs | {"action": self.action, "reward": self.reward, "status": self.status}


def allocate_inputs(spaces: Spaces, rows: int) -> Arrays:
    return {x.name: np.zeros((rows, *x.shape), x.first.stored_dtype) for x in spaces.packs}


def take_rows(arrays: Arrays, rows: np.ndarray) -> Arrays:
    return {name: array.take(rows, axis=0) for name, array in arrays.items()}
