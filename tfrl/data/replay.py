"""Uniform replay, in arrays that are allocated once."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np

from tfrl.data.frames import FrameStacks
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Transitions, Window
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED
from tfrl.types import Arrays, State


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

    `blank` has one step's inputs, and `stacked` names those that are stacks of frames.
    """

    def __init__(
        self,
        blank: Arrays,
        action_size: int,
        env_count: int,
        capacity: int,
        window: Window,
        stacked: Collection[str] = (),
    ) -> None:
        self.blank, self.env_count, self.window = blank, env_count, window
        self.size = (-(-capacity // env_count) + 1) * env_count
        self.inputs = {name: self._allocate(name, name in stacked) for name in blank}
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
        slots = (self.written + np.arange(shape[0] * shape[1]).reshape(shape)) % self.size
        self._valid += int(rollout.valid.sum() - self.is_step(slots).sum())
        for name, stored in self.inputs.items():
            if isinstance(stored, FrameStacks):
                stored.write(self.written, np.concatenate(rollout.inputs[name]))
            else:
                stored[slots] = rollout.inputs[name]
        self.action[slots[:-1]] = rollout.action
        self.reward[slots[:-1]] = rollout.reward
        ending = np.where(rollout.truncated, TRUNCATED, RUNNING)
        ending = np.where(rollout.terminated, TERMINATED, ending)
        self.status[slots[:-1]] = np.where(rollout.valid, ending, RESET)
        self.status[slots[-1]] = RESET  # no action has been taken there yet
        self.written += rollout.valid.size
        return slots

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        slots = generator.integers(self.filled, size=(shape[0], shape[1] // self.window.learnt))
        while (again := ~self.is_step(slots)).any():
            slots[again] = generator.integers(self.filled, size=again.sum())
        return self.window.cut(self, slots)

    def around(self, rows: np.ndarray, before: int, after: int) -> np.ndarray:
        """Past the newest row lies the oldest, so a window stops there."""
        newest = (self.written + self.env_count - 1 - rows) % self.size // self.env_count
        moves = np.minimum(np.arange(-before, after + 1), newest[..., None])
        return (rows[..., None] + moves * self.env_count) % self.size

    def is_step(self, rows: np.ndarray) -> np.ndarray:
        return self.status.take(rows) != RESET

    def actions(self, rows: np.ndarray) -> np.ndarray:
        return self.action.take(rows, axis=0)

    def outcomes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.reward.take(rows), self.status.take(rows) == TERMINATED

    def report(self, errors: np.ndarray) -> None:
        pass

    def state(self) -> State:
        return {"written": self.written} | {
            name: x.state() if isinstance(x, FrameStacks) else x[: self.filled]
            for name, x in self._arrays().items()
        }

    def restore(self, state: State) -> None:
        """Each input takes the form in which it was saved."""
        self.written = state["written"]
        self.inputs = {x: self._allocate(x, isinstance(state[x], Mapping)) for x in self.blank}
        for name, stored in self._arrays().items():
            if isinstance(stored, FrameStacks):
                stored.restore(state[name])
            else:
                stored[: self.filled] = state[name]
        self._valid = int(np.count_nonzero(self.status != RESET))

    def _allocate(self, name: str, is_stacked: bool) -> Any:
        if is_stacked:
            return FrameStacks(self.blank[name], self.size, self.env_count)
        return rows_like(self.blank[name], self.size)

    def _arrays(self) -> dict[str, Any]:
        return self.inputs | {"action": self.action, "reward": self.reward, "status": self.status}


def rows_like(blank: np.ndarray, count: int) -> np.ndarray:
    """Zeroed pages cost no memory until they are written."""
    return np.zeros((count, *blank.shape), blank.dtype)
