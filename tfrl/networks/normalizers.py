"""Bringing observations and rewards to a scale that networks learn from."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from keras import ops

from tfrl.config.inputs import (
    WIDEST_SCALED_RANGE,
    integer_range,
    is_encoded_image,
    is_normalized,
    one_hot_widths,
)
from tfrl.config.sections import NetworkSettings
from tfrl.config.settings import Config
from tfrl.leaves import MASK, SMALLEST_SPREAD, Leaf, Pack
from tfrl.networks.torso import PREVIOUS_REWARD
from tfrl.spaces import Spaces
from tfrl.types import Tensors
from tfrl.variables import own_variable

_LIMIT = 10.0
_LEAST_VARIANCE = SMALLEST_SPREAD**2


class Moments(NamedTuple):
    count: tf.Tensor
    mean: tf.Tensor
    variance: tf.Tensor

    @classmethod
    def of(cls, values: tf.Tensor, valid: tf.Tensor) -> "Moments":
        """The moments of `values [T, B, ...]` over the steps that are `valid [T, B]`."""
        # In rows, since XLA spends seconds on unrolling a sum over two short axes.
        values = tf.cast(tf.reshape(values, [-1, *values.shape[2:]]), tf.float32)
        counted = tf.cast(tf.reshape(valid, [-1, *[1] * (values.shape.rank - 1)]), tf.float32)
        count = tf.reduce_sum(counted)
        shares = counted / tf.maximum(count, 1.0)
        mean = tf.reduce_sum(values * shares, axis=0)
        mean += tf.reduce_sum((values - mean) * shares, 0)  # or rounding would pass for spread
        return cls(count, mean, tf.reduce_sum(tf.square((values - mean) * tf.sqrt(shares)), 0))


class RunningMoments:
    """The mean and variance of all that has been seen, by Chan's formula for merging batches.

    `pooled` entries share one spread, so that the few pixels of an image that move stand out.
    """

    def __init__(self, shape: tuple[int, ...], unit_free: bool, pooled: bool = False) -> None:
        self._pooled = pooled
        self.count = own_variable(0, tf.int64)
        self.mean = own_variable(tf.zeros(shape))
        self.variance = own_variable(tf.fill(shape, 0.0 if unit_free else 1.0))
        self._epsilon = 0.0 if unit_free else 1e-8

    def update(self, batch: Moments) -> None:
        total = self.count.assign_add(tf.cast(batch.count, tf.int64))
        share = batch.count / tf.maximum(tf.cast(total, tf.float32), 1.0)
        shift = batch.mean - self.mean
        self.mean.assign_add(share * shift)
        self.variance.assign(
            (1 - share) * (self.variance + share * tf.square(shift)) + share * batch.variance
        )

    def start_from(self, batch: Moments) -> None:
        """Take a batch's moments for now, if nothing has been seen."""
        self.mean.assign(tf.where(self.count > 0, self.mean, batch.mean))
        self.variance.assign(tf.where(self.count > 0, self.variance, batch.variance))

    def factor(self, least_variance: tf.Tensor | float = 0.0) -> tf.Tensor:
        """One over the spread. What has never varied has no scale yet, and gets zero."""
        variance = tf.reduce_mean(self.variance) if self._pooled else self.variance
        variance = tf.maximum(variance, least_variance) + self._epsilon
        return tf.where(variance > _LEAST_VARIANCE, tf.math.rsqrt(variance), 0.0)

    def standardize(self, values: tf.Tensor) -> tf.Tensor:
        # LiteRT's converter would fold a product with exact zeros into a constant with no rows.
        factor = tf.maximum(self.factor(), 1e-30)
        return ops.clip((values - self.mean.read_value()) * factor, -_LIMIT, _LIMIT)


class ObservationNormalizer:
    """Turns each pack of a raw observation `[N, ...]` into floats of about unit size."""

    def __init__(self, spaces: Spaces, settings: NetworkSettings) -> None:
        self._settings = settings
        self._packs = packs = [pack for pack in spaces.packs if pack.name != MASK]
        self._moments = {
            pack.name: RunningMoments(
                pack.shape, settings.unit_free, is_encoded_image(pack.first, settings)
            )
            for pack in packs
            if is_normalized(pack.first, settings)
        }
        if settings.previous_reward and settings.unit_free:
            self._moments[PREVIOUS_REWARD] = RunningMoments((), unit_free=True)
        # Bounds are variables so that a policy keeps its own on an env whose bounds have changed.
        self._bounds = {
            pack.name: {
                "low": own_variable(low, tf.float32),
                "factor": own_variable(1 / np.maximum(span, 1), tf.float32),
            }
            for pack in packs
            if pack.first.kind == "box"
            and not pack.first.is_float
            and pack.name not in self._moments
            for low, span in [self._range_of(pack)]
        }

    def __call__(self, inputs: Tensors) -> Tensors:
        """Other inputs pass through. An export lacks any pack that only a critic reads."""
        given = [pack for pack in self._packs if pack.name in inputs]
        scaled = {pack.name: self._scale(pack, inputs[pack.name]) for pack in given}
        if (reward := inputs.get(PREVIOUS_REWARD)) is not None:
            running, reward = self._moments.get(PREVIOUS_REWARD), reward[:, None]
            reward = running.standardize(reward) if running else ops.clip(reward, -1.0, 1.0)
            scaled[PREVIOUS_REWARD] = reward
        return inputs | scaled

    @property
    def measured(self) -> list[str]:
        """The inputs that `moments` reads."""
        return list(self._moments)

    def statistics(self) -> dict[Leaf, tuple[np.ndarray, np.ndarray]]:
        """The mean and variance of each entry, for the leaves that have been measured."""
        return {
            leaf: (running.mean.numpy().ravel()[columns], running.variance.numpy().ravel()[columns])
            for pack in self._packs
            if (running := self._moments.get(pack.name)) and running.count
            for leaf, columns in pack.columns()
        }

    def moments(self, inputs: Tensors, valid: tf.Tensor) -> dict[str, Moments]:
        """The moments of a rollout's inputs `[T + 1, B, ...]`."""
        return {name: Moments.of(inputs[name][:-1], valid) for name in self._moments}

    def update(self, moments: dict[str, Moments]) -> None:
        for name, running in self._moments.items():
            running.update(moments[name])

    def start_from(self, moments: dict[str, Moments]) -> None:
        """The first rollout is played blind, for want of a scale, but is learnt from with one."""
        for name, running in self._moments.items() if self._settings.unit_free else ():
            running.start_from(moments[name])

    def _scale(self, pack: Pack, values: tf.Tensor) -> tf.Tensor:
        if pack.first.kind == "discrete":
            index = ops.cast(values, "int64") - pack.bounds[0].astype(np.int64)
            widths = pack.spread(lambda leaf: one_hot_widths(leaf, self._settings)).ravel()
            return _one_hot(ops.cast(index, "int32"), widths, pack.is_lone)
        values = ops.cast(values, "float32")
        if running := self._moments.get(pack.name):
            return running.standardize(values)
        if not (bounds := self._bounds.get(pack.name)):
            return values
        is_wide = self._range_of(pack)[1] > WIDEST_SCALED_RANGE
        scaled = (values - bounds["low"].read_value()) * bounds["factor"].read_value()
        if not is_wide.any():
            return scaled
        return ops.where(is_wide, ops.sign(values) * ops.log(1 + ops.abs(values)), scaled)

    def _range_of(self, pack: Pack) -> tuple[np.ndarray, np.ndarray]:
        ranges = {leaf: integer_range(leaf, self._settings) for leaf in pack.leaves}
        if pack.is_lone:
            return ranges[pack.first]
        return pack.spread(lambda leaf: ranges[leaf][0]), pack.spread(lambda leaf: ranges[leaf][1])


class RewardNormalizer:
    """Clips rewards, or divides them by the spread of the discounted return, for the learner."""

    def __init__(self, config: Config) -> None:
        settings, self._unit_free = config.algorithm, config.network.unit_free
        self._clip = settings.clip_rewards
        self._returns = RunningMoments((), self._unit_free) if settings.normalize_rewards else None

    def __call__(self, rewards: tf.Tensor) -> tf.Tensor:
        if self._returns:
            rewards = tf.clip_by_value(rewards * self._factor(self._returns), -_LIMIT, _LIMIT)
        return tf.clip_by_value(rewards, -1.0, 1.0) if self._clip else rewards

    def in_env_units(self, values: tf.Tensor) -> tf.Tensor:
        if not self._returns:
            return values
        return tf.math.divide_no_nan(values, self._factor(self._returns))

    def update(self, returns: Moments) -> None:
        if self._returns:
            self._returns.update(returns)

    def _factor(self, returns: RunningMoments) -> tf.Tensor:
        """If returns hardly varied, every reward would be beyond the limit and look the same."""
        return returns.factor(tf.square(2 * returns.mean / _LIMIT) if self._unit_free else 0.0)


def _one_hot(index: tf.Tensor, widths: np.ndarray, is_one_leaf: bool) -> tf.Tensor:
    """Several leaves, or entries of unlike widths, give `[N, the sum of the widths]`."""
    if is_one_leaf and np.ptp(widths) == 0:
        return ops.one_hot(index, int(widths[0]), dtype="float32")
    index = ops.reshape(index, (-1, len(widths))) if len(index.shape) > 2 else index
    entries = np.repeat(np.arange(len(widths), dtype=np.int32), widths)
    choices = np.concatenate([np.arange(width, dtype=np.int32) for width in widths])
    return ops.cast(ops.equal(ops.take(index, entries, axis=1), choices), "float32")
