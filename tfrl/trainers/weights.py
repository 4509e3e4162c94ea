"""The weights that a learner publishes and its actors pull."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf


class Weights(NamedTuple):
    version: int  # the number of updates behind them
    vector: np.ndarray  # networks and normalisers, as float32


def unpack(variables: Sequence[tf.Variable], vector: tf.Tensor) -> None:
    for variable, value in zip(variables, split_like(variables, vector), strict=True):
        variable.assign(value)


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """One float32 vector, which crosses a thread or a network for the price of one tensor."""
    return tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in tensors], axis=0)


def split_like(variables: Sequence[tf.Variable], flat: tf.Tensor) -> list[tf.Tensor]:
    pieces = tf.split(flat, [math.prod(variable.shape) for variable in variables])
    pairs = zip(pieces, variables, strict=True)
    return [tf.cast(tf.reshape(piece, like.shape), like.dtype) for piece, like in pairs]
