"""Gymnasium spaces as flat lists of named arrays, which is all that the rest of tfrl sees."""

import dataclasses
import functools
import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from tfrl.errors import InputError
from tfrl.types import Arrays

MASK = "action_mask"
MaskSource = Literal["observation", "info", "method"]


@dataclasses.dataclass(frozen=True, eq=False)
class Leaf:
    """One array of a space. `low` and `high` have its shape, and both are inclusive."""

    name: str
    path: tuple[Any, ...]
    kind: Literal["box", "discrete", "binary"]
    dtype: np.dtype
    low: np.ndarray
    high: np.ndarray

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def size(self) -> int:
        return self.low.size

    @property
    def key(self) -> str:
        """How configs name this leaf: its keys, joined by dots."""
        return ".".join(map(str, self.path))

    @functools.cached_property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_bounded(self) -> np.ndarray:
        """Many envs write "no bound" as the largest float, so huge bounds count as none."""
        low, high = self.low.astype(np.float64), self.high.astype(np.float64)
        return (np.abs(low) < 1e15) & (np.abs(high) < 1e15)

    @property
    def span(self) -> float:
        return float(self.high.max()) - float(self.low.min())

    @property
    def choices(self) -> list[int]:
        """How many values each entry can take. Not for a `box`."""
        return (self.high.astype(np.int64) - self.low.astype(np.int64) + 1).ravel().tolist()

    @functools.cached_property
    def stored_dtype(self) -> np.dtype:
        """The dtype in rollouts and buffers. Bytes stay bytes, so that images stay small."""
        if self.is_float:
            return np.dtype(np.float32)
        if self.dtype.itemsize == 1:
            return np.dtype(np.int8 if self.dtype.kind == "i" else np.uint8)
        return np.dtype(np.int64)

    def pick(self, value: Any) -> Any:
        """This leaf's part of a nested value."""
        return functools.reduce(operator.getitem, self.path, value)


class Spaces:
    """An env's observations, actions and action masks."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        mask_source: MaskSource | None = None,
        critic_only: Sequence[str] = (),
    ) -> None:
        self.observation_space = observation_space
        self.action_space = action_space
        self.mask_source, self.critic_only = mask_source, list(critic_only)
        skipped = (MASK,) if mask_source == "observation" else None
        self.observations = [
            leaf
            for leaf in _leaves(observation_space, "observation", skipped)
            if not any(is_under(leaf.key, key) for key in critic_only)
        ]
        self.actions = _leaves(action_space, "action", None)
        discrete, binary, self.continuous_actions = (
            [leaf for leaf in self.actions if leaf.kind == kind]
            for kind in ("discrete", "binary", "box")
        )
        self.discrete_actions = discrete + binary  # those that a mask covers come first
        self.mask_parts = [count for leaf in discrete for count in leaf.choices]
        self.discrete_parts = [count for leaf in self.discrete_actions for count in leaf.choices]
        self.continuous_size = sum(leaf.size for leaf in self.continuous_actions)

    @functools.cached_property
    def inputs(self) -> list[Leaf]:
        """What an env gives the policy at each step: the observation's leaves, then any mask."""
        if self.mask_source is None:
            return self.observations
        allowed = np.ones(sum(self.mask_parts), bool)
        mask = Leaf(MASK, (MASK,), "binary", allowed.dtype, ~allowed, allowed)
        return [*self.observations, mask]

    def without(self, critic_only: Sequence[str]) -> "Spaces":
        """The spaces as an actor has them: with no leaves under these dotted keys."""
        return Spaces(self.observation_space, self.action_space, self.mask_source, critic_only)

    @property
    def step_bytes(self) -> int:
        """What one stored step takes: inputs, action, reward and status."""
        inputs = sum(leaf.size * leaf.stored_dtype.itemsize for leaf in self.inputs)
        return inputs + 4 * sum(leaf.size for leaf in self.actions) + 5

    def blank_inputs(self, *batch: int) -> Arrays:
        """Inputs that stand in before an env's first reset: zeros, with every action allowed."""
        return {
            leaf.name: np.full((*batch, *leaf.shape), leaf.name == MASK, leaf.stored_dtype)
            for leaf in self.inputs
        }

    def blank_actions(self, count: int) -> Arrays:
        return {leaf.name: np.zeros((count, *leaf.shape), leaf.dtype) for leaf in self.actions}

    def nest_actions(self, arrays: Mapping[str, Any]) -> Any:
        """Put action leaves into the nested form that the env takes."""
        return _nest(self.action_space, (arrays[leaf.name] for leaf in self.actions))

    def action_rows(self, arrays: Mapping[str, np.ndarray]) -> list[Any]:
        """Split batched action leaves into one action for each env. Arrays are copied."""
        columns = [_rows(leaf, arrays[leaf.name]) for leaf in self.actions]
        if not self.actions[0].path:
            return columns[0]
        return [_nest(self.action_space, iter(row)) for row in zip(*columns, strict=True)]

    def difference(self, other: "Spaces") -> str | None:
        """Why a policy for these spaces cannot act in `other`. Bounds of a Box may differ."""
        mine, theirs = _outline(self), _outline(other)
        for name in mine | theirs:
            if mine.get(name) != theirs.get(name):
                return (
                    f"'{name}' is {mine.get(name, 'absent')} for the policy "
                    f"and {theirs.get(name, 'absent')} in the env"
                )
        if list(mine) != list(theirs):
            return f"the policy has the order {list(mine)} and the env {list(theirs)}"
        return None


def is_under(key: str, above: str) -> bool:
    """Whether one dotted key is the other, or lies below it."""
    return f"{key}.".startswith(f"{above}.")


def _outline(of: Spaces) -> dict[str, str]:
    return {
        leaf.name: f"a choice among {leaf.choices}"
        if leaf.kind == "discrete"
        else f"{'a float' if leaf.is_float else 'an integer'} {leaf.kind} of shape {leaf.shape}"
        for leaf in (*of.inputs, *of.actions)
    }


def _rows(leaf: Leaf, array: np.ndarray) -> list[Any]:
    if leaf.shape:
        return list(array.copy())
    return array.tolist() if leaf.kind == "discrete" else [np.array(value) for value in array]


def _nest(space: spaces.Space, values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nest(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_nest(part, values) for part in space)
    return next(values)


def _leaves(space: spaces.Space, role: str, skipped: tuple[str] | None) -> list[Leaf]:
    by_name: dict[str, Leaf] = {}
    for path, part in _walk(space, ()):
        if path[:1] == skipped:
            continue
        leaf = _leaf(part, role, path)
        if leaf.name in by_name:
            raise InputError(
                f"The {role} keys '{by_name[leaf.name].key}' and '{leaf.key}' would both be "
                f"exported as '{leaf.name}'. Rename one of them."
            )
        if leaf.name == MASK:
            raise InputError(
                f"The action key '{leaf.key}' would be exported as '{MASK}', "
                "which is the name of the masks. Rename it."
            )
        by_name[leaf.name] = leaf
    if not by_name:
        raise InputError(f"The {role} space {space} holds nothing; expected at least one value.")
    return list(by_name.values())


def _walk(space: spaces.Space, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _walk(part, (*path, key))
    else:
        yield path, space


def _leaf(space: Any, role: str, path: tuple[Any, ...]) -> Leaf:
    where = f"The {role} space" + (f" at '{'.'.join(map(str, path))}'" if path else "")
    kind: Literal["box", "discrete", "binary"]
    low: Any
    high: Any
    if isinstance(space, spaces.Box):
        kind, low, high = "binary" if space.dtype == bool else "box", space.low, space.high
    elif isinstance(space, spaces.Discrete):
        kind, low, high = "discrete", space.start, space.start + (space.n - 1)
    elif isinstance(space, spaces.MultiDiscrete):
        kind, low, high = "discrete", space.start, space.start + (space.nvec - 1)
    elif isinstance(space, spaces.MultiBinary):
        kind, low, high = "binary", np.zeros(space.shape), np.ones(space.shape)
    else:
        raise InputError(
            f"{where} is {type(space).__name__}, which has no fixed shape that tfrl knows. Wrap "
            "the env to encode or pad it into Box, Discrete, MultiDiscrete or MultiBinary spaces "
            "from gymnasium, in a Dict or Tuple if need be."
        )
    if not math.prod(np.shape(low)):
        raise InputError(f"{where} has shape {space.shape}, which holds nothing. Remove it.")
    name = "_".join([role, *(re.sub(r"[^a-z0-9_]", "_", str(key).lower()) for key in path)])
    dtype = np.dtype(space.dtype)
    return Leaf(name, path, kind, dtype, np.array(low, dtype), np.array(high, dtype))
