"""The weights that a learner publishes and its actors pull."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrl.learning.learner import Learner


class Weights(NamedTuple):
    version: int  # the number of updates behind these weights
    weights: np.ndarray  # networks and normalisers, as one float32 vector


class ParameterStore:
    """Holds the newest version. Swapping one reference is atomic, so it needs no lock."""

    def __init__(self, learner: Learner) -> None:
        self.newest = Weights(int(learner.counters.updates), pack(learner).numpy())

    def publish(self, weights: np.ndarray) -> None:
        self.newest = Weights(self.newest.version + 1, weights)


def pack(learner: Learner) -> tf.Tensor:
    return flatten(tf.nest.flatten(learner.networks()))


def unpack(learner: Learner, weights: tf.Tensor) -> None:
    variables = tf.nest.flatten(learner.networks())
    for variable, value in zip(variables, split_like(variables, weights), strict=True):
        variable.assign(value)


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    """One float32 vector, which crosses a thread or a network for the price of one tensor."""
    return tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in tensors], axis=0)


def split_like(variables: Sequence[tf.Variable], flat: tf.Tensor) -> list[tf.Tensor]:
    pieces = tf.split(flat, [math.prod(variable.shape) for variable in variables])
    pairs = zip(pieces, variables, strict=True)
    return [tf.cast(tf.reshape(piece, like.shape), like.dtype) for piece, like in pairs]
