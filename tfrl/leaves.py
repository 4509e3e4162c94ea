"""The arrays that a Gymnasium space is made of: their names, kinds and packing."""

import dataclasses
import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from tfrl.errors import InputError

MASK = "action_mask"
NATURE_CNN_SMALLEST_SIDE = 36
SMALLEST_SPREAD = 1e-12  # an entry that varies by less is taken for a constant

Layout = Literal["HW", "HWC", "CHW", "SHWC"]  # S is a stack of colour frames


@dataclasses.dataclass(frozen=True, eq=False)
class Leaf:
    """One array of a space. `low` and `high` have its shape, and both are inclusive."""

    name: str
    path: tuple[Any, ...]
    kind: Literal["box", "discrete", "binary"]
    dtype: np.dtype
    low: np.ndarray
    high: np.ndarray
    is_wrapped: bool = False  # whether a value may lack the Dict that its path starts with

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

    @property
    def finite_bounds(self) -> list[np.ndarray]:
        largest = float(np.finfo(self.dtype).max) if self.is_float else 2.0**53
        return [np.clip(x.astype(np.float64), -largest, largest) for x in (self.low, self.high)]

    @property
    def action_scale(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the reach that turn the policy's action into the env's."""
        if self.kind != "box":
            return self.low.astype(np.float64), np.ones(self.shape)
        low, high = self.finite_bounds
        # An integer at either bound gets as wide a stretch of [-1, 1] as any other.
        reach = high / 2 - low / 2 + (0.0 if self.is_float else 0.5)
        centre = np.where(self.is_bounded, low / 2 + high / 2, 0.0)
        return centre, np.where(self.is_bounded & (reach > 0), reach, 1.0)

    def pick(self, value: Any) -> Any:
        """This leaf's part of a nested value."""
        is_bare = self.is_wrapped and not isinstance(value, Mapping)
        return functools.reduce(operator.getitem, self.path[is_bare:], value)

    def unwrapped(self) -> "Leaf":
        """Named as if it were not under its first key."""
        name = self.name.replace(f"_{self.path[0]}", "", 1)
        return dataclasses.replace(self, name=name, is_wrapped=True)


@dataclasses.dataclass(frozen=True, eq=False)
class Pack:
    """Leaves of one kind, end to end in one array, so that a graph does not grow with the keys of
    a Dict. A lone leaf keeps its name and shape.
    """

    leaves: tuple[Leaf, ...]

    @property
    def first(self) -> Leaf:
        """It has the kind and the stored dtype of them all."""
        return self.leaves[0]

    @property
    def is_lone(self) -> bool:
        return len(self.leaves) == 1

    @functools.cached_property
    def name(self) -> str:
        first = self.first
        return first.name if self.is_lone else f"packed_{first.kind}_{first.stored_dtype}"

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return self.first.shape if self.is_lone else (sum(leaf.size for leaf in self.leaves),)

    def spread(self, of: Callable[[Leaf], Any]) -> np.ndarray:
        """A value for each leaf, or for each of its entries, as an array of the pack's shape."""
        parts = [np.broadcast_to(of(leaf), leaf.shape).ravel() for leaf in self.leaves]
        return np.concatenate(parts).reshape(self.shape)

    @functools.cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.spread(lambda leaf: leaf.low), self.spread(lambda leaf: leaf.high)

    def columns(self) -> Iterator[tuple[Leaf, slice]]:
        ends = itertools.accumulate(leaf.size for leaf in self.leaves)
        return ((x, slice(end - x.size, end)) for x, end in zip(self.leaves, ends, strict=True))


def packed(leaves: list[Leaf]) -> list[Pack]:
    groups: dict[object, list[Leaf]] = {}
    for leaf in leaves:
        is_apart = is_image(leaf) or leaf.name == MASK
        groups.setdefault(leaf if is_apart else (leaf.kind, leaf.stored_dtype), []).append(leaf)
    return [Pack(tuple(group)) for group in groups.values()]


def is_under(key: str, above: str) -> bool:
    """Whether one dotted key is the other, or lies below it."""
    return f"{key}.".startswith(f"{above}.")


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


def leaves_of(space: spaces.Space, role: str, skipped: tuple[str] | None) -> list[Leaf]:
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
