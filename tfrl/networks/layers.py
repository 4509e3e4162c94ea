"""Dense layers, plain or noisy."""

import math
from typing import Any

import keras
import tensorflow as tf

from tfrl.config.sections import NetworkSettings

TORSO_GAIN = math.sqrt(2)


class NoisyDense(keras.layers.Dense):
    """A dense layer with factorised Gaussian noise on its weights (arXiv 1706.10295, section 3).

    The noise applies in training, and changes only in `resample`, so that an update sees the
    weights that its rollout saw.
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

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        outputs = inputs @ self.kernel + self.bias
        if training:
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
    return keras.layers.Dense(units, **arguments)
