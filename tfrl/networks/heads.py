"""The last layer of a policy, which knows how to act and how to explore."""

import keras
import tensorflow as tf

from tfrl.networks.actions import join_last, split_last
from tfrl.networks.distributions import ActionDistribution
from tfrl.networks.layers import TORSO_GAIN, dense


class Head(keras.Layer):
    """`act` and `explore` give a score for each discrete choice, and then the continuous entries.

    tfrl takes the highest score that the mask allows, so no head can make a forbidden choice.
    """

    torso_gain: float | None = None  # see `dense`

    def attach(self, policy: keras.Model) -> None:
        self.codec, self._settings = policy.codec, policy.settings
        self.layer = self.make_layer(self.codec.output_size)
        self.built = True

    def check(self, outputs: tf.Tensor) -> None:
        rows, seed = outputs.shape[0], tf.constant([1, 1])
        explored = self.explore(outputs, self.codec.draw_noise([rows], seed), seed)
        for method, found in (("act", self.act(outputs)), ("explore", explored)):
            if getattr(found, "shape", None) != (rows, self.codec.output_size):
                raise ValueError(
                    f"{type(self).__name__}.{method} gave {getattr(found, 'shape', found)} for "
                    f"{rows} rows; expected {(rows, self.codec.output_size)}"
                )

    def make_layer(self, size: int) -> keras.Layer:
        return dense(self._settings, size, None)

    def call(self, features: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.layer(features, training=training)

    def act(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs

    def explore(self, outputs: tf.Tensor, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """`noise` is from `ActionCodec.draw_noise`, and `seed` is for any other draw."""
        raise NotImplementedError(f"{type(self).__name__} has no explore(outputs, noise, seed)")

    def distribution(self, outputs: tf.Tensor, mask: tf.Tensor | None) -> ActionDistribution:
        raise NotImplementedError(f"{type(self).__name__} gives no probabilities")

    def log_prob(self, outputs: tf.Tensor, mask: tf.Tensor | None, action: tf.Tensor) -> tf.Tensor:
        return self.distribution(outputs, mask).log_prob(action)


class StochasticHead(Head):
    """Categoricals, and a Gaussian whose spread is learnt but the same for every observation."""

    torso_gain = TORSO_GAIN

    def attach(self, policy: keras.Model) -> None:
        super().attach(policy)
        self._is_squashed = self.codec.is_bounded & self._settings.squash_mean
        size, start = self.codec.continuous_size, self._settings.log_std_init
        self.log_std = (
            policy.add_weight((size,), keras.initializers.Constant(start)) if size else 0.0
        )

    def make_layer(self, size: int) -> keras.Layer:
        return dense(self._settings, size, 0.01)

    def act(self, outputs: tf.Tensor) -> tf.Tensor:
        return self._centre(outputs)

    def explore(self, outputs: tf.Tensor, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        gumbel, normal = self.codec.split_outputs(noise)
        return self._centre(outputs) + join_last([gumbel, tf.exp(self.log_std) * normal])

    def distribution(self, outputs: tf.Tensor, mask: tf.Tensor | None) -> ActionDistribution:
        logits, mean = self.codec.split_outputs(self._centre(outputs))
        return ActionDistribution(self.codec, logits, mean, tf.identity(self.log_std), mask)

    def _centre(self, outputs: tf.Tensor) -> tf.Tensor:
        if not self._is_squashed.any():
            return outputs
        return keras.ops.where(self._is_squashed, keras.ops.tanh(outputs), outputs)


class SquashedHead(Head):
    """Categoricals, and a tanh-Gaussian whose spread depends on the observation."""

    def make_layer(self, size: int) -> keras.Layer:
        return dense(self._settings, size + self.codec.continuous_size, None)

    def act(self, outputs: tf.Tensor) -> tf.Tensor:
        logits, mean, _ = self._parameters(outputs)
        return join_last([logits, keras.ops.tanh(mean)])

    def explore(self, outputs: tf.Tensor, noise: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        logits, mean, log_std = self._parameters(outputs)
        gumbel, normal = self.codec.split_outputs(noise)
        return join_last([logits + gumbel, tf.tanh(mean + tf.exp(log_std) * normal)])

    def distribution(self, outputs: tf.Tensor, mask: tf.Tensor | None) -> ActionDistribution:
        """That of the continuous entries before the tanh."""
        return ActionDistribution(self.codec, *self._parameters(outputs), mask)

    def log_prob(self, outputs: tf.Tensor, mask: tf.Tensor | None, action: tf.Tensor) -> tf.Tensor:
        discrete, continuous = split_last(
            action, [len(self.codec.parts), self.codec.continuous_size]
        )
        continuous = tf.clip_by_value(continuous, -1 + 1e-6, 1 - 1e-6)  # tanh never gets to 1
        unsquashed = join_last([discrete, tf.atanh(continuous)])
        log_slope = tf.reduce_sum(tf.math.log1p(-tf.square(continuous)), axis=-1)
        return self.distribution(outputs, mask).log_prob(unsquashed) - log_slope

    def _parameters(self, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        size = self.codec.continuous_size
        logits, mean, log_std = split_last(outputs, [sum(self.codec.parts), size, size])
        return logits, mean, keras.ops.clip(log_std, -20.0, 2.0)
