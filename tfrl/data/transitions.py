"""Cutting stored steps into what a replay algorithm learns from."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.leaves import MASK
from tfrl.networks.torso import EPISODE_START, PICKED
from tfrl.types import Arrays


class Transitions(NamedTuple):
    """A batch `[N, ...]`, of arrays or of tensors.

    With memory, `inputs` and `next_inputs` hold the sequences that lead up to them. Networks read
    those, and give N rows all the same.
    """

    inputs: dict[str, Any]
    action: Any
    reward: Any  # from a buffer, `[N, n_steps]`; for an update, their discounted sum
    terminated: Any
    next_inputs: dict[str, Any]
    weight: Any  # corrects for sampling that is not uniform
    discount: Any = None  # gamma, to the power of the steps up to `next_inputs`


class Steps(Protocol):
    """Rows of inputs. Most are steps, with an action; an episode's final observation is none."""

    @property
    def inputs(self) -> Mapping[str, Any]: ...

    def around(self, rows: np.ndarray, before: int, after: int) -> np.ndarray:
        """`[..., before + 1 + after]`: each of these steps amid its neighbours in time."""

    def is_step(self, rows: np.ndarray) -> np.ndarray: ...

    def actions(self, rows: np.ndarray) -> np.ndarray: ...

    def outcomes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rewards, and whether they terminated. Those of a row that is no step may be anything."""


@dataclasses.dataclass(frozen=True)
class Window:
    """How far a transition looks ahead, and how many steps pass through a memory together.

    A sequence's first half only warms the memory up, and its second half is learnt from.
    """

    gamma: float
    n_steps: int = 1
    sequence_steps: int = 0

    @classmethod
    def of(cls, config: Config) -> "Window":
        settings: Any = config.algorithm
        has_memory = config.network.memory != "none"
        return cls(settings.gamma, settings.n_steps, settings.sequence_steps * has_memory)

    @property
    def learnt(self) -> int:
        """How many transitions come of each row that is drawn."""
        return self.sequence_steps // 2 or 1

    def cut(self, steps: Steps, drawn: np.ndarray) -> Transitions:
        """From rows `[U, B]` that are steps, U batches of `B * learnt` transitions."""
        history = self.sequence_steps // 2
        rows = steps.around(drawn, history, self.learnt - 1 + self.n_steps)
        is_step = steps.is_step(rows)
        # Times index the windows as if they were laid end to end.
        now = np.arange(history, rows.size, rows.shape[-1]).reshape(*drawn.shape, 1)
        if self.learnt > 1:
            now = now + _in_turn(is_step[..., history : history + self.learnt])

        ahead = now[..., None] + np.arange(self.n_steps)
        counts = np.logical_and.accumulate(is_step.take(ahead), axis=-1)
        rewards, terminated = steps.outcomes(rows.take(ahead))
        taken = counts.sum(axis=-1)
        inputs, next_inputs = (
            self._inputs(steps, rows, is_step, times) for times in (now, now + taken)
        )
        return Transitions(
            inputs,
            steps.actions(_flat(rows.take(now))),
            _flat(np.where(counts, rewards, np.float32(0))),
            _flat((terminated & counts).any(axis=-1)),
            next_inputs,
            weight=np.ones(_flat(now).shape, np.float32),
            discount=_flat(self.gamma**taken).astype(np.float32),
        )

    def _inputs(
        self, steps: Steps, rows: np.ndarray, is_step: np.ndarray, times: np.ndarray
    ) -> Arrays:
        picked = _flat(rows.take(times))
        if not self.sequence_steps:
            return {name: x.take(picked, axis=0) for name, x in steps.inputs.items()}
        inputs = {
            name: x.take(picked if name == MASK else _flat(rows), axis=0)
            for name, x in steps.inputs.items()
        }
        starts = _flat(~np.roll(is_step, 1, axis=-1))
        return inputs | {EPISODE_START: starts, PICKED: (times % rows.shape[-1]).astype(np.int32)}


def joined(*blocks: Transitions) -> Transitions:
    """Blocks of batches `[U, N, ...]` as one, with larger batches."""
    return tf.nest.map_structure(lambda *parts: np.concatenate(parts, axis=1), *blocks)


def _in_turn(usable: np.ndarray) -> np.ndarray:
    """Along the last axis, the places that are usable, repeated until they fill it."""
    turns = np.arange(usable.shape[-1]) % usable.sum(axis=-1, keepdims=True).clip(1)
    return np.take_along_axis(np.argsort(~usable, axis=-1, kind="stable"), turns, axis=-1)


def _flat(values: np.ndarray) -> np.ndarray:
    """From `[U, B, T, ...]` to `[U, B * T, ...]`."""
    return values.reshape(len(values), -1, *values.shape[3:])
