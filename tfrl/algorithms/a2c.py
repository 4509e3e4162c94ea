"""Advantage actor-critic: one gradient step on each rollout (arXiv 1602.01783, algorithm S3)."""

from typing import Any

import tensorflow as tf

from tfrl import losses
from tfrl.config.algorithms import ActorCriticSettings
from tfrl.config.settings import Config
from tfrl.data.rollout import Rollout
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import Optimizer
from tfrl.learning.replicas import CriticFit
from tfrl.networks.actor_critic import ActorCritic
from tfrl.returns import gae
from tfrl.spaces import Spaces
from tfrl.types import Metrics


class A2C:
    @staticmethod
    def make_policy(config: Config, spaces: Spaces) -> ActorCritic:
        settings: Any = config.algorithm
        return ActorCritic(config, spaces, detach_heads=settings.non_overlapping_gradients)

    def __init__(self, context: Context) -> None:
        self.settings = context.settings
        self.optimizer = Optimizer(context, context.policy)

    def update(self, rollout: Rollout) -> None:
        self.optimizer.sgd_step(self.loss, rollout, rollout.valid)

    def loss(
        self, network: ActorCritic, rollout: Rollout, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        prediction = network.unroll(rollout.inputs, rollout.memory, bootstrap=True)
        distribution, entropy, values, _ = prediction
        outcome = rollout.reward, values, rollout.terminated, rollout.truncated
        advantages = gae(*outcome, self.settings.gamma, self.settings.gae_lambda)
        targets = self.value_targets(rollout, values, advantages)
        log_probs = distribution.log_prob(rollout.action)
        return actor_critic_objective(
            self.settings,
            policy_loss=losses.policy_gradient_loss(log_probs, advantages, weights),
            value_loss=losses.value_loss(values[:-1], targets, weights),
            entropy=losses.mean(entropy, weights),
            explained_variance=CriticFit(values[:-1], targets),
        )

    def value_targets(
        self, rollout: Rollout, values: tf.Tensor, advantages: tf.Tensor
    ) -> tf.Tensor:
        return advantages + values[:-1]


def actor_critic_objective(
    settings: ActorCriticSettings,
    *,
    policy_loss: tf.Tensor,
    value_loss: tf.Tensor,
    entropy: tf.Tensor,
    **diagnostics: tf.Tensor,
) -> tuple[tf.Tensor, Metrics]:
    """The weighted sum that every actor-critic minimises, and its terms by TensorBoard name."""
    loss = policy_loss + settings.value_weight * value_loss
    # At a weight of zero, the entropy's gradient would be computed for nothing.
    if tf.is_tensor(settings.entropy_weight) or settings.entropy_weight:
        loss -= settings.entropy_weight * entropy
    terms = {"loss/policy": policy_loss, "loss/value": value_loss, "loss/entropy": entropy}
    return loss, terms | {f"train/{name}": value for name, value in diagnostics.items()}
