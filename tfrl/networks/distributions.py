"""The distribution over actions: a categorical for each choice, a Gaussian for each real."""

import math

import tensorflow as tf
import tensorflow_probability as tfp

from tfrl.networks.actions import ActionCodec, join_last
from tfrl.types import Tensors

tfd = tfp.distributions


def draw_noise(codec: ActionCodec, batch: list[int | tf.Tensor], seed: tf.Tensor) -> Tensors:
    """The randomness of a batch of actions, which a loop can draw at once before it starts."""
    noise = {}
    if codec.parts:
        shape = [*batch, len(codec.parts), max(codec.parts)]
        uniform = tfd.Uniform(1e-12, 1.0).sample(shape, seed=seed)
        noise["choices"] = -tf.math.log(-tf.math.log(uniform))  # Gumbel, and never infinite
    if codec.continuous_size:
        other_seed = seed + tf.constant([1, 0])
        noise["continuous"] = tfd.Normal(0.0, 1.0).sample(
            [*batch, codec.continuous_size], seed=other_seed
        )
    return noise


class ActionDistribution:
    """Actions are `[..., codec.size]`. With `squashed`, the continuous pass through tanh."""

    def __init__(
        self,
        codec: ActionCodec,
        logits: tf.Tensor,
        mean: tf.Tensor,
        log_std: tf.Tensor,
        mask: tf.Tensor | None = None,
        squashed: bool = False,
    ) -> None:
        self._codec = codec
        self._flat_logits, self._mask = logits, mask
        self.logits = codec.logits_by_part(logits, mask) if codec.parts else None
        self._mean, self._log_std = mean, log_std
        self._squashed = squashed

    def act(self, noise: Tensors | None = None) -> tf.Tensor:
        """The sample that `draw_noise` stands for or, with no noise, the most likely action."""
        pieces = []
        if self._codec.parts:
            pieces.append(_best(self.logits + noise["choices"] if noise else self.logits))
        if self._codec.continuous_size:
            continuous = self._unsquashed(noise["continuous"]) if noise else self._mean
            pieces.append(tf.tanh(continuous) if self._squashed else continuous)
        return join_last(pieces)

    def act_uniformly(self, noise: Tensors) -> tf.Tensor:
        """Any allowed action with equal chance, whatever the parameters are."""
        pieces = []
        if self._codec.parts:
            level = self._codec.logits_by_part(tf.zeros_like(self._flat_logits), self._mask)
            pieces.append(_best(level + noise["choices"]))
        if self._codec.continuous_size:
            pieces.append(tf.math.erf(noise["continuous"] / math.sqrt(2)))
        return join_last(pieces)

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        assert not self._squashed, "a squashed action has lost precision; use `squashed_sample`"
        choices, continuous = self._codec.split(action)
        terms = []
        if self._codec.parts:
            terms.append(tfd.Categorical(self.logits).log_prob(choices))
        if self._codec.continuous_size:
            terms.append(self._gaussian().log_prob(continuous))
        return tf.reduce_sum(join_last(terms), axis=-1)

    def entropy(self) -> tf.Tensor:
        """The entropy before any clipping or squashing."""
        terms = []
        if self._codec.parts:
            terms.append(tfd.Categorical(self.logits).entropy())
        if self._codec.continuous_size:
            terms.append(self._gaussian().entropy())
        return tf.reduce_sum(join_last(terms), axis=-1)

    def squashed_sample(self, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Reals in [-1, 1] and their log-probability, both differentiable."""
        unsquashed = self._unsquashed(noise)
        # From the noise itself: `(sample - mean) / std` cancels to nothing when std is tiny.
        log_density = tfd.Normal(0.0, 1.0).log_prob(noise) - self._log_std
        log_slope = tfp.bijectors.Tanh().forward_log_det_jacobian(unsquashed, event_ndims=0)
        return tf.tanh(unsquashed), tf.reduce_sum(log_density - log_slope, axis=-1)

    def joint_log_probs(self) -> tf.Tensor:
        """`[N, every combination of choices]`, with the last part varying fastest."""
        joint = tf.zeros([self._mean.shape[0], 1])
        for part, count in enumerate(self._codec.parts):
            own = tf.nn.log_softmax(self.logits[:, part, :count])  # type: ignore[index]
            joint = tf.reshape(joint[:, :, None] + own[:, None, :], [joint.shape[0], -1])
        return joint

    def _gaussian(self) -> tfp.distributions.Normal:
        return tfd.Normal(self._mean, tf.exp(self._log_std))

    def _unsquashed(self, noise: tf.Tensor) -> tf.Tensor:
        return self._mean + tf.exp(self._log_std) * noise


def _best(scores: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.argmax(scores, axis=-1, output_type=tf.int32), tf.float32)
