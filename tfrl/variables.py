"""Variables by name, and random streams that are one counter each."""

import abc
import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrl.errors import InputError


class Stored(abc.ABC):
    """A part that says which of its variables `named_variables` finds."""

    @abc.abstractmethod
    def stored(self) -> Mapping[str, Any]: ...


def own_variable(value: Any, dtype: tf.DType | None = None) -> tf.Variable:
    """A variable that no optimiser trains. An int32 one would never leave the host."""
    tensor = tf.convert_to_tensor(value, dtype)
    return tf.Variable(
        tf.cast(tensor, tf.int64) if tensor.dtype == tf.int32 else tensor, trainable=False
    )


def named_variables(root: Any, skip: type | tuple[type, ...] = ()) -> dict[str, tf.Variable]:
    """Every variable that `root` holds, named by the attributes and keys that lead to it.

    Keras's own names would not do, since they depend on what else a process has built. A variable
    that can be reached twice gets the first name. Objects of the types in `skip` are left out.
    """
    seen: dict[int, Any] = {}

    def walk(item: Any, path: str) -> dict[str, tf.Variable]:
        item = item.value if isinstance(item, keras.Variable) else item
        if id(item) in seen or isinstance(item, skip):
            return {}
        seen[id(item)] = item
        if isinstance(item, tf.Variable):
            return {path: item}
        found: dict[str, tf.Variable] = {}
        for name, child in _children(item):
            for key, variable in walk(child, f"{path}/{name}" if path else str(name)).items():
                found[_unused(key, found)] = variable
        if not isinstance(item, keras.Layer):
            return found
        order = {id(weight.value): index for index, weight in enumerate(item.weights)}
        return dict(sorted(found.items(), key=lambda pair: order.get(id(pair[1]), len(order))))

    return walk(root, "")


def _children(item: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(item, Mapping):
        return item.items()
    if isinstance(item, list | tuple):
        return enumerate(item)
    if isinstance(item, keras.Sequential | keras.Function):
        return _by_own_names(item.layers)
    if isinstance(item, keras.Layer):
        return [*_attributes(item, _keras_attributes()), *_by_own_names(item.weights)]
    if isinstance(item, keras.optimizers.Optimizer):
        return _by_own_names(item.variables)
    if isinstance(item, Stored):
        return item.stored().items()
    is_plumbing = type(item).__module__.startswith(("builtins", "tensorflow.", "keras."))
    holds_state = isinstance(item, tf.Module | tf.random.Generator | keras.random.SeedGenerator)
    return _attributes(item, ()) if holds_state or not is_plumbing else ()


def _attributes(item: Any, ignored: Iterable[str]) -> Iterable[tuple[str, Any]]:
    own = getattr(item, "__dict__", {}).items()
    return [(k.lstrip("_"), v) for k, v in own if k not in ignored and not k.startswith("_self_")]


def _by_own_names(items: Iterable[Any]) -> Iterable[tuple[str, Any]]:
    """Layers or weights by their names, with the numbers that Keras adds counted afresh."""
    named: dict[str, Any] = {}
    for item in items:
        named[_unused(re.sub(r"_\d+(?=_|$)", "", item.name), named)] = item
    return named.items()


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    return next(
        x for n in range(len(taken) + 1) if (x := f"{name}_{n}" if n else name) not in taken
    )


@functools.cache
def _keras_attributes() -> set[str]:
    return set(vars(keras.Layer()))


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
