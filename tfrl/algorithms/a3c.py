"""Asynchronous advantage actor-critic (arXiv 1602.01783, algorithm S3).

Each actor computes `gradients` with a local copy, and `update` applies them to the shared network.
"""

from typing import Any

import tensorflow as tf

from tfrl.algorithms.a2c import A2C
from tfrl.data.rollout import Rollout
from tfrl.learning.replicas import Gradients
from tfrl.networks.actor_critic import ActorCritic
from tfrl.returns import discounted_returns


class A3C(A2C):
    make_policy = staticmethod(ActorCritic)

    def gradients(self, rollout: Rollout) -> Gradients:
        return self.optimizer.gradients(self.loss, rollout, rollout.valid)

    def update(self, sent: Any) -> None:
        gradients, metrics, any_valid = sent
        norm = tf.linalg.global_norm([variable.value for variable in self.optimizer.variables])
        self.optimizer.apply(gradients, metrics | {"train/weight_norm": norm}, any_valid)

    def value_targets(
        self, rollout: Rollout, values: tf.Tensor, advantages: tf.Tensor
    ) -> tf.Tensor:
        """The n-step return, whatever lambda is."""
        flags = rollout.terminated, rollout.truncated
        return discounted_returns(rollout.reward, values, *flags, self.settings.gamma)
