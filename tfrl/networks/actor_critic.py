"""A policy with a state-value function, on a torso that is shared or its own."""

from typing import NamedTuple

import keras
import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.layers import TORSO_GAIN, dense, numbered
from tfrl.networks.policy import PolicyNetwork, merge_time
from tfrl.networks.torso import Torso
from tfrl.spaces import Spaces
from tfrl.types import State, Tensors


class Prediction(NamedTuple):
    distribution: ActionDistribution  # [T, B]
    entropy: tf.Tensor  # [T, B]
    values: tf.Tensor  # [T, B], or [T + 1, B] from `replay`
    memory: Tensors  # after the last row


class ActorCritic(keras.Model):
    """With `detach_heads`, values and entropies train their heads and not the policy's torso."""

    def __init__(self, config: Config, spaces: Spaces, detach_heads: bool = False) -> None:
        super().__init__()
        settings = config.network
        self._detach_heads = detach_heads
        self.policy = PolicyNetwork(config, spaces)
        self.value_torso = None if settings.shared else Torso(spaces, settings, TORSO_GAIN, "value")
        self.value_head = dense(settings, 1, gain=1.0)
        self.built = True
        one_row = {name: x[None] for name, x in self.policy.initial_inputs(1).items()}
        self.unroll(one_row, self.initial_memory(1))

    def call(
        self, inputs: Tensors, *, memory: Tensors, noisy: bool = False
    ) -> tuple[tf.Tensor, Tensors]:
        """One step of acting. A critic with a memory of its own has to follow along."""
        parameters, after = self.policy.call(inputs, memory=memory, noisy=noisy)
        if self.value_torso and self.value_torso.memory:
            after |= self.value_torso(self.policy.scaled(inputs), memory=memory, noisy=noisy)[1]
        return parameters, after

    def unroll(self, inputs: Tensors, memory: Tensors) -> Prediction:
        """Distributions and values of a sequence `[T, B, ...]`, from the memory at its start."""
        policy = self.policy
        flat, steps, unflatten = merge_time(inputs)
        scaled = policy.scaled(flat)

        def distribution_from(features: tf.Tensor) -> ActionDistribution:
            return policy.distribution(unflatten(policy.head(features, noisy=True)), inputs)

        features, after = policy.torso(scaled, memory=memory, steps=steps, noisy=True)
        distribution = for_entropy = distribution_from(features)
        if self._detach_heads:
            features = tf.stop_gradient(features)
            for_entropy = distribution_from(features)
        if self.value_torso:
            features, own = self.value_torso(scaled, memory=memory, steps=steps, noisy=True)
            after |= own
        values = unflatten(tf.squeeze(self.value_head(features, noisy=True), axis=1))
        return Prediction(distribution, for_entropy.entropy(), values, after)

    def replay(self, inputs: Tensors, memory: Tensors) -> Prediction:
        """`unroll` for a rollout's T + 1 rows. The last gives a value, and no gradient."""
        played = self.unroll({name: x[:-1] for name, x in inputs.items()}, memory)
        last = self.unroll({name: x[-1:] for name, x in inputs.items()}, played.memory)
        bootstrap_value = tf.stop_gradient(last.values)
        return played._replace(values=tf.concat([played.values, bootstrap_value], axis=0))

    def initial_memory(self, count: int) -> Tensors:
        own = self.value_torso.initial_memory(count) if self.value_torso else {}
        return self.policy.initial_memory(count) | own

    def state(self) -> State:
        value = {"head": numbered(self.value_head.weights)}
        if self.value_torso:
            value["trunk"] = self.value_torso.state()
        return self.policy.state() | {"value": value}
