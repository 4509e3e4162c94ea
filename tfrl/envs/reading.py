"""Reading what an env returns into arrays: lenient about form, strict about meaning."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.errors import InputError
from tfrl.leaves import MASK, Leaf, Pack
from tfrl.spaces import Spaces
from tfrl.types import Arrays


class BadValue(ValueError):
    """An observation, mask or reward that cannot be used. `row` says which env gave it."""

    def __init__(self, problem: str, row: int = 0) -> None:
        super().__init__(problem)
        self.row = row


def write_observation(spaces: Spaces, observation: Any, out: Arrays, row: int) -> None:
    """Copy one env's observation into a row of `out`, so that the env may reuse its buffers."""
    for leaf in spaces.observations:
        try:
            value = leaf.pick(observation) if leaf.path else observation
            if not isinstance(value, np.ndarray | np.generic) or value.shape != leaf.shape:
                value = reshaped(value, leaf)
            check_dtype(value, leaf)
            out[leaf.name][row] = value
        except BadValue as error:
            error.row = row
            raise
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise BadValue(
                f"the observation does not fit '{leaf.name}' ({type(error).__name__}: {error}). "
                f"Make the env return what its observation_space says: {spaces.observation_space}",
                row,
            ) from error


def find_mask(spaces: Spaces, env: gym.Env, observation: Any, info: Mapping[str, Any]) -> Any:
    if spaces.mask_source == "method":
        return env.get_wrapper_attr("action_masks")()
    source = observation if spaces.mask_source == "observation" else info
    return source.get(MASK)


def write_mask(spaces: Spaces, mask: Any, out: Arrays, row: int, *, final: bool) -> None:
    """Nothing is chosen on a `final` observation, so there a mask may be empty or absent."""
    if mask is None and not final:
        raise BadValue(f"the {MASK} is missing. Give one after every reset and step", row)
    flat = np.ones_like(out[MASK][row]) if mask is None else flat_mask(mask, spaces.action_space)
    if flat.shape != out[MASK].shape[1:]:
        raise BadValue(
            f"the {MASK} has {flat.size} entries; expected {sum(spaces.mask_parts)}, "
            f"one for each choice of {spaces.action_space}",
            row,
        )
    if not _allows_something(spaces, flat):
        if not final:
            raise BadValue(
                f"the {MASK} allows no action. End the episode there, or allow a no-op", row
            )
        flat = np.ones_like(flat)
    out[MASK][row] = flat


def flat_mask(mask: Any, space: gym.Space, batched: bool = False) -> np.ndarray:
    """Join the parts of a mask end to end, in the order of the action space."""
    parts = [np.asarray(part) != 0 for part in _mask_parts(mask, space, batched)]
    parts = [part.reshape(*part.shape[:batched], -1) for part in parts] or [np.zeros(0, bool)]
    if len(sizes := {part.shape[:-1] for part in parts}) > 1:
        raise InputError(f"The parts of {MASK} have different batch sizes: {sorted(sizes)}.")
    return np.concatenate(parts, axis=-1)


def _mask_parts(mask: Any, space: Any, batched: bool) -> list[Any]:
    """In a batch, a list is its rows and not its parts."""
    inner = getattr(space, "spaces", {})
    if isinstance(mask, Mapping):
        keys = (
            [key for key in inner if key in mask] if isinstance(inner, Mapping) and inner else mask
        )
    elif isinstance(mask, tuple if batched else tuple | list) and not all(map(np.isscalar, mask)):
        keys = list(range(len(mask)))
    else:
        return [] if mask is None else [mask]
    by_key = inner if isinstance(inner, Mapping) else dict(enumerate(inner))
    return [part for key in keys for part in _mask_parts(mask[key], by_key.get(key), batched)]


def _allows_something(spaces: Spaces, mask: np.ndarray) -> bool:
    """Whether every part of the action has a choice left."""
    return bool(np.logical_or.reduceat(mask, np.cumsum([0, *spaces.mask_parts[:-1]])).all())


def read_number(value: Any, field: str, row: int) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        raise BadValue(f"the {field} is {value!r}; expected one number", row) from None


def check_batch(spaces: Spaces, inputs: Arrays, reward: np.ndarray) -> None:
    """Refuse NaN, infinity and choices outside their space. The first row at fault is named."""
    if not _all_finite(reward):
        raise BadValue("the reward is NaN or infinite", _first(~np.isfinite(reward)))
    for pack in spaces.packs:
        values, first = inputs[pack.name], pack.first
        if first.is_float and not _all_finite(values):
            row, leaf, _ = _first_fault(pack, ~np.isfinite(values), values)
            raise BadValue(f"'{leaf.name}' holds NaN or infinity", row)
        if first.kind == "discrete":
            outside = (values < pack.bounds[0]) | (values > pack.bounds[1])
            if outside.any():
                row, leaf, value = _first_fault(pack, outside, values)
                raise BadValue(
                    f"'{leaf.name}' is {value}, outside its space ({leaf.low} to {leaf.high}). "
                    "Widen the space, or fix the env",
                    row,
                )


def _first_fault(
    pack: Pack, faults: np.ndarray, values: np.ndarray
) -> tuple[int, Leaf, np.ndarray]:
    row = _first(faults)
    leaf, columns = next(pair for pair in pack.columns() if faults[row].ravel()[pair[1]].any())
    return row, leaf, values[row].ravel()[columns].reshape(leaf.shape)


def check_dtype(values: Any, leaf: Leaf) -> None:
    """Refuse what a cast to the leaf's dtype would cut or wrap round."""
    if leaf.is_float or values.dtype == leaf.dtype:
        return
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.floor(values))).all():
        raise BadValue(
            f"'{leaf.name}' holds fractions, NaN or infinity, but its space has dtype "
            f"{leaf.dtype}. Give the space a float dtype, or return whole numbers"
        )
    if leaf.dtype != bool and (lost := values.astype(leaf.dtype) != values).any():
        raise BadValue(
            f"'{leaf.name}' holds {values[lost][0]}, which its space's dtype {leaf.dtype} cannot. "
            "Give the space a wider dtype, or clip the values"
        )


def reshaped(value: Any, leaf: Leaf) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"it is {value!r}, not numbers")
    if np.squeeze(array).shape != np.squeeze(leaf.low).shape:
        raise BadValue(
            f"'{leaf.name}' has shape {array.shape}, but its space has shape {leaf.shape}. "
            "Change one of them to match the other"
        )
    return array.reshape(leaf.shape)


def _all_finite(values: np.ndarray) -> bool:
    return b"\0" not in np.isfinite(values).tobytes()  # several times faster than `all` if small


def _first(flags: np.ndarray) -> int:
    return int(flags.reshape(len(flags), -1).any(axis=1).argmax())
