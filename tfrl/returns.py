"""Discounted returns, GAE and V-trace, as pure tensor functions.

Inputs are time-major `[T, B]` and follow Gymnasium's next-step autoreset: when step t ends an
episode, `values[t + 1]` is the value of its final observation and step t + 1 is a reset step.
A termination bootstraps from zero and a truncation from `values[t + 1]`. Both cut the trace, and
termination wins when both are set. Results carry no gradient, and mean nothing on reset steps.
"""

import tensorflow as tf

__all__ = ["discounted_returns", "gae", "vtrace"]

_LONGEST_UNROLLED = 8


def discounted_returns(
    rewards: tf.Tensor, values: tf.Tensor, terminated: tf.Tensor, truncated: tf.Tensor, gamma: float
) -> tf.Tensor:
    """The discounted return of each step, bootstrapped at truncations and after the last step.

    `values` is `[T + 1, B]`. Everything else, and the result, is `[T, B]`.
    """
    rewards, values, alive, continues = _checked(rewards, values, terminated, truncated)
    is_last = tf.range(tf.shape(rewards)[0])[:, None] == tf.shape(rewards)[0] - 1
    stops = tf.where(is_last, tf.ones_like(continues), 1 - continues)
    bootstrap_value = stops * alive * values[1:]
    return _accumulate_backwards(rewards + gamma * bootstrap_value, gamma * continues)


def gae(
    rewards: tf.Tensor,
    values: tf.Tensor,
    terminated: tf.Tensor,
    truncated: tf.Tensor,
    gamma: float,
    lam: float,
) -> tf.Tensor:
    """Generalised advantage estimates (arXiv 1506.02438, equation 16).

    `values` is `[T + 1, B]`. Everything else, and the result, is `[T, B]`.
    """
    rewards, values, alive, continues = _checked(rewards, values, terminated, truncated)
    errors = rewards + gamma * alive * values[1:] - values[:-1]
    return _accumulate_backwards(errors, gamma * lam * continues)


def vtrace(
    log_ratios: tf.Tensor,
    rewards: tf.Tensor,
    values: tf.Tensor,
    terminated: tf.Tensor,
    truncated: tf.Tensor,
    gamma: float,
    lam: float = 1.0,
    rho_clip: float = 1.0,
    c_clip: float = 1.0,
) -> tuple[tf.Tensor, tf.Tensor]:
    """V-trace value targets and policy-gradient advantages (arXiv 1802.01561, section 4).

    `log_ratios` is log(target policy / behaviour policy) of the actions taken. `values` is
    `[T + 1, B]`. Everything else, and both results, are `[T, B]`.
    """
    rewards, values, alive, continues = _checked(rewards, values, terminated, truncated)
    log_ratios = tf.stop_gradient(tf.cast(log_ratios, values.dtype))
    _check_shape("log_ratios", log_ratios, rewards.shape)
    ratios = tf.exp(log_ratios)
    rho = tf.minimum(ratios, rho_clip)
    traces = lam * tf.minimum(ratios, c_clip)

    errors = rewards + gamma * alive * values[1:] - values[:-1]
    corrections = _accumulate_backwards(rho * errors, gamma * traces * continues)
    next_corrections = tf.concat([corrections[1:], tf.zeros_like(corrections[:1])], axis=0)
    return values[:-1] + corrections, rho * (errors + gamma * continues * next_corrections)


def _accumulate_backwards(terms: tf.Tensor, decays: tf.Tensor) -> tf.Tensor:
    """Solve `x[t] = terms[t] + decays[t] * x[t + 1]`, with zero after the last step."""
    steps = terms.shape[0]
    if steps is None or steps > _LONGEST_UNROLLED:
        return tf.scan(
            lambda later, now: now[0] + now[1] * later,
            (terms, decays),
            initializer=tf.zeros_like(terms[0]),
            reverse=True,
        )
    totals = tf.unstack(terms)
    for t in reversed(range(steps - 1)):
        totals[t] += decays[t] * totals[t + 1]
    return tf.stack(totals)


def _checked(
    rewards: tf.Tensor, values: tf.Tensor, terminated: tf.Tensor, truncated: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
    """Detached rewards and values, then 0/1 factors for "not terminated" and "not ended"."""
    values = tf.convert_to_tensor(values)
    if not values.dtype.is_floating:
        values = tf.cast(values, tf.float32)
    rewards = tf.cast(tf.convert_to_tensor(rewards, dtype_hint=values.dtype), values.dtype)
    if rewards.shape.rank != 2 or rewards.shape[0] == 0:
        raise ValueError(f"rewards has shape {rewards.shape}; expected [T, B] with T of 1 or more")
    steps, batch = rewards.shape
    _check_shape("values", values, tf.TensorShape([None if steps is None else steps + 1, batch]))

    terminated, truncated = tf.convert_to_tensor(terminated), tf.convert_to_tensor(truncated)
    for name, flags in (("terminated", terminated), ("truncated", truncated)):
        _check_shape(name, flags, rewards.shape)
        if flags.dtype != tf.bool:
            raise ValueError(f"{name} has dtype {flags.dtype.name}; expected bool")
    alive = tf.cast(~terminated, values.dtype)
    continues = tf.cast(~(terminated | truncated), values.dtype)
    return tf.stop_gradient(rewards), tf.stop_gradient(values), alive, continues


def _check_shape(name: str, tensor: tf.Tensor, expected: tf.TensorShape) -> None:
    if not tensor.shape.is_compatible_with(expected):
        raise ValueError(
            f"{name} has shape {tensor.shape}; expected {expected}. "
            "values is [T + 1, B] and every other input is [T, B]"
        )
