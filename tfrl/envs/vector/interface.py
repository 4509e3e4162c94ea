"""The one interface that the collect loop steps, for host envs and graph envs alike."""

from typing import NamedTuple, Protocol

import tensorflow as tf

from tfrl.metrics import Sums
from tfrl.spaces import Spaces
from tfrl.types import State, Tensors


class TimeStep(NamedTuple):
    inputs: Tensors  # observation leaves and any mask, [B, ...]
    reward: tf.Tensor  # float32 [B]
    status: tf.Tensor  # uint8 [B]: RUNNING, TERMINATED, TRUNCATED or RESET


class VectorEnv(Protocol):
    """`count` envs that reset on the step after an episode ends, and on their first step."""

    spaces: Spaces
    count: int

    def step(self, actions: Tensors, seed: tf.Tensor, active: tf.Tensor | None = None) -> TimeStep:
        """Envs that are not `active` stand still, and report a reset step."""

    def take_episodes(self) -> Sums:
        """The episodes that ended since the last call. This raises any failure of the envs."""

    def state(self) -> State: ...

    def restore(self, state: State) -> bool:
        """Whether the envs came back exactly."""

    def interrupt(self) -> None:
        """Make a rollout on another thread end at its next step, by raising."""

    def close(self) -> None: ...
