"""From the scaled leaves of an observation to one vector of features."""

import math
import re

import keras
import tensorflow as tf

from tfrl.config.inputs import encoder_for, layout_of
from tfrl.errors import InputError
from tfrl.imports import import_callable
from tfrl.networks.actions import join_last
from tfrl.networks.layers import TORSO_GAIN, numbered
from tfrl.spaces import Leaf
from tfrl.types import State, Tensors


class Encoder(keras.Layer):
    """Passes each leaf through its own layer, if it has one, and joins the results."""

    def __init__(self, leaves: list[Leaf], setting: str | dict[str, str]) -> None:
        super().__init__()
        self._names = tuple(leaf.name for leaf in leaves)
        chosen = {leaf.name: encoder_for(leaf.key, setting) for leaf in leaves}
        self.by_leaf = {name: _make(kind) for name, kind in chosen.items() if kind != "mlp"}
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

    def state(self) -> State:
        return {name: numbered(layer.weights) for name, layer in self.by_leaf.items()}


class NatureCNN(keras.Layer):
    """Three convolutions and a dense layer (Mnih and others, Nature 518, 2015)."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = [
            keras.layers.Conv2D(filters, size, stride, **_relu())
            for filters, size, stride in ((32, 8, 4), (64, 4, 2), (64, 3, 1))
        ]
        self.dense = keras.layers.Dense(512, **_relu())
        self.built = True

    def call(self, images: tf.Tensor) -> tf.Tensor:
        images = _channels_last(images)
        for convolution in self.convolutions:
            images = convolution(images)
        return self.dense(_flatten(images))


class ImpalaCNN(keras.Layer):
    """Three stages of a convolution, a pooling and two residual blocks (arXiv 1802.01561)."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = [
            [keras.layers.Conv2D(filters, 3, padding="same") for _ in range(5)]
            for filters in (16, 32, 32)
        ]
        self.dense = keras.layers.Dense(256, **_relu())
        self.built = True

    def call(self, images: tf.Tensor) -> tf.Tensor:
        images = _channels_last(images)
        for entry, *blocks in self.stages:
            images = tf.nn.max_pool2d(entry(images), ksize=3, strides=2, padding="SAME")
            for first, second in zip(blocks[::2], blocks[1::2], strict=True):
                images += second(tf.nn.relu(first(tf.nn.relu(images))))
        return self.dense(_flatten(tf.nn.relu(images)))


def _make(kind: str) -> keras.Layer:
    factory = {"nature_cnn": NatureCNN, "impala_cnn": ImpalaCNN}.get(kind) or import_callable(kind)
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


def _channels_last(images: tf.Tensor) -> tf.Tensor:
    match layout_of(tuple(images.shape[1:])):
        case "HW":
            return images[..., None]
        case "CHW":
            return tf.transpose(images, [0, 2, 3, 1])
        case "SHWC":
            _, stack, height, width, channels = images.shape
            side_by_side = tf.transpose(images, [0, 2, 3, 1, 4])
            return tf.reshape(side_by_side, [-1, height, width, stack * channels])
    return images
