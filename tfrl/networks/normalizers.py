"""Bringing observations and rewards to a scale that networks learn from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from tfrl.config.inputs import WIDEST_SCALED_RANGE, is_normalized, scaled_shape
from tfrl.config.rules import AlgorithmSettings
from tfrl.config.sections import NetworkSettings
from tfrl.leaves import MASK, Leaf, Pack
from tfrl.spaces import Spaces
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
    """Turns each pack of a raw observation `[N, ...]` into floats of about unit size."""

    def __init__(self, spaces: Spaces, settings: NetworkSettings) -> None:
        self._packs = packs = [pack for pack in spaces.packs if pack.name != MASK]
        self._moments = {
            x.name: RunningMoments(x.shape) for x in packs if is_normalized(x.first, settings)
        }
        # Bounds are variables so that a policy keeps its own on an env whose bounds have changed.
        self._bounds = {
            pack.name: {
                "low": _by_leaf(pack, lambda leaf: float(leaf.low.min())),
                "factor": _by_leaf(pack, lambda leaf: 1 / max(leaf.span, 1.0)),
            }
            for pack in packs
            if pack.first.kind == "box" and not pack.first.is_float
        }

    def __call__(self, inputs: Tensors) -> Tensors:
        """Other inputs pass through. An export lacks any pack that only a critic reads."""
        given = [pack for pack in self._packs if pack.name in inputs]
        return inputs | {pack.name: self._scale(pack, inputs[pack.name]) for pack in given}

    @property
    def measured(self) -> list[str]:
        """The inputs that `moments` reads."""
        return list(self._moments)

    def moments(self, inputs: Tensors, valid: tf.Tensor) -> dict[str, Moments]:
        """The moments of a rollout's inputs `[T + 1, B, ...]`."""
        return {name: Moments.of(inputs[name][:-1], valid) for name in self._moments}

    def update(self, moments: dict[str, Moments]) -> None:
        for name, running in self._moments.items():
            running.update(moments[name])

    def _scale(self, pack: Pack, values: tf.Tensor) -> tf.Tensor:
        if pack.first.kind == "discrete":
            index = ops.cast(values, "int64") - pack.bounds[0].astype(np.int64)
            return _one_hot(pack, ops.cast(index, "int32"))
        values = ops.cast(values, "float32")
        if running := self._moments.get(pack.name):
            return running.scale(values - running.mean.read_value())
        if not (bounds := self._bounds.get(pack.name)):
            return values
        is_wide = pack.spread(lambda leaf: leaf.span > WIDEST_SCALED_RANGE)
        scaled = (values - bounds["low"].read_value()) * bounds["factor"].read_value()
        if not is_wide.any():
            return scaled
        return ops.where(is_wide, ops.sign(values) * ops.log(1 + ops.abs(values)), scaled)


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


def _by_leaf(pack: Pack, of: Callable[[Leaf], float]) -> tf.Variable:
    return own_variable(of(pack.first) if pack.is_lone else pack.spread(of), tf.float32)


def _one_hot(pack: Pack, index: tf.Tensor) -> tf.Tensor:
    """Several leaves give `[N, width]`, with each as wide as it would be alone."""
    widths = pack.spread(lambda leaf: scaled_shape(leaf)[-1]).ravel()
    if pack.is_lone:
        return ops.one_hot(index, int(widths[0]), dtype="float32")
    entries = np.repeat(np.arange(len(widths), dtype=np.int32), widths)
    choices = np.concatenate([np.arange(width, dtype=np.int32) for width in widths])
    return ops.cast(ops.equal(ops.take(index, entries, axis=1), choices), "float32")
