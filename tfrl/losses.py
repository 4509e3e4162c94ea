"""The losses of every algorithm, as pure tensor functions.

Each takes `weights`, the share of each step in the loss. `step_weights` makes them, so that a loss
is a mean over valid steps, and the losses of the parts of a batch add up to that of the whole.
"""

import tensorflow as tf

__all__ = [
    "approximate_kl",
    "clipped_surrogate_loss",
    "expectile_loss",
    "explained_variance",
    "huber_loss",
    "mean",
    "policy_gradient_loss",
    "soft_critic_loss",
    "soft_value",
    "standardize",
    "step_weights",
    "temperature_loss",
    "value_loss",
    "variance",
]


def step_weights(valid: tf.Tensor) -> tf.Tensor:
    """Equal shares that sum to one over the valid steps, and zeros elsewhere."""
    counted = tf.cast(valid, tf.float32)
    return counted / tf.maximum(tf.reduce_sum(counted), 1.0)


def mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The weighted sum. Axes of `values` before those of `weights` are summed over."""
    _check_ends_like("values", values, "weights", weights)
    return tf.reduce_sum(values * weights)


def variance(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return mean(tf.square(values - mean(values, weights)), weights)


def standardize(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Shift and scale to mean 0 and variance 1. Constant values give zeros."""
    centre = mean(values, weights)
    spread = tf.sqrt(variance(values, weights))
    # The spread of a constant batch is rounding error, which must not be blown up into a signal.
    is_signal = spread > 1e-5 * tf.abs(centre) + 1e-12
    return tf.where(is_signal, (values - centre) / spread, tf.zeros_like(values))


def explained_variance(values: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """One for a perfect critic, and zero for one that predicts a constant."""
    _check_ends_like("values", values, "targets", targets)
    total = variance(targets, weights)
    return tf.math.divide_no_nan(total - variance(targets - values, weights), total)


def policy_gradient_loss(
    log_probs: tf.Tensor, advantages: tf.Tensor, weights: tf.Tensor
) -> tf.Tensor:
    """Minus the log-probability of each action, times its advantage."""
    _check_ends_like("log_probs", log_probs, "advantages", advantages)
    return -mean(log_probs * tf.stop_gradient(advantages), weights)


def value_loss(values: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """The squared error. Values `[critics, ...]` give the sum over the critics."""
    _check_ends_like("values", values, "targets", targets)
    return mean(tf.square(values - tf.stop_gradient(targets)), weights)


def huber_loss(values: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Half the squared error up to an error of one, and linear from there."""
    _check_ends_like("values", values, "targets", targets)
    errors = tf.abs(values - tf.stop_gradient(targets))
    return mean(tf.where(errors < 1, 0.5 * tf.square(errors), errors - 0.5), weights)


def expectile_loss(
    values: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, expectile: float
) -> tf.Tensor:
    """The squared error, with a share `expectile` on targets that are above their values."""
    _check_ends_like("values", values, "targets", targets)
    errors = tf.stop_gradient(targets) - values
    return mean(tf.where(errors > 0, expectile, 1 - expectile) * tf.square(errors), weights)


def clipped_surrogate_loss(
    log_ratios: tf.Tensor, advantages: tf.Tensor, weights: tf.Tensor, clip_range: float
) -> tf.Tensor:
    """PPO's objective, negated (arXiv 1707.06347, equation 7)."""
    _check_ends_like("log_ratios", log_ratios, "advantages", advantages)
    ratios, advantages = tf.exp(log_ratios), tf.stop_gradient(advantages)
    clipped = tf.clip_by_value(ratios, 1 - clip_range, 1 + clip_range)
    return -mean(tf.minimum(ratios * advantages, clipped * advantages), weights)


def approximate_kl(log_ratios: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """An estimate of KL(behaviour, current) from sampled actions, which is never negative."""
    log_ratios = tf.minimum(log_ratios, 20.0)
    return mean(tf.math.expm1(log_ratios) - log_ratios, weights)


def soft_value(
    q_values: tf.Tensor, probs: tf.Tensor, entropy: tf.Tensor, temperature: tf.Tensor
) -> tf.Tensor:
    """SAC's state value (arXiv 1812.05905, equation 3), from the lower of the critics.

    `q_values` is `[critics, N, choices]`, `probs` is `[N, choices]`, and `entropy` is `[N]`.
    Continuous actions have one choice, and minus their sample's log-probability as entropy.
    """
    expected = tf.reduce_sum(probs * tf.reduce_min(q_values, axis=0), axis=-1)
    return expected + tf.stop_gradient(temperature) * entropy


def soft_critic_loss(q_values: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Half the squared error of `[critics, N]` values, summed over critics (equation 5)."""
    return 0.5 * value_loss(q_values, targets, weights)


def temperature_loss(
    log_temperature: tf.Tensor, entropy: tf.Tensor, target_entropy: float
) -> tf.Tensor:
    """Lowers the temperature while the entropy is above its target (equation 18, in logs)."""
    return log_temperature * tf.stop_gradient(tf.reduce_mean(entropy) - target_entropy)


def _check_ends_like(name: str, tensor: tf.Tensor, other_name: str, other: tf.Tensor) -> None:
    """Shapes such as `[N, 1]` and `[N]` would broadcast, into a loss that is silently wrong."""
    shape, ending = (tf.convert_to_tensor(x).shape for x in (tensor, other))
    if ending.rank and not shape[-ending.rank :].is_compatible_with(ending):
        raise ValueError(f"{name} has shape {shape}, which does not end in {other_name}' {ending}")
