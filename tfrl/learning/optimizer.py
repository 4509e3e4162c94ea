"""A Keras optimiser with the gradient clip and the learning-rate schedule."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfrl.config.settings import OptimizerSettings
from tfrl.learning.counters import Counters
from tfrl.networks.layers import numbered
from tfrl.types import State


class Optimizer:
    def __init__(
        self,
        variables: Sequence[keras.Variable],
        settings: OptimizerSettings,
        counters: Counters,
        learning_rate: float | None = None,
    ) -> None:
        self._variables = list(variables)
        self._settings = settings
        self._counters = counters
        self._first_rate = settings.learning_rate if learning_rate is None else learning_rate
        if settings.name == "adam":
            self._keras = keras.optimizers.Adam(
                self.learning_rate, settings.momentum, settings.decay, settings.epsilon
            )
        else:
            # Keras adds epsilon under the root, where published values assume it is outside.
            self._keras = keras.optimizers.RMSprop(
                self.learning_rate, settings.decay, settings.momentum, settings.epsilon**2
            )
        self._keras.build(self._variables)

    def learning_rate(self) -> tf.Tensor:
        if self._settings.schedule == "linear":
            return self._first_rate * (1 - self._counters.progress())
        return tf.constant(self._first_rate)

    def apply(self, gradients: Sequence[tf.Tensor]) -> tf.Tensor:
        """Take one step, and return the gradients' global norm from before the clip."""
        norm = tf.linalg.global_norm(gradients)
        if limit := self._settings.clip_norm:
            shrink = limit / tf.maximum(norm, limit)
            gradients = [gradient * shrink for gradient in gradients]
        self._keras.apply(gradients, self._variables)
        return norm

    def state(self) -> State:
        return numbered(self._keras.variables)


def gradients_of(
    tape: tf.GradientTape, loss: tf.Tensor, variables: Sequence[keras.Variable]
) -> list[tf.Tensor]:
    """Dense gradients, with zeros for any variable that the loss does not reach."""
    found = tape.gradient(loss, [v.value for v in variables], unconnected_gradients="zero")
    return [tf.convert_to_tensor(gradient) for gradient in found]
