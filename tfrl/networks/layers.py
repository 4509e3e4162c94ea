"""Dense layers, plain or noisy."""

import math
from typing import Any

import keras
import tensorflow as tf
from keras import ops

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
        return outputs

    def resample(self, seed: tf.Tensor) -> None:
        normal = tf.random.stateless_normal(self.noise.shape, seed)
        self.noise.assign(tf.sign(normal) * tf.sqrt(tf.abs(normal)))


def activate(features: tf.Tensor, settings: NetworkSettings) -> tf.Tensor:
    """What follows each hidden layer. The norm is that of arXiv 1910.07467, with no weights."""
    if settings.layer_norm:
        squares = ops.sum(features * features, axis=-1, keepdims=True)
        features *= ops.rsqrt(squares * (1 / features.shape[-1]) + 1e-5)
    return keras.activations.get(settings.activation)(features)


def dense(settings: NetworkSettings, units: int, gain: float | None) -> keras.layers.Dense:
    """Orthogonal weights of the given gain or, without one, small uniform weights."""
    initializer = (
        keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")
        if gain is None
        else keras.initializers.Orthogonal(gain)
    )
    if settings.noisy:
        return NoisyDense(units, settings.sigma_init, kernel_initializer=initializer)
    return keras.layers.Dense(units, kernel_initializer=initializer)
