"""The distribution over actions: a categorical for each discrete part, and a Gaussian."""

from collections.abc import Iterator

import tensorflow as tf
import tensorflow_probability as tfp

from tfrl.networks.actions import ActionCodec, join_last

tfd = tfp.distributions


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
        self.logits = codec.logits_by_part(logits, mask) if codec.parts else None
        self.mean, self.log_std = mean, log_std

    def log_prob(self, action: tf.Tensor) -> tf.Tensor:
        discrete, continuous = self._codec.split(action)
        given = {tfd.Categorical: discrete, tfd.Normal: continuous}
        return tf.reduce_sum(join_last([x.log_prob(given[type(x)]) for x in self._parts()]), -1)

    def entropy(self) -> tf.Tensor:
        """The entropy before any clipping or squashing."""
        return tf.reduce_sum(join_last([part.entropy() for part in self._parts()]), axis=-1)

    def squashed_sample(self, noise: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Continuous entries through tanh, and their log-probability. Both are differentiable."""
        unsquashed = self.mean + tf.exp(self.log_std) * noise
        # From the noise itself: `(sample - mean) / std` cancels to nothing when std is tiny.
        log_density = tfd.Normal(0.0, 1.0).log_prob(noise) - self.log_std
        log_slope = tfp.bijectors.Tanh().forward_log_det_jacobian(unsquashed, event_ndims=0)
        return tf.tanh(unsquashed), tf.reduce_sum(log_density - log_slope, axis=-1)

    def joint_log_probs(self) -> tf.Tensor:
        """`[N, every combination of choices]`, with the last part varying fastest."""
        joint = tf.zeros([self.mean.shape[0], 1])
        for part, count in enumerate(self._codec.parts):
            own = tf.nn.log_softmax(self.logits[:, part, :count])  # type: ignore[index]
            joint = tf.reshape(joint[:, :, None] + own[:, None, :], [joint.shape[0], -1])
        return joint

    def _parts(self) -> Iterator[tfp.distributions.Distribution]:
        if self._codec.parts:
            yield tfd.Categorical(self.logits)
        if self._codec.continuous_size:
            yield tfd.Normal(self.mean, tf.exp(self.log_std))
