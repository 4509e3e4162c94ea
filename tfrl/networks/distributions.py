"""The distribution over actions: a categorical for each discrete part, and a Gaussian."""

import math

import tensorflow as tf

from tfrl.networks.actions import FORBIDDEN, ActionCodec, join_last


class ActionDistribution:
    """Actions are `[..., codec.size]`."""

    def __init__(
        self,
        codec: ActionCodec,
        logits: tf.Tensor,
        mean: tf.Tensor,
        log_std: tf.Tensor,
        mask: tf.Tensor | None = None,
    ) -> None:
        self._codec = codec
        self.logits: tf.Tensor = codec.logits_by_part(logits, mask) if codec.parts else None
        self.mean, self.log_std = mean, log_std

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        discrete, continuous = self._codec.split(action)
        terms = []
        if self._codec.parts:
            taken = tf.one_hot(discrete, self.logits.shape[-1])
            terms.append(tf.reduce_sum(taken * tf.nn.log_softmax(self.logits), axis=-1))
        if self._codec.continuous_size:
            terms.append(
                _log_density((continuous - self.mean) * tf.exp(-self.log_std), self.log_std)
            )
        return tf.reduce_sum(join_last(terms), axis=-1)

    def smoothed_log_prob(self, action: tf.Tensor, smoothing: float) -> tf.Tensor:
        """The mean `log_prob` if each choice were redrawn among the allowed with this chance, and
        each continuous entry had noise of this spread. A fit to it never becomes certain.
        """
        log_prob = self.log_prob(action)
        if self._codec.parts:
            allowed = tf.cast(self.logits > FORBIDDEN / 2, tf.float32)
            uniform = allowed / tf.reduce_sum(allowed, axis=-1, keepdims=True)
            taken = tf.one_hot(self._codec.split(action)[0], self.logits.shape[-1])
            shifted = (uniform - taken) * tf.nn.log_softmax(self.logits)
            log_prob += smoothing * tf.reduce_sum(shifted, axis=[-2, -1])
        if self._codec.continuous_size:
            log_prob -= 0.5 * smoothing**2 * tf.reduce_sum(tf.exp(-2 * self.log_std), axis=-1)
        return log_prob

    def entropy(self) -> tf.Tensor:
        """The entropy before any clipping or squashing."""
        terms = []
        if self._codec.parts:
            log_probs = tf.nn.log_softmax(self.logits)
            terms.append(-tf.reduce_sum(tf.exp(log_probs) * log_probs, axis=-1))
        if self._codec.continuous_size:
            terms.append(-_log_density(tf.ones_like(self.mean), self.log_std))
        return tf.reduce_sum(join_last(terms), axis=-1)

    def squashed_sample(self, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Continuous entries through tanh, and their log-probability. Both are differentiable."""
        unsquashed = self.mean + tf.exp(self.log_std) * noise
        # From the noise itself: `(sample - mean) / std` cancels to nothing when std is tiny.
        log_density = _log_density(noise, self.log_std)
        log_slope = 2 * (math.log(2) - unsquashed - tf.nn.softplus(-2 * unsquashed))
        return tf.tanh(unsquashed), tf.reduce_sum(log_density - log_slope, axis=-1)

    def joint_log_probs(self) -> tf.Tensor:
        """`[N, every combination of choices]`, with the last part varying fastest."""
        joint = tf.zeros([self.mean.shape[0], 1])
        for part, count in enumerate(self._codec.parts):
            own = tf.nn.log_softmax(self.logits[:, part, :count])
            joint = tf.reshape(joint[:, :, None] + own[:, None, :], [joint.shape[0], -1])
        return joint


def _log_density(noise: tf.Tensor, log_std: tf.Tensor) -> tf.Tensor:
    """Of a Gaussian, at `noise` standard deviations from its mean."""
    return -0.5 * tf.square(noise) - log_std - 0.5 * math.log(2 * math.pi)
