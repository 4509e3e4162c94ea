"""State as nested dicts of variables, and random streams that are one counter each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfrl.errors import InputError


def own_variable(value: Any, dtype: tf.DType | None = None) -> tf.Variable:
    """A variable that no optimiser trains. An int32 one would never leave the host."""
    tensor = tf.convert_to_tensor(value, dtype)
    return tf.Variable(
        tf.cast(tensor, tf.int64) if tensor.dtype == tf.int32 else tensor, trainable=False
    )


def assign_all(variables: Mapping[str, Any], values: Mapping[str, Any], path: str = "") -> None:
    """Set nested variables from values nested in the same way."""
    for name, variable in variables.items():
        if name not in values:
            raise InputError(f"The checkpoint has no '{path}{name}', which these settings need.")
        if isinstance(variable, Mapping):
            assign_all(variable, values[name], f"{path}{name}/")
        elif tuple(variable.shape) != np.shape(values[name]):
            raise InputError(
                f"'{path}{name}' has shape {np.shape(values[name])} in the checkpoint "
                f"and {tuple(variable.shape)} under these settings."
            )
        else:
            variable.assign(np.asarray(values[name]))


class RandomStream:
    """Seeds for stateless random ops, from a fixed key and a counter."""

    def __init__(self, key: int) -> None:
        self._key = key % 2**30
        self.counter = own_variable(0, tf.int64)

    def take(self, count: int = 1) -> tf.Tensor:
        """The next `count` seeds, as int32 `[count, 2]`."""
        numbers = self.counter.assign_add(count) - tf.range(count, 0, -1, dtype=tf.int64)
        # Keys step by 16, which leaves room for a user of a seed to derive others by adding.
        keys = self._key + 16 * tf.bitwise.right_shift(numbers, 31)
        return tf.cast(tf.stack([keys, tf.bitwise.bitwise_and(numbers, 2**31 - 1)], 1), tf.int32)
