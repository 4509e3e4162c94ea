"""How each leaf of an observation reaches the network: its scale, its layout and its encoder."""

from typing import Any

import numpy as np

from tfrl.config.factories import Factory, is_by_key, path_and_arguments
from tfrl.config.sections import NetworkSettings
from tfrl.leaves import Leaf, is_image, is_under

CONVOLUTIONS = ("nature_cnn", "impala_cnn")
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


def one_hot_widths(leaf: Leaf, settings: NetworkSettings) -> np.ndarray:
    """For each entry of a discrete leaf. A layer gets them alike, so that a grid stays a grid."""
    choices = np.reshape(leaf.choices, leaf.shape)
    is_flat = settings.unit_free and not _has_layer(leaf, settings)
    return choices if is_flat else np.full(leaf.shape, choices.max())


def scaled_shape(leaf: Leaf, settings: NetworkSettings) -> tuple[int, ...]:
    if leaf.kind != "discrete":
        return leaf.shape
    widths = one_hot_widths(leaf, settings)
    return (*leaf.shape, int(widths.max())) if np.ptp(widths) == 0 else (int(widths.sum()),)


def is_encoded_image(leaf: Leaf, settings: NetworkSettings) -> bool:
    """An image that keeps its shape, since it gets a layer."""
    return _has_layer(leaf, settings) and is_image(leaf)


def is_normalized(leaf: Leaf, settings: NetworkSettings) -> bool:
    if is_encoded_image(leaf, settings):
        return settings.normalize_images
    is_number = leaf.is_float or (leaf.kind == "box" and settings.unit_free)
    return settings.normalize_observations and is_number


def integer_range(leaf: Leaf, settings: NetworkSettings) -> tuple[np.ndarray, np.ndarray]:
    """The low bound and the span that scale an integer Box which is not normalised."""
    low, high = leaf.low.astype(np.float64), leaf.high.astype(np.float64)
    if is_image(leaf) or not settings.unit_free:
        low, high = low.min(), high.max()
    return low, high - low


def _has_layer(leaf: Leaf, settings: NetworkSettings) -> bool:
    return bool(settings.torso) or encoder_for(leaf.key, settings.encoder) != "mlp"
