"""From the scaled leaves of an observation to one vector of features."""

import itertools
import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfrl.config.factories import Factory
from tfrl.config.inputs import CONVOLUTIONS, factory_for, scaled_shape
from tfrl.config.sections import NetworkSettings
from tfrl.leaves import Leaf, layout_of
from tfrl.networks.actions import join_last
from tfrl.networks.layers import TORSO_GAIN
from tfrl.networks.user_layers import UserLayer
from tfrl.spaces import Spaces
from tfrl.types import Tensors


class Encoder(keras.Layer):
    """Passes each leaf through its own layer, if it has one, and joins the results: through the
    user's `network.torso` if there is one, and otherwise end to end.
    """

    def __init__(
        self, spaces: Spaces, settings: NetworkSettings, hidden: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._places = _Places(spaces, settings, hidden)
        chosen = {leaf: factory_for(leaf.key, settings.encoder) for leaf in self._places.leaves}
        self.by_leaf = {
            x.name: _make(kind, x, settings) for x, kind in chosen.items() if kind != "mlp"
        }
        self.joiner = settings.torso and UserLayer(settings.torso, "torso")
        self.built = True

    def call(self, scaled: Tensors) -> tf.Tensor:
        leaves = self._places.leaves
        if self.joiner:
            encoded = {leaf.key: self._encode(leaf, scaled) for leaf in leaves}
            return _flatten(self.joiner.call(encoded.get("", encoded)))
        features = []
        for has_layer, run in itertools.groupby(leaves, lambda leaf: leaf.name in self.by_leaf):
            if has_layer:
                features += [_flatten(self._encode(leaf, scaled)) for leaf in run]
            else:
                features.append(self._places.join(list(run), scaled))
        return join_last(features)

    def _encode(self, leaf: Leaf, scaled: Tensors) -> tf.Tensor:
        values = scaled.get(leaf.name)
        if values is None:
            values = self._places.alone(leaf, scaled)
        layer = self.by_leaf.get(leaf.name, lambda values: values)
        # Keras would add its own words to the message of an error inside `__call__`.
        return layer.call(values) if isinstance(layer, UserLayer) else layer(values)


class _Places:
    """Where the features of each leaf lie in the scaled packs."""

    def __init__(self, spaces: Spaces, settings: NetworkSettings, hidden: Sequence[str]) -> None:
        self._shapes = {leaf.name: scaled_shape(leaf, settings) for leaf in spaces.inputs}
        self.leaves = spaces.without(hidden).observations
        self._places: dict[str, tuple[str, range]] = {}
        for pack in spaces.packs:
            end = 0
            for leaf in pack.leaves:
                start, end = end, end + math.prod(self._shapes[leaf.name])
                self._places[leaf.name] = pack.name, range(start, end)

    def alone(self, leaf: Leaf, scaled: Tensors) -> tf.Tensor:
        return keras.ops.reshape(self.join([leaf], scaled), (-1, *self._shapes[leaf.name]))

    def join(self, leaves: list[Leaf], scaled: Tensors) -> tf.Tensor:
        """`[N, features]`, in the order of the leaves, by a few ops however many there are."""
        places = [self._places[leaf.name] for leaf in leaves]
        packs = {name: _flatten(scaled[name]) for name in dict(places)}
        widths = [pack.shape[1] for pack in packs.values()]
        offsets = dict(zip(packs, itertools.accumulate([0, *widths]), strict=False))
        columns = np.concatenate([offsets[name] + np.asarray(own) for name, own in places])
        whole = join_last(list(packs.values()))
        if np.array_equal(columns, np.arange(whole.shape[1])):
            return whole
        return keras.ops.take(whole, columns.astype(np.int32), axis=1)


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


def _make(kind: Factory, leaf: Leaf, settings: NetworkSettings) -> keras.Layer:
    if kind not in CONVOLUTIONS:
        return UserLayer(kind, f"encoder of '{leaf.name}'")
    images = keras.Input(scaled_shape(leaf, settings))
    convolve = _nature_cnn if kind == "nature_cnn" else _impala_cnn
    return keras.Model(images, convolve(_channels_last(images)))


def _relu() -> dict[str, object]:
    return {"activation": "relu", "kernel_initializer": keras.initializers.Orthogonal(TORSO_GAIN)}


def _flatten(values: tf.Tensor) -> tf.Tensor:
    if len(values.shape) == 2:
        return values
    return keras.ops.reshape(values, (-1, math.prod(values.shape[1:])))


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
