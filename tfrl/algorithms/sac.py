"""Soft actor-critic (arXiv 1812.05905), with the exact expectation over discrete choices."""

import math
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfrl import losses
from tfrl.config.algorithms import OffPolicySettings
from tfrl.config.settings import Config
from tfrl.data.replay import Transitions
from tfrl.learning.counters import Counters, GraphMetrics
from tfrl.learning.optimizer import Optimizer, gradients_of
from tfrl.networks.critics import TwinCritics
from tfrl.networks.normalizers import RewardNormalizer
from tfrl.networks.policy import PolicyNetwork
from tfrl.seeds import derive_seed
from tfrl.spaces import Spaces
from tfrl.types import State, Tensors
from tfrl.variables import RandomStream


class Proposal(NamedTuple):
    """What the policy would do, for N observations."""

    continuous: tf.Tensor  # [N, real size], a sample
    probs: tf.Tensor  # [N, joint choices]
    entropy: (
        tf.Tensor
    )  # [N], exact for the choices and estimated from the sample for the continuous


class SoftActorCritic:
    def __init__(self, config: Config, spaces: Spaces) -> None:
        assert isinstance(config.algorithm, OffPolicySettings)
        settings = self._settings = config.algorithm
        self.policy = PolicyNetwork(config, spaces)
        self.critics = TwinCritics(config.network, self.policy)
        self.targets = TwinCritics(config.network, self.policy)
        self.targets.set_weights(self.critics.get_weights())
        self.log_temperature = keras.Variable(math.log(settings.initial_temperature))
        self.rewards = RewardNormalizer(settings)
        self.counters, self.meter = Counters(config.run.steps), GraphMetrics()
        self._random = RandomStream(derive_seed(config.run.seed, "updates"))
        self._optimizers = {
            name: Optimizer(variables, config.optimizer, self.counters, rate)
            for name, variables, rate in (
                ("actor", self.policy.trainable_variables, None),
                ("critics", self.critics.trainable_variables, settings.critic_learning_rate),
                ("temperature", [self.log_temperature], settings.temperature_learning_rate),
            )
        }

    def update(self, batch: Transitions) -> tf.Tensor:
        """One step for the critics, the actor and the temperature. Returns the TD errors `[N]`."""
        shape = [2, batch.reward.shape[0], self.policy.codec.continuous_size]
        next_noise, noise = tf.unstack(tf.random.stateless_normal(shape, self._random.take()[0]))

        targets = self.critic_targets(batch, next_noise)
        with tf.GradientTape() as tape:
            critic_loss, q_values = self.critic_loss(batch, targets)
        gradients = gradients_of(tape, critic_loss, self.critics.trainable_variables)
        critic_norm = self._optimizers["critics"].apply(gradients)

        with tf.GradientTape() as tape:
            actor_loss, entropy = self.actor_loss(batch.inputs, noise)
        gradients = gradients_of(tape, actor_loss, self.policy.trainable_variables)
        actor_norm = self._optimizers["actor"].apply(gradients)

        with tf.GradientTape() as tape:
            temperature_loss = losses.temperature_loss(
                self.log_temperature.value, entropy, self._settings.target_entropy
            )
        gradients = gradients_of(tape, temperature_loss, [self.log_temperature])
        self._optimizers["temperature"].apply(gradients)

        for target, critic in zip(self.targets.weights, self.critics.weights, strict=True):
            if target.trainable:
                target.assign_add(self._settings.tau * (critic.value - target.value))
        self.counters.updates.assign_add(1)
        self.meter.add(
            {
                "loss/critic": critic_loss,
                "loss/policy": actor_loss,
                "loss/temperature": temperature_loss,
                "loss/entropy": tf.reduce_mean(entropy),
                "train/temperature": self._temperature(),
                "train/q_value": tf.reduce_mean(q_values),
                "train/gradient_norm": actor_norm,
                "train/critic_gradient_norm": critic_norm,
                "train/learning_rate": self._optimizers["actor"].learning_rate(),
            }
        )
        return tf.reduce_mean(tf.abs(q_values - targets), axis=0)

    def critic_targets(self, batch: Transitions, noise: tf.Tensor) -> tf.Tensor:
        next_values, _ = self._soft_values(self.targets, batch.next_inputs, noise)
        bootstrap_value = tf.where(batch.terminated, 0.0, next_values)
        return self.rewards(batch.reward) + self._settings.gamma * bootstrap_value

    def critic_loss(self, batch: Transitions, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss, and the values `[2, N]` of the actions that were taken."""
        parts = self.policy.codec.parts
        choices, continuous = self.policy.codec.split(batch.action)
        strides = np.array([math.prod(parts[i + 1 :]) for i in range(len(parts))], np.int32)
        taken = tf.one_hot(tf.reduce_sum(choices * strides, axis=1), math.prod(parts))
        q_values = tf.reduce_sum(
            self.critics(self.policy.normalizer(batch.inputs), continuous) * taken, -1
        )
        weights = batch.weight / batch.weight.shape[0]
        return losses.soft_critic_loss(q_values, targets, weights), q_values

    def actor_loss(self, inputs: Tensors, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The loss, and the policy's entropy `[N]`."""
        values, entropy = self._soft_values(self.critics, inputs, noise)
        return -tf.reduce_mean(values), entropy

    def networks(self) -> State:
        return self.policy.state() | {
            "critics": self.critics.state(),
            "targets": self.targets.state(),
            "log_temperature": self.log_temperature.value,
            "reward_scaler": self.rewards.state(),
        }

    def state(self) -> State:
        return {
            "networks": self.networks(),
            "optimizers": {name: one.state() for name, one in self._optimizers.items()},
            "clock": self.counters.state(),
            "random": self._random.counter,
        }

    def _temperature(self) -> tf.Tensor:
        return tf.exp(self.log_temperature.value)

    def _soft_values(
        self, critics: TwinCritics, inputs: Tensors, noise: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        continuous, probs, entropy = self._propose(inputs, noise)
        q_values = critics(self.policy.normalizer(inputs), continuous)
        return losses.soft_value(q_values, probs, entropy, self._temperature()), entropy

    def _propose(self, inputs: Tensors, noise: tf.Tensor) -> Proposal:
        parameters, _ = self.policy.call(inputs, memory={})
        distribution = self.policy.distribution(parameters, inputs)
        continuous, log_prob = distribution.squashed_sample(noise)
        joint_log_probs = distribution.joint_log_probs()
        probs = tf.exp(joint_log_probs)
        return Proposal(
            continuous, probs, -tf.reduce_sum(probs * joint_log_probs, axis=1) - log_prob
        )
