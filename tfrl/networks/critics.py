"""Critics that are apart from the policy."""

import math

import keras
import numpy as np
import tensorflow as tf

from tfrl.errors import InputError
from tfrl.networks.actions import join_last
from tfrl.networks.encoders import Encoder
from tfrl.networks.layers import activate, dense
from tfrl.networks.policy import TRIAL_ROWS, PolicyNetwork
from tfrl.networks.recurrence import Memory
from tfrl.networks.torso import PICKED, Torso, picked, recall
from tfrl.types import Tensors


class TwinDense(keras.Layer):
    """Two independent dense layers as one batched product: `[2, N, width]` to `[2, N, units]`."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self._units = units

    def build(self, input_shape: tuple[int, ...]) -> None:
        limit = 1 / math.sqrt(input_shape[-1])
        uniform = keras.initializers.RandomUniform(-limit, limit)
        self.kernel = self.add_weight(shape=(2, input_shape[-1], self._units), initializer=uniform)
        self.bias = self.add_weight(shape=(2, 1, self._units), initializer="zeros", name="bias")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.matmul(inputs, self.kernel) + self.bias


class TwinCritics(keras.Model):
    """Two critics on one encoder. They take raw inputs, through the policy's normaliser.

    Any memory is their own, and they read the observation beside it (arXiv 2110.05038).
    Unless they are `by_choice`, discrete choices are an input, as continuous entries always are.
    """

    def __init__(self, policy: PolicyNetwork, by_choice: bool = True) -> None:
        super().__init__()
        settings, self._codec, self._normalizer = policy.settings, policy.codec, policy.normalizer
        self._settings, self._by_choice = settings, by_choice
        self.encoder = Encoder(policy.spaces, settings)
        self.memory = policy.torso.memory and Memory(settings.memory, settings.memory_size)
        self.stack = [TwinDense(units) for units in settings.hidden]
        self.stack.append(TwinDense(math.prod(self._codec.parts) if by_choice else 1))
        self.built = True
        inputs = policy.initial_inputs(TRIAL_ROWS) | {PICKED: tf.zeros([TRIAL_ROWS, 1], tf.int32)}
        self.call(inputs, tf.zeros([TRIAL_ROWS, self._codec.size]))

    def call(self, inputs: Tensors, action: tf.Tensor) -> tf.Tensor:
        """The values `[2, N]` of actions `[N, size]`."""
        if not self._by_choice:
            return self.by_choice(inputs, self._codec.features(action))[:, :, 0]
        parts = self._codec.parts
        discrete, continuous = self._codec.split(action)
        strides = np.array([math.prod(parts[i + 1 :]) for i in range(len(parts))], np.int32)
        taken = tf.one_hot(tf.reduce_sum(discrete * strides, axis=1), math.prod(parts))
        return tf.reduce_sum(self.by_choice(inputs, continuous) * taken, axis=-1)

    def by_choice(self, inputs: Tensors, continuous: tf.Tensor) -> tf.Tensor:
        """Values `[2, N, every combination of discrete choices]`, the last part varying fastest."""
        features = tf.stack([join_last([self._encode(inputs), continuous])] * 2)
        for layer in self.stack[:-1]:
            features = activate(layer(features), self._settings)
        return self.stack[-1](features)

    def _encode(self, inputs: Tensors) -> tf.Tensor:
        scaled = self._normalizer(inputs)
        encoded = self.encoder.call(scaled)
        if self.memory is None:
            return encoded
        if PICKED not in inputs:
            raise InputError(
                "This run's critics have a memory of their own, which a policy's state does not "
                "hold, so it gives no value."
            )
        return join_last([picked(encoded, scaled), recall(self.memory, encoded, scaled)])


class StateValue(keras.Model):
    """The values `[N]` of raw inputs, from a network with no memory."""

    def __init__(self, policy: PolicyNetwork) -> None:
        super().__init__()
        self._normalizer = policy.normalizer
        self.torso = Torso(policy.spaces, policy.settings, None, "value")
        self.head = dense(policy.settings, 1, None)
        self.built = True
        self.call(policy.initial_inputs(TRIAL_ROWS))

    def call(self, inputs: Tensors) -> tf.Tensor:
        return self.head(self.torso.call(self._normalizer(inputs), {})[0])[:, 0]
