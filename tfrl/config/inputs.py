"""How each leaf of an observation reaches the network: its scale, its layout and its encoder."""

from typing import Any, Literal

import numpy as np

from tfrl.config.factories import Factory, is_by_key, path_and_arguments
from tfrl.config.sections import NetworkSettings
from tfrl.spaces import Leaf, is_under

Layout = Literal["HW", "HWC", "CHW", "SHWC"]  # S is a stack of colour frames

CONVOLUTIONS = ("nature_cnn", "impala_cnn")
NATURE_CNN_SMALLEST_SIDE = 36
# An integer range wider than this is a counter with no real bound, so its logarithm is taken.
WIDEST_SCALED_RANGE = 2**16


def factory_for(key: str, setting: Any) -> Factory:
    """The encoder given for a leaf's dotted key, or for the nearest key above it, or `auto`."""
    if not is_by_key(setting):
        return setting
    above = [other for other in setting if is_under(key, other)]
    return setting[max(above, key=len)] if above else "auto"


def encoder_for(key: str, setting: Any) -> str:
    return path_and_arguments(factory_for(key, setting))[0]


def is_convolved(leaf: Leaf, settings: NetworkSettings) -> bool:
    return encoder_for(leaf.key, settings.encoder) in CONVOLUTIONS


def scaled_shape(leaf: Leaf) -> tuple[int, ...]:
    """A discrete leaf is one-hot on a last axis, so that a grid of categories stays a grid."""
    return (*leaf.shape, max(leaf.choices)) if leaf.kind == "discrete" else leaf.shape


def layout_of(shape: tuple[int, ...]) -> Layout | None:
    """How an array would be read as an image: its channels are on its shorter end."""
    match shape:
        case (_, _):
            return "HW"
        case (first, _, last):
            return "CHW" if first < last else "HWC"
        case (_, _, _, _):
            return "SHWC"
    return None


def shorter_side(shape: tuple[int, ...]) -> int:
    layout = layout_of(shape)
    return 0 if layout is None else min(shape[layout.index("H")], shape[layout.index("W")])


def is_image(leaf: Leaf) -> bool:
    """Bytes from 0 to 255 of 8 x 8 or more, or floats within [-1, 1] of 36 x 36 or more."""
    side = shorter_side(leaf.shape)
    if leaf.kind == "box" and leaf.is_float:
        within = leaf.low.min() >= -1 and leaf.high.max() <= 1
        return bool(within) and side >= NATURE_CNN_SMALLEST_SIDE
    return leaf.kind == "box" and leaf.dtype == np.uint8 and leaf.high.max() == 255 and side >= 8


def is_normalized(leaf: Leaf, settings: NetworkSettings) -> bool:
    """Float leaves are, if the settings ask for it, except images that get a layer."""
    has_layer = settings.torso or encoder_for(leaf.key, settings.encoder) != "mlp"
    return settings.normalize_observations and leaf.is_float and not (has_layer and is_image(leaf))
