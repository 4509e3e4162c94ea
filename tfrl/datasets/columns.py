"""The names of a table's columns, and the spaces that they imply where there is no env."""

import re
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.config.sections import ActionSpaceSettings
from tfrl.errors import InputError
from tfrl.leaves import MASK
from tfrl.spaces import Spaces

MOST_COLUMNS = 4096
_MOST_GUESSED_CHOICES = 100  # whole numbers that span more are taken for amounts


def entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """A leaf's entries are numbered in row-major order."""
    return [f"{name}_{index}" for index in range(int(np.prod(shape)))] if shape else [name]


def space_of_columns(names: Iterable[str], stem: str | list[str]) -> gym.Space:
    """Unbounded floats: a Box, or a Dict of them where the names have keys after the stem."""
    if isinstance(stem, list):
        return _floats(len(stem))
    sizes: dict[str, int] = {}
    for name in names:
        found = re.fullmatch(rf"{re.escape(stem.lower())}(?:_(\w+?))??(?:_(\d+))?", name, re.ASCII)
        if found and not re.fullmatch(rf"{MASK}(_\d+)?", name):
            key, size = found[1] or "", int(found[2] or -1) + 1
            sizes[key] = max(size, sizes.get(key, 0))
    if max(sizes.values(), default=0) > MOST_COLUMNS:
        raise InputError(f"A column of '{stem}' is numbered past the limit of {MOST_COLUMNS:,}.")
    if "" in sizes and not any(key.isdigit() for key in sizes):  # any others are extra columns
        return _floats(sizes[""] or 1)
    if "" in sizes:  # a Tuple, some of whose parts are single numbers
        alone = (name.removeprefix(f"{stem.lower()}_") for name in names)
        sizes = {key: 0 for key in alone if key.isdigit()} | sizes
        del sizes[""]
    return gym.spaces.Dict({key: _floats(n) for key, n in sizes.items()}) if sizes else _floats(1)


def with_action_space(
    read_as: Spaces, given: ActionSpaceSettings | None, actions: np.ndarray, mask_size: int
) -> Spaces:
    """The spaces with the action's own in place of floats. `actions` are `[N, all entries]`."""
    low, high, is_choice = _as_given(given, actions.shape[1]) if given else _guessed(actions)
    if not given and is_choice.all() and mask_size and mask_size % len(low) == 0:
        missing, choices = mask_size - (high - low + 1).sum(), mask_size // len(low)
        if missing > 0:  # some were never taken
            high = low + choices - 1
        elif missing < 0:  # they are not counted from zero
            low = high - choices + 1

    ends = np.cumsum([leaf.size for leaf in read_as.actions])
    parts: dict[Any, gym.Space] = {}
    for leaf, end in zip(read_as.actions, ends, strict=True):
        least, most = (x[end - leaf.size : end].reshape(leaf.shape) for x in (low, high))
        if not is_choice[end - leaf.size : end].all():
            parts[leaf.key] = gym.spaces.Box(least.astype(np.float32), most.astype(np.float32))
        elif leaf.size == 1:
            parts[leaf.key] = gym.spaces.Discrete(
                int((most - least).item()) + 1, start=int(least.item())
            )
        else:
            parts[leaf.key] = gym.spaces.MultiDiscrete(most - least + 1, start=least)
    space = parts[""] if "" in parts else gym.spaces.Dict(parts)
    spaces = Spaces(read_as.observation_space, space, "info" if mask_size else None)
    if mask_size and mask_size != sum(spaces.mask_parts):
        raise InputError(
            f"The table has {mask_size} columns of {MASK}, and its actions, read as {space}, have "
            f"{sum(spaces.mask_parts)} choices. Say how many there are in data.action_space."
        )
    return spaces


def _as_given(given: ActionSpaceSettings, size: int) -> tuple[np.ndarray, ...]:
    """Each column's least and greatest value, and whether it is a choice."""
    bounds: Any = (0, np.subtract(given.choices, 1)) if given.choices else (given.low, given.high)
    if {np.size(bound) for bound in bounds} - {1, size}:
        raise InputError(
            f"The table's action has {size} columns. Give data.action_space one number for them "
            "all, or one for each."
        )
    return tuple(np.full(size, x) for x in (*bounds, bool(given.choices)))


def _guessed(actions: np.ndarray) -> tuple[np.ndarray, ...]:
    columns = (x[np.isfinite(x)] if np.isfinite(x).any() else np.zeros(1) for x in actions.T)
    facts = [(x.min(), x.max(), (x == x.round()).all()) for x in columns]
    low, high, is_whole = map(np.array, zip(*facts, strict=True))
    is_choice = is_whole & (high - np.minimum(low, 0) < _MOST_GUESSED_CHOICES)
    return np.where(is_choice, np.minimum(low, 0), low), high, is_choice


def _floats(size: int) -> gym.Space:
    return gym.spaces.Box(-np.inf, np.inf, (size,) if size else ())
