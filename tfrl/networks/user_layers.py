"""A user's encoder or torso, made from its factory and checked each time that it is traced."""

import copy
from typing import Any

import keras
import tensorflow as tf

from tfrl.blame import blamed_on
from tfrl.config.factories import Factory, path_and_arguments
from tfrl.errors import InputError
from tfrl.imports import import_callable


class UserLayer(keras.Layer):
    def __init__(self, factory: Factory, role: str) -> None:
        super().__init__()
        path, arguments = path_and_arguments(factory)
        self._title = f"The {role} ({path})"
        with blamed_on(self._title):
            self.layer = import_callable(path)(**copy.deepcopy(arguments))
        if not isinstance(self.layer, keras.Layer):
            raise InputError(
                f"{self._title} made a {type(self.layer).__name__}, not a Keras layer."
            )
        self.built = True

    def call(self, inputs: Any) -> tf.Tensor:
        shapes = keras.tree.map_structure(lambda x: tf.TensorShape(x.shape), inputs)
        with blamed_on(f"{self._title}, given {_spelt(shapes)},"):
            # Never in training mode: an update must see the network that acted.
            outputs = self.layer(inputs, training=False)
        rows = keras.tree.flatten(inputs)[0].shape[0]
        shape = tf.TensorShape(outputs.shape) if hasattr(outputs, "shape") else None
        if not (shape and shape.rank and shape[0] in (rows, None) and shape[1:].is_fully_defined()):
            found = f"a {type(outputs).__name__}" if shape is None else f"shape {shape}"
            raise InputError(
                f"{self._title} gave {found} for {_spelt(shapes)}; expected one tensor, with a row "
                "of a fixed size for each row of its input."
            )
        return outputs if outputs.dtype == "float32" else keras.ops.cast(outputs, "float32")

    def check_losses(self) -> None:
        for term in self.layer.losses:
            if len(term.shape):
                raise InputError(
                    f"{self._title} adds a loss of shape {term.shape}; expected a scalar. "
                    "Take its mean."
                )


def _spelt(shapes: Any) -> str:
    if isinstance(shapes, dict):
        return f"a dict of {', '.join(f'{key} {shape}' for key, shape in shapes.items())}"
    return f"shape {shapes}"
