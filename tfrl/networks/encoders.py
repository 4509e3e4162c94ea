"""From the scaled leaves of an observation to one vector of features."""

import math
import re

import keras
import tensorflow as tf

from tfrl.config.inputs import encoder_for, layout_of, scaled_shape
from tfrl.config.sections import NetworkSettings
from tfrl.errors import InputError
from tfrl.imports import import_callable
from tfrl.networks.actions import join_last
from tfrl.networks.layers import TORSO_GAIN
from tfrl.spaces import Leaf
from tfrl.types import Tensors


class Encoder(keras.Layer):
    """Passes each leaf through its own layer, if it has one, and joins the results."""

    def __init__(self, leaves: list[Leaf], settings: NetworkSettings) -> None:
        super().__init__()
        self._names = tuple(leaf.name for leaf in leaves)
        chosen = {leaf: encoder_for(leaf.key, settings.encoder) for leaf in leaves}
        self.by_leaf = {x.name: _make(kind, x) for x, kind in chosen.items() if kind != "mlp"}
        self.built = True

    def call(self, scaled: Tensors) -> tf.Tensor:
        features = []
        for name in self._names:
            values = scaled[name]
            if name in self.by_leaf:
                values = self._encode(name, values)
            features.append(_flatten(values))
        return join_last(features)

    def _encode(self, name: str, values: tf.Tensor) -> tf.Tensor:
        try:
            # Never in training mode: an update must see the network that acted.
            return self.by_leaf[name](values, training=False)
        except (ValueError, TypeError, tf.errors.InvalidArgumentError) as error:
            reason = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:400]
            raise InputError(
                f"The encoder of '{name}' cannot take rows of shape {values.shape[1:]}: {reason}"
            ) from error


def _nature_cnn(images: keras.KerasTensor) -> keras.KerasTensor:
    """Three convolutions and a dense layer (Mnih and others, Nature 518, 2015)."""
    for filters, size, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1)):
        images = keras.layers.Conv2D(filters, size, stride, **_relu())(images)
    return keras.layers.Dense(512, **_relu())(keras.layers.Flatten()(images))


def _impala_cnn(images: keras.KerasTensor) -> keras.KerasTensor:
    """Three stages of a convolution, a pooling and two residual blocks (arXiv 1802.01561)."""
    for filters in (16, 32, 32):
        entry, *blocks = (keras.layers.Conv2D(filters, 3, padding="same") for _ in range(5))
        images = keras.layers.MaxPooling2D(3, 2, "same")(entry(images))
        for first, second in zip(blocks[::2], blocks[1::2], strict=True):
            images += second(keras.ops.relu(first(keras.ops.relu(images))))
    return keras.layers.Dense(256, **_relu())(keras.layers.Flatten()(keras.ops.relu(images)))


def _make(kind: str, leaf: Leaf) -> keras.Layer:
    if convolve := {"nature_cnn": _nature_cnn, "impala_cnn": _impala_cnn}.get(kind):
        images = keras.Input(scaled_shape(leaf))
        return keras.Model(images, convolve(_channels_last(images)))
    factory = import_callable(kind)
    try:
        layer = factory()
    except Exception as error:
        raise InputError(f"The encoder '{kind}' raised {type(error).__name__}: {error}") from error
    if not isinstance(layer, keras.Layer):
        raise InputError(f"The encoder '{kind}' made a {type(layer).__name__}, not a Keras layer.")
    return layer


def _relu() -> dict[str, object]:
    return {"activation": "relu", "kernel_initializer": keras.initializers.Orthogonal(TORSO_GAIN)}


def _flatten(values: tf.Tensor) -> tf.Tensor:
    if values.shape.rank == 2:
        return values
    return tf.reshape(values, [-1, math.prod(values.shape[1:])])


def _channels_last(images: keras.KerasTensor) -> keras.KerasTensor:
    match layout_of(tuple(images.shape[1:])):
        case "HW":
            return keras.ops.expand_dims(images, -1)
        case "CHW":
            return keras.ops.transpose(images, [0, 2, 3, 1])
        case "SHWC":
            _, stack, height, width, channels = images.shape
            side_by_side = keras.ops.transpose(images, [0, 2, 3, 1, 4])
            return keras.layers.Reshape((height, width, stack * channels))(side_by_side)
    return images
