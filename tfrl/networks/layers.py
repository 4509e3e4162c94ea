"""Dense layers, plain or noisy, and the naming of a layer's weights."""

import math
from collections.abc import Iterable
from typing import Any

import keras
import tensorflow as tf

from tfrl.config.settings import NetworkSettings
from tfrl.types import State

TORSO_GAIN = math.sqrt(2)


class Dense(keras.layers.Dense):
    """A dense layer with the call signature of `NoisyDense`."""

    def call(self, inputs: tf.Tensor, noisy: bool = False) -> tf.Tensor:
        return super().call(inputs)


class NoisyDense(keras.layers.Dense):
    """A dense layer with factorised Gaussian noise on its weights (arXiv 1706.10295, section 3).

    The noise changes only in `resample`, so an update sees the weights that its rollout saw.
    """

    def __init__(self, units: int, sigma_init: float, **arguments: Any) -> None:
        super().__init__(units, **arguments)
        self._sigma_init = sigma_init

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        width = input_shape[-1]
        sigma = keras.initializers.Constant(self._sigma_init / math.sqrt(width))
        self.kernel_sigma = self.add_weight(shape=(width, self.units), initializer=sigma)
        self.bias_sigma = self.add_weight(shape=(self.units,), initializer=sigma)
        self.noise = self.add_weight(
            shape=(width + self.units,), initializer="zeros", trainable=False
        )

    def call(self, inputs: tf.Tensor, noisy: bool = False) -> tf.Tensor:
        outputs = inputs @ self.kernel + self.bias
        if noisy:
            rows, columns = self.noise[: -self.units], self.noise[-self.units :]
            outputs += ((inputs * rows) @ self.kernel_sigma + self.bias_sigma) * columns
        return self.activation(outputs)

    def resample(self, seed: tf.Tensor) -> None:
        normal = tf.random.stateless_normal(self.noise.shape, seed)
        self.noise.assign(tf.sign(normal) * tf.sqrt(tf.abs(normal)))


def dense(
    settings: NetworkSettings, units: int, gain: float | None, activation: str | None = None
) -> keras.layers.Dense:
    """Orthogonal weights of the given gain or, without one, small uniform weights."""
    initializer = (
        keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")
        if gain is None
        else keras.initializers.Orthogonal(gain)
    )
    arguments = {"activation": activation, "kernel_initializer": initializer}
    if settings.noisy:
        return NoisyDense(units, settings.sigma_init, **arguments)
    return Dense(units, **arguments)


class MLP(keras.Layer):
    """The layers of `network.hidden`."""

    def __init__(self, settings: NetworkSettings, gain: float | None) -> None:
        super().__init__()
        self.stack = [dense(settings, n, gain, settings.activation) for n in settings.hidden]
        self.built = True

    def call(self, features: tf.Tensor, noisy: bool = False) -> tf.Tensor:
        for layer in self.stack:
            features = layer(features, noisy=noisy)
        return features


def numbered(variables: Iterable[keras.Variable]) -> State:
    """Variables named by position. Keras's own names depend on what else a process has built."""
    return {str(index): variable.value for index, variable in enumerate(variables)}
