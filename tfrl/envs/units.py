"""Warning of the units and bounds that no normalising can undo."""

import logging
from collections.abc import Iterator

import numpy as np

from tfrl.leaves import SMALLEST_SPREAD, Leaf, is_image
from tfrl.spaces import Spaces

log = logging.getLogger("tfrl")

_FEWEST_LEVELS = 16  # that float32 must tell apart, within what an entry was seen to cover
_LARGEST_SPREAD = 1e17  # its square nearly overflows
_WIDEST_ACTION = 1e6
_DARKEST_IMAGE = 32


def warn_of_units(spaces: Spaces, observations: list[dict[Leaf, np.ndarray]]) -> None:
    """`observations` are a few, with each leaf flat and in float64."""
    for leaf in (leaf for leaf in spaces.observations if leaf.kind == "box" and observations):
        values = np.reshape([one[leaf] for one in observations], (-1, leaf.size))
        for problem in _of_observation(leaf, values):
            log.warning(f"'{leaf.name}' {problem}")
    for leaf in spaces.continuous_actions:
        widths = leaf.high[leaf.is_bounded].astype(float) - leaf.low[leaf.is_bounded]
        if widths.max(initial=0) > _WIDEST_ACTION:
            log.warning(
                f"'{leaf.name}' is stretched over bounds {widths.max():.3g} apart, and the policy "
                "explores all of that. If they stand for no bound, declare a useful range."
            )


def _of_observation(leaf: Leaf, values: np.ndarray) -> Iterator[str]:
    spread, size = np.ptp(values, axis=0), np.abs(values).max(axis=0)
    varies = spread > 1e-14 * np.maximum(size, 0.1)  # by more than float64's rounding
    is_coarse = _FEWEST_LEVELS * np.spacing(size.astype(np.float32)) > spread
    is_rounded = (values.astype(np.float32) != values).any(axis=0)
    for entry in np.flatnonzero(varies & is_coarse & is_rounded)[:1]:
        yield (
            f"varies by {spread[entry]:.3g} around {size[entry]:.3g} in entry {entry}, which is "
            "too little for float32 to follow. Subtract a typical value in the env."
        )
    is_extreme = (spread < 10 * SMALLEST_SPREAD) | (spread > _LARGEST_SPREAD)
    for entry in np.flatnonzero(varies & is_extreme)[:1]:
        yield (
            f"varies by {spread[entry]:.3g} in entry {entry}, which is beyond what can be "
            "normalised. Use units that bring it nearer to 1."
        )
    if is_image(leaf) and not leaf.is_float and 0 < size.max() < _DARKEST_IMAGE:
        yield (
            f"is read as an image from 0 to 255, but has no value above {size.max():g} so far. If "
            "it holds codes or counts, declare their true bounds."
        )
