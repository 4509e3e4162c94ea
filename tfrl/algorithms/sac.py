"""Soft actor-critic (arXiv 1812.05905), with the exact expectation over discrete choices."""

import math

import keras
import tensorflow as tf

from tfrl import losses
from tfrl.config.settings import Config
from tfrl.data.transitions import Transitions
from tfrl.learning.learner import Context
from tfrl.learning.optimizer import ActorOptimizer, Optimizer
from tfrl.learning.targets import update_target
from tfrl.leaves import MASK
from tfrl.networks.critics import TwinCritics
from tfrl.networks.heads import SquashedHead
from tfrl.networks.policy import PolicyNetwork
from tfrl.spaces import Spaces
from tfrl.types import Tensors


class SAC:
    @staticmethod
    def make_policy(config: Config, spaces: Spaces) -> PolicyNetwork:
        return PolicyNetwork(config, spaces, SquashedHead())

    def __init__(self, context: Context) -> None:
        settings = self.settings = context.settings
        self.context, self.actor = context, context.policy
        self._imitates = bool(settings.imitation_weight)
        self.critics, self.targets = TwinCritics(self.actor), TwinCritics(self.actor)
        update_target(self.targets, self.critics)
        self.log_temperature = keras.Variable(math.log(settings.initial_temperature))
        self.actor_optimizer = ActorOptimizer(context, self.actor)
        self.critic_optimizer = Optimizer(context, self.critics, settings.critic_learning_rate)
        self.temperature_optimizer = ActorOptimizer(
            context, self.log_temperature, settings.temperature_learning_rate
        )

    def update(self, batch: Transitions) -> tf.Tensor:
        """One step for the critics and, once in `policy_delay`, for the actor and temperature."""
        shape = [2, batch.reward.shape[0], self.actor.codec.continuous_size]
        seed = self.context.random.take()[0]
        next_noise, noise = tf.unstack(tf.random.stateless_normal(shape, seed))
        errors = self.update_critics(batch, next_noise)
        delay = self.settings.policy_delay
        self.context.counters.every(delay, lambda: self.update_actor(batch, noise))
        return errors

    def update_critics(self, batch: Transitions, noise: tf.Tensor) -> tf.Tensor:
        """Returns the TD errors `[N]`."""
        targets = self.critic_targets(batch, noise)
        with tf.GradientTape() as tape:
            loss, q_values = self.critic_loss(batch, targets)
        norm = self.critic_optimizer.minimize(loss, tape)
        update_target(self.targets, self.critics, self.settings.tau)
        self.context.metrics.add(
            {
                "loss/critic": loss,
                "train/q_value": tf.reduce_mean(q_values),
                "train/critic_gradient_norm": norm,
            }
        )
        return tf.reduce_mean(tf.abs(q_values - targets), axis=0)

    def update_actor(self, batch: Transitions, noise: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss, entropy = self.actor_loss(batch.inputs, noise)
            if self._imitates:
                loss += self.settings.imitation_weight * self.imitation_loss(batch)
        norm = self.actor_optimizer.minimize(loss, tape)

        with tf.GradientTape() as tape:
            temperature_loss = losses.temperature_loss(
                self.log_temperature.value, entropy, self.settings.target_entropy
            )
        self.temperature_optimizer.minimize(temperature_loss, tape)
        self.context.metrics.add(
            {
                "loss/policy": loss,
                "loss/temperature": temperature_loss,
                "loss/entropy": tf.reduce_mean(entropy),
                "train/temperature": tf.exp(self.log_temperature.value),
                "train/gradient_norm": norm,
                "train/learning_rate": self.actor_optimizer.learning_rate(),
            }
        )

    def value(self, inputs: Tensors) -> tf.Tensor:
        """The lower critic's, over the discrete choices and at the continuous entries' mode."""
        distribution = self.actor.head.distribution(self.actor.call(inputs), inputs.get(MASK))
        q_values = self.critics.by_choice(inputs, tf.tanh(distribution.mean))
        return losses.soft_value(q_values, tf.exp(distribution.joint_log_probs()), 0.0, 0.0)

    def critic_targets(self, batch: Transitions, noise: tf.Tensor) -> tf.Tensor:
        next_values, _ = self._soft_values(self.targets, batch.next_inputs, noise)
        return batch.reward + batch.discount * tf.where(batch.terminated, 0.0, next_values)

    def critic_loss(self, batch: Transitions, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss, and the values `[2, N]` of the actions that were taken."""
        q_values = self.critics.call(batch.inputs, batch.action)
        weights = batch.weight / batch.weight.shape[0]
        return losses.soft_critic_loss(q_values, targets, weights), q_values

    def actor_loss(self, inputs: Tensors, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss, and the policy's entropy `[N]`."""
        values, entropy = self._soft_values(self.critics, inputs, noise)
        return -tf.reduce_mean(values), entropy

    def imitation_loss(self, batch: Transitions) -> tf.Tensor:
        """It keeps the actor near the actions whose values the critics have seen."""
        outputs, mask = self.actor.call(batch.inputs), batch.inputs.get(MASK)
        return -tf.reduce_mean(self.actor.head.log_prob(outputs, mask, batch.action))

    def _soft_values(
        self, critics: TwinCritics, inputs: Tensors, noise: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The entropy is exact for the discrete parts, and from one sample for the continuous."""
        distribution = self.actor.head.distribution(self.actor.call(inputs), inputs.get(MASK))
        continuous, log_prob = distribution.squashed_sample(noise)
        joint_log_probs = distribution.joint_log_probs()
        probs = tf.exp(joint_log_probs)
        entropy = -tf.reduce_sum(probs * joint_log_probs, axis=1) - log_prob
        q_values = critics.by_choice(inputs, continuous)
        temperature = tf.exp(self.log_temperature.value)
        return losses.soft_value(q_values, probs, entropy, temperature), entropy
