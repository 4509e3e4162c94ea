"""Cutting a batch into shuffled minibatches."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfrl.graphs import repeat


def mean_over_minibatches(
    step: Callable[[Any], tf.Tensor], batch: Any, count: int, seed: tf.Tensor
) -> tf.Tensor:
    """One epoch: call `step` on each of `count` shuffled parts of a batch that has a `memory`."""
    parts = shuffled_minibatches(batch, count, seed, sequences=bool(batch.memory))
    return repeat(count, lambda index, total: total + step(pick(parts, index)), 0.0) / count


def shuffled_minibatches(batch: Any, count: int, seed: tf.Tensor, *, sequences: bool) -> Any:
    """From a nest of `[T, B, ...]` to one of `[count, T', B', ...]`.

    Whole `sequences` stay together, as memory needs. Otherwise single steps are dealt out, with
    T' = 1, and zeros make up any remainder; a zero in a `valid` tensor counts for nothing.
    """
    if count == 1:
        return tf.nest.map_structure(lambda x: x[None], batch)
    if not sequences:
        batch = tf.nest.map_structure(lambda x: _as_one_row(x, count), batch)
    total = tf.nest.flatten(batch)[0].shape[1]
    order = tf.reshape(tf.argsort(tf.random.stateless_uniform([total], seed)), [count, -1])

    def deal(rows: tf.Tensor) -> tf.Tensor:
        dealt = tf.gather(rows, order, axis=1)
        return tf.transpose(dealt, [1, 0, *range(2, dealt.shape.rank)])

    return tf.nest.map_structure(deal, batch)


def pick(minibatches: Any, index: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda x: tf.gather(x, index), minibatches)


def _as_one_row(rows: tf.Tensor, multiple: int) -> tf.Tensor:
    steps, rest = rows.shape[0] * rows.shape[1], rows.shape[2:]
    row = tf.reshape(rows, [1, steps, *rest])
    missing = -steps % multiple
    return tf.concat([row, tf.zeros([1, missing, *rest], row.dtype)], axis=1) if missing else row
