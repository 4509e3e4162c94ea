"""Bringing observations and rewards to a scale that networks learn from."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from tfrl.config.inputs import WIDEST_SCALED_RANGE, is_normalized, scaled_shape
from tfrl.config.rules import AlgorithmSettings
from tfrl.config.sections import NetworkSettings
from tfrl.spaces import Leaf
from tfrl.types import Tensors
from tfrl.variables import own_variable

_LIMIT = 10.0


class Moments(NamedTuple):
    count: tf.Tensor
    mean: tf.Tensor
    variance: tf.Tensor

    @classmethod
    def of(cls, values: tf.Tensor, valid: tf.Tensor) -> "Moments":
        """The moments of `values [T, B, ...]` over the steps that are `valid [T, B]`."""
        counted = tf.cast(valid, tf.float32)
        count = tf.reduce_sum(counted)
        shares = counted[(..., *[None] * (values.shape.rank - 2))] / tf.maximum(count, 1.0)
        mean = tf.reduce_sum(values * shares, axis=[0, 1])
        return cls(count, mean, tf.reduce_sum(tf.square((values - mean) * tf.sqrt(shares)), [0, 1]))


class RunningMoments:
    """The mean and variance of all that has been seen, by Chan's formula for merging batches."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = own_variable(0, tf.int64)
        self.mean = own_variable(tf.zeros(shape))
        self.variance = own_variable(tf.ones(shape))

    def update(self, batch: Moments) -> None:
        total = self.count.assign_add(tf.cast(batch.count, tf.int64))
        share = batch.count / tf.maximum(tf.cast(total, tf.float32), 1.0)
        shift = batch.mean - self.mean
        self.mean.assign_add(share * shift)
        self.variance.assign(
            (1 - share) * (self.variance + share * tf.square(shift)) + share * batch.variance
        )

    def factor(self) -> tf.Tensor:
        return tf.math.rsqrt(self.variance + 1e-8)

    def scale(self, values: tf.Tensor) -> tf.Tensor:
        return ops.clip(values * self.factor(), -_LIMIT, _LIMIT)


class ObservationNormalizer:
    """Turns each leaf of a raw observation `[N, ...]` into floats of about unit size."""

    def __init__(self, leaves: list[Leaf], settings: NetworkSettings) -> None:
        self._leaves = leaves
        self._moments = {
            x.name: RunningMoments(x.shape) for x in leaves if is_normalized(x, settings)
        }
        # Bounds are variables so that a policy keeps its own on an env whose bounds have changed.
        self._bounds = {
            leaf.name: {
                "low": own_variable(float(leaf.low.min())),
                "factor": own_variable(1 / max(leaf.span, 1.0)),
            }
            for leaf in leaves
            if leaf.kind == "box" and not leaf.is_float
        }

    def __call__(self, inputs: Tensors) -> Tensors:
        """Other inputs pass through. An actor is not given the leaves that only a critic reads."""
        given = [leaf for leaf in self._leaves if leaf.name in inputs]
        return inputs | {leaf.name: self._scale(leaf, inputs[leaf.name]) for leaf in given}

    def moments(self, inputs: Tensors, valid: tf.Tensor) -> dict[str, Moments]:
        """The moments of a rollout's inputs `[T + 1, B, ...]`."""
        return {name: Moments.of(inputs[name][:-1], valid) for name in self._moments}

    def update(self, moments: dict[str, Moments]) -> None:
        for name, running in self._moments.items():
            running.update(moments[name])

    def _scale(self, leaf: Leaf, values: tf.Tensor) -> tf.Tensor:
        if leaf.kind == "discrete":
            index = ops.cast(values, "int64") - leaf.low.astype(np.int64)
            return ops.one_hot(ops.cast(index, "int32"), scaled_shape(leaf)[-1], dtype="float32")
        values = ops.cast(values, "float32")
        if running := self._moments.get(leaf.name):
            return running.scale(values - running.mean.read_value())
        if bounds := self._bounds.get(leaf.name):
            if leaf.span > WIDEST_SCALED_RANGE:
                return ops.sign(values) * ops.log(1 + ops.abs(values))
            return (values - bounds["low"].read_value()) * bounds["factor"].read_value()
        return values


class RewardNormalizer:
    """Clips rewards, or divides them by the spread of the discounted return, for the learner."""

    def __init__(self, settings: AlgorithmSettings) -> None:
        self._clip = settings.clip_rewards
        self._returns = RunningMoments(()) if settings.normalize_rewards else None

    def __call__(self, rewards: tf.Tensor) -> tf.Tensor:
        rewards = self._returns.scale(rewards) if self._returns else rewards
        return tf.clip_by_value(rewards, -1.0, 1.0) if self._clip else rewards

    def in_env_units(self, values: tf.Tensor) -> tf.Tensor:
        return values / self._returns.factor() if self._returns else values

    def update(self, returns: Moments) -> None:
        if self._returns:
            self._returns.update(returns)
