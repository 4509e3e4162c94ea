"""What the collect loop gives and every learner takes."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrl.envs.steps import RESET, TERMINATED, TRUNCATED
from tfrl.types import Tensors


class Rollout(NamedTuple):
    """T steps of B envs. Every tensor has time as its first axis and the env as its second.

    When step t ends an episode, row t + 1 of `inputs` is its true final observation, and step
    t + 1 is a reset step, which is not `valid`.
    """

    inputs: Tensors  # [T + 1, B, ...]: observation packs, any mask, and context for memory
    memory: Tensors  # [1, B, size]: the memory from before row 0
    action: tf.Tensor  # [T, B, size]: as sampled, before any clipping or rescaling
    behaviour_log_prob: tf.Tensor  # [T, B], for the algorithms that read it
    reward: tf.Tensor  # [T, B]
    running_return: tf.Tensor  # [T, B]: the discounted sum of the episode's rewards so far
    terminated: tf.Tensor  # [T, B]
    truncated: tf.Tensor  # [T, B]
    valid: tf.Tensor  # [T, B]

    @classmethod
    def of(cls, inputs: Any, memory: Any, *steps: Any, status: Any) -> "Rollout":
        """From arrays or tensors: the fields in order, with one status in place of the flags."""
        return cls(
            inputs, memory, *steps, status == TERMINATED, status == TRUNCATED, status != RESET
        )  # type: ignore[call-arg]

    @property
    def acted_on(self) -> Tensors:
        """The T rows of inputs that actions were chosen for."""
        return {name: rows[:-1] for name, rows in self.inputs.items()}
