"""A policy with a state-value function, on a torso that is shared or its own."""

import keras
import tensorflow as tf

from tfrl.config.settings import Config
from tfrl.errors import InputError
from tfrl.leaves import MASK
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.layers import TORSO_GAIN, dense
from tfrl.networks.policy import TRIAL_ROWS, PolicyNetwork, Prediction, merge_time
from tfrl.networks.torso import Torso
from tfrl.spaces import Spaces
from tfrl.types import Tensors


class ActorCritic(PolicyNetwork):
    """With `detach_heads`, values and entropies train their heads and not the policy's torso."""

    def __init__(self, config: Config, spaces: Spaces, detach_heads: bool = False) -> None:
        super().__init__(config, spaces)
        settings, self._detach_heads = config.network, detach_heads
        self.value_torso = None
        if not settings.shared:
            self.value_torso = Torso(spaces, settings, TORSO_GAIN, "value")
        self.value_head = dense(settings, 1, gain=1.0)
        self.value(self.initial_inputs(TRIAL_ROWS), self.initial_memory(TRIAL_ROWS))

    def step(
        self, inputs: Tensors, memory: Tensors, steps: int = 1, noisy: bool = False
    ) -> tuple[tf.Tensor, Tensors]:
        """A critic with a memory of its own follows along, if it is given that memory."""
        outputs, after = super().step(inputs, memory, steps, noisy)
        if "value" in memory and self.value_torso:
            after |= self.value_torso.call(self.normalizer(inputs), memory, steps, noisy)[1]
        return outputs, after

    def unroll(self, inputs: Tensors, memory: Tensors, bootstrap: bool = False) -> Prediction:
        """With `bootstrap`, `inputs` has T + 1 rows. The last gives a value, and no gradient."""
        if not bootstrap:
            return self._unroll(inputs, memory)
        played = self._unroll({name: x[:-1] for name, x in inputs.items()}, memory)
        last = self._unroll({name: x[-1:] for name, x in inputs.items()}, played.memory)
        if self.losses:  # Keras keeps the terms that layers added in their last call
            played = self._unroll({name: x[:-1] for name, x in inputs.items()}, memory)
        return played._replace(values=tf.concat([played.values, tf.stop_gradient(last.values)], 0))

    def value(self, inputs: Tensors, memory: Tensors) -> tf.Tensor:
        """The values `[N]` of inputs `[N, ...]`."""
        if self.value_torso and self.value_torso.memory and "value" not in memory:
            raise InputError(
                "This run's critic has a memory of its own, which a policy's state does not hold. "
                "To read values, train with network.shared set to true."
            )
        features, _ = (self.value_torso or self.torso).call(self.normalizer(inputs), memory)
        return self.value_head(features)[:, 0]

    def initial_memory(self, count: int) -> Tensors:
        own = self.value_torso.initial_memory(count) if self.value_torso else {}
        return super().initial_memory(count) | own

    def critic_layers(self) -> list[keras.Layer]:
        return [self.value_head, *([self.value_torso] if self.value_torso else [])]

    def dense_layers(self) -> list[keras.Layer]:
        own = self.value_torso.hidden if self.value_torso else []
        return [*super().dense_layers(), *reversed(own), self.value_head]

    def _unroll(self, inputs: Tensors, memory: Tensors) -> Prediction:
        flat, steps, unflatten = merge_time(inputs)
        scaled = self.normalizer(flat)

        def distribution_from(features: tf.Tensor) -> ActionDistribution:
            outputs = unflatten(self.head.call(features, training=True))
            return self.head.distribution(outputs, inputs.get(MASK))

        features, after = self.torso.call(scaled, memory, steps, noisy=True)
        distribution = for_entropy = distribution_from(features)
        if self._detach_heads:
            features = tf.stop_gradient(features)
            for_entropy = distribution_from(features)
        if self.value_torso:
            features, own = self.value_torso.call(scaled, memory, steps, noisy=True)
            after |= own
        values = unflatten(tf.squeeze(self.value_head(features, training=True), axis=1))
        return Prediction(distribution, for_entropy.entropy(), values, after)
