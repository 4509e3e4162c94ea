"""Proximal policy optimisation (arXiv 1707.06347)."""

from typing import NamedTuple

import tensorflow as tf

from tfrl import losses
from tfrl.algorithms.a2c import actor_critic_objective
from tfrl.config.algorithms import PPOSettings
from tfrl.data.minibatches import mean_over_minibatches
from tfrl.data.rollout import Rollout
from tfrl.graphs import repeat
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import ActorOptimizer
from tfrl.networks.actor_critic import ActorCritic
from tfrl.returns import gae
from tfrl.types import Metrics, Tensors


class Batch(NamedTuple):
    inputs: Tensors
    memory: Tensors
    action: tf.Tensor
    behaviour_log_prob: tf.Tensor
    advantages: tf.Tensor
    targets: tf.Tensor
    valid: tf.Tensor


class PPO:
    Settings = PPOSettings
    make_policy = ActorCritic

    def __init__(self, context: Context) -> None:
        self.context, self.settings = context, context.settings
        self.optimizer = ActorOptimizer(
            context, context.policy, critic=context.policy.critic_layers()
        )

    def update(self, rollout: Rollout) -> None:
        settings = self.settings
        once = None if settings.recompute_advantages else self._with_advantages(rollout)
        seeds = self.context.random.take(settings.epochs)

        def sgd_step(minibatch: Batch) -> tf.Tensor:
            return self.optimizer.sgd_step(self.loss, minibatch, minibatch.valid)["train/approx_kl"]

        def epoch(index: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            batch = once or self._with_advantages(rollout)
            return mean_over_minibatches(sgd_step, batch, settings.minibatches, seeds[index])

        limit = settings.target_kl
        repeat(settings.epochs, epoch, 0.0, as_long_as=(lambda kl: kl <= limit) if limit else None)

    def loss(
        self, network: ActorCritic, batch: Batch, weights: tf.Tensor
    ) -> tuple[tf.Tensor, Metrics]:
        clip_range = self.settings.clip_range
        distribution, entropy, values, _ = network.unroll(batch.inputs, batch.memory)
        log_ratios = distribution.log_prob(batch.action) - batch.behaviour_log_prob
        log_ratios = tf.where(batch.valid, log_ratios, 0.0)  # exp could overflow on a reset step
        clipped = tf.abs(tf.exp(log_ratios) - 1) > clip_range
        return actor_critic_objective(
            self.settings,
            policy_loss=losses.clipped_surrogate_loss(
                log_ratios, batch.advantages, weights, clip_range
            ),
            value_loss=losses.value_loss(values, batch.targets, weights),
            entropy=losses.mean(entropy, weights),
            approx_kl=losses.approximate_kl(log_ratios, weights),
            clip_fraction=losses.mean(tf.cast(clipped, tf.float32), weights),
        )

    def _with_advantages(self, rollout: Rollout) -> Batch:
        settings, weights = self.settings, losses.step_weights(rollout.valid)
        values = self.context.policy.unroll(rollout.inputs, rollout.memory).values
        outcome = rollout.reward, values, rollout.terminated, rollout.truncated
        advantages = gae(*outcome, settings.gamma, settings.gae_lambda)
        targets = advantages + values[:-1]
        explained = losses.explained_variance(values[:-1], targets, weights)
        self.context.metrics.add({"train/explained_variance": explained})
        return Batch(
            rollout.acted_on,
            rollout.memory,
            rollout.action,
            rollout.behaviour_log_prob,
            losses.standardize(advantages, weights),
            targets,
            rollout.valid,
        )
