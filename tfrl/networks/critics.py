"""Twin action-value networks."""

import math

import keras
import tensorflow as tf

from tfrl.config.settings import NetworkSettings
from tfrl.networks.actions import join_last
from tfrl.networks.encoders import Encoder
from tfrl.networks.layers import numbered
from tfrl.networks.policy import PolicyNetwork
from tfrl.types import State, Tensors


class TwinDense(keras.Layer):
    """Two independent dense layers as one batched product: `[2, N, width]` to `[2, N, units]`."""

    def __init__(self, units: int, activation: str | None = None) -> None:
        super().__init__()
        self._units, self._activation = units, keras.activations.get(activation)

    def build(self, input_shape: tuple[int, ...]) -> None:
        limit = 1 / math.sqrt(input_shape[-1])
        uniform = keras.initializers.RandomUniform(-limit, limit)
        self.kernel = self.add_weight(shape=(2, input_shape[-1], self._units), initializer=uniform)
        self.bias = self.add_weight(shape=(2, 1, self._units), initializer="zeros")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return self._activation(tf.matmul(inputs, self.kernel) + self.bias)


class TwinCritics(keras.Model):
    """Two critics on one encoder. They read an action's continuous and score each joint choice."""

    def __init__(self, settings: NetworkSettings, policy: PolicyNetwork) -> None:
        super().__init__()
        self.encoder = Encoder(policy.spaces.observations, settings.encoder)
        self.stack = [TwinDense(units, settings.activation) for units in settings.hidden]
        self.stack.append(TwinDense(math.prod(policy.codec.parts)))
        self.built = True
        self.call(
            policy.scaled(policy.initial_inputs(1)), tf.zeros([1, policy.codec.continuous_size])
        )

    def call(self, scaled: Tensors, continuous: tf.Tensor) -> tf.Tensor:
        """Values `[2, N, joint choices]`."""
        features = tf.stack([join_last([self.encoder.call(scaled), continuous])] * 2)
        for layer in self.stack:
            features = layer(features)
        return features

    def state(self) -> State:
        weights = (weight for layer in self.stack for weight in layer.weights)
        return {"encoder": self.encoder.state(), "twins": numbered(weights)}
