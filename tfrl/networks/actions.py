"""Any action space as one float vector: first its discrete parts, then its continuous entries.

A discrete part is an index from zero. A bounded continuous entry spans [-1, 1].
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from tfrl.errors import InputError
from tfrl.leaves import Leaf
from tfrl.spaces import Spaces
from tfrl.types import Tensors

# Minus infinity would give NaN gradients, even on rows that count for nothing.
FORBIDDEN = -1e9


class ActionCodec:
    """A head's output has `output_size` entries: a score for each choice of each discrete part,
    and then the continuous entries.
    """

    def __init__(self, spaces: Spaces) -> None:
        self._leaves = [*spaces.discrete_actions, *spaces.continuous_actions]
        self.parts = spaces.discrete_parts
        self.continuous_size = spaces.continuous_size
        self.size = len(self.parts) + self.continuous_size
        self.output_size = sum(self.parts) + self.continuous_size
        bounded = [leaf.is_bounded.ravel() for leaf in spaces.continuous_actions]
        self.is_bounded = np.concatenate([np.zeros(sum(self.parts), bool), *bounded])  # by output

    def split(self, action: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The int32 discrete parts `[..., parts]`, and the continuous entries."""
        discrete, continuous = split_last(action, [len(self.parts), self.continuous_size])
        return ops.cast(discrete, "int32"), continuous

    def split_outputs(self, outputs: tf.Tensor) -> list[tf.Tensor]:
        return split_last(outputs, [sum(self.parts), self.continuous_size])

    def choose(self, outputs: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
        """The action with the highest allowed score in each part."""
        if not self.parts:
            return outputs
        scores, continuous = self.split_outputs(outputs)
        allowed = self.logits_by_part(scores, mask, forbidden=tf.float32.min)
        best = tf.argmax(allowed, axis=-1, output_type=tf.int32)
        return join_last([tf.cast(best, tf.float32), continuous])

    def draw_noise(self, batch: list[int | tf.Tensor], seed: tf.Tensor) -> tf.Tensor:
        """`[*batch, output_size]`: Gumbel for each score, and normal for each continuous entry."""
        widest = max(self.parts, default=0)
        uniform = tf.random.stateless_uniform([*batch, len(self.parts) * widest], seed)
        if len(set(self.parts)) > 1:
            used = np.arange(widest) < np.array(self.parts)[:, None]
            uniform = tf.gather(uniform, np.flatnonzero(used), axis=-1)
        gumbel = -tf.math.log(-tf.math.log(1e-12 + uniform))
        normal = tf.random.stateless_normal(
            [*batch, self.continuous_size], seed + tf.constant([1, 0])
        )
        return join_last([gumbel, normal])

    def uniform_outputs(self, noise: tf.Tensor) -> tf.Tensor:
        """Outputs that give every allowed action the same chance."""
        gumbel, normal = self.split_outputs(noise)
        return join_last([gumbel, tf.math.erf(normal / math.sqrt(2))])

    def logits_by_part(
        self, logits: tf.Tensor, mask: tf.Tensor | None, forbidden: float = FORBIDDEN
    ) -> tf.Tensor:
        """Mask flat logits, and pad them into `[..., parts, most choices]`."""
        if mask is not None:
            masked, others = split_last(logits, [mask.shape[-1], logits.shape[-1] - mask.shape[-1]])
            logits = join_last([tf.where(tf.cast(mask, tf.bool), masked, forbidden), others])
        if len(self.parts) == 1:
            return tf.expand_dims(logits, -2)
        counts, offsets = np.array(self.parts)[:, None], np.arange(max(self.parts))
        columns = np.cumsum(counts, axis=0) - counts + np.minimum(offsets, counts - 1)
        return tf.where(offsets < counts, tf.gather(logits, columns, axis=-1), forbidden)

    def features(self, action: tf.Tensor) -> tf.Tensor:
        """Actions `[N, size]` as a network's input: one-hot, and clipped to [-1, 1]."""
        discrete, continuous = self.split(action)
        one_hots = [
            ops.one_hot(discrete[:, part], n, dtype="float32") for part, n in enumerate(self.parts)
        ]
        return join_last([*one_hots, ops.clip(continuous, -1.0, 1.0)])

    def to_env(self, action: tf.Tensor) -> Tensors:
        """Actions `[N, size]` as leaves with the env's shape, dtype and bounds."""
        leaves, in_env_units = self._leaves, {}
        for leaf, flat in zip(leaves, split_last(action, [x.size for x in leaves]), strict=True):
            values = ops.reshape(flat, (-1, *leaf.shape))
            convert = _continuous_in_env_units if leaf.kind == "box" else _discrete_in_env_units
            in_env_units[leaf.name] = convert(values, leaf)
        return in_env_units

    def from_env(self, action: Any) -> tuple[np.ndarray, float]:
        """One of the env's actions as a vector, and the log of how much `to_env` stretches it."""
        pieces, log_stretch = [], 0.0
        for leaf in self._leaves:
            try:
                values = np.reshape(leaf.pick(action), leaf.shape).astype(np.float64)
            except (KeyError, IndexError, TypeError, ValueError) as error:
                raise InputError(f"The action does not fit '{leaf.name}': {error!r}.") from error
            stored = values.astype(leaf.dtype) if leaf.is_float else values
            is_whole = leaf.is_float or (values == np.round(values)).all()
            if not (is_whole and ((leaf.low <= stored) & (stored <= leaf.high)).all()):
                raise InputError(f"'{leaf.name}' is {values}, which is outside its space.")
            centre, reach = leaf.action_scale
            pieces.append(np.ravel((values - centre) / reach))
            log_stretch += np.log(reach).sum()
        return np.concatenate(pieces).astype(np.float32), float(log_stretch)


def split_last(tensor: tf.Tensor, sizes: list[int]) -> list[tf.Tensor]:
    """`tf.split` on the last axis, with no op for a piece that is the whole."""
    ends = np.cumsum(sizes).tolist()
    return [
        tensor if size == ends[-1] else tensor[..., end - size : end]
        for size, end in zip(sizes, ends, strict=True)
    ]


def join_last(tensors: list[tf.Tensor]) -> tf.Tensor:
    filled = [tensor for tensor in tensors if tensor.shape[-1]]
    return filled[0] if len(filled) == 1 else ops.concatenate(filled, axis=-1)


def _discrete_in_env_units(index: tf.Tensor, leaf: Leaf) -> tf.Tensor:
    index = ops.cast(index, "int64")
    return ops.cast(index + leaf.low.astype(np.int64) if leaf.low.any() else index, leaf.dtype.name)


def _continuous_in_env_units(values: tf.Tensor, leaf: Leaf) -> tf.Tensor:
    work = "float32" if leaf.dtype in (np.float16, np.float32) else "float64"
    low, high, centre, reach = (x.astype(work) for x in (*leaf.finite_bounds, *leaf.action_scale))
    values = ops.cast(values, work) * reach + centre
    if not leaf.is_float:
        values = ops.round(values)
    return ops.cast(ops.minimum(ops.maximum(values, low), high), leaf.dtype.name)
