"""Gymnasium spaces as flat lists of named arrays, which is all that the rest of tfrl sees."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from tfrl.errors import InputError
from tfrl.leaves import MASK, Leaf, Pack, is_under, leaves_of, packed
from tfrl.types import Arrays

MaskSource = Literal["observation", "info", "method"]

OWN_OBSERVATION = "observation"  # the key of a space that `with_key` had to put in a Dict

_MOST_CHOICES = 10**7


class Choice(int):
    """A Discrete action. Some envs expect an `int`, and some the methods of a NumPy integer."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.int64(self), name)


@dataclasses.dataclass(eq=False, repr=False)
class Spaces:
    """An env's observations, actions and action masks. With several `agents`, those of each.

    If it `is_wrapped`, the observation was made a Dict only to give a critic another key. Its own
    leaves keep their names, and are found in either form.
    """

    observation_space: spaces.Space
    action_space: spaces.Space
    mask_source: MaskSource | None = None
    critic_only: Sequence[str] = ()
    agents: Sequence[str] = ()
    is_wrapped: bool = False

    def __post_init__(self) -> None:
        self.critic_only, action_space = list(self.critic_only), self.action_space
        skipped = (MASK,) if self.mask_source == "observation" else None
        self.observations = [
            leaf.unwrapped() if self.is_wrapped and leaf.path[0] == OWN_OBSERVATION else leaf
            for leaf in leaves_of(self.observation_space, "observation", skipped)
            if not any(is_under(leaf.key, key) for key in self.critic_only)
        ]
        self.actions = leaves_of(action_space, "action", None)
        discrete, binary, self.continuous_actions = (
            [leaf for leaf in self.actions if leaf.kind == kind]
            for kind in ("discrete", "binary", "box")
        )
        self.discrete_actions = discrete + binary  # those that a mask covers come first
        self.mask_parts = [count for leaf in discrete for count in leaf.choices]
        self.discrete_parts = [count for leaf in self.discrete_actions for count in leaf.choices]
        if (choices := sum(self.discrete_parts)) > _MOST_CHOICES:
            raise InputError(
                f"The action space has {choices:,} choices, and the limit is {_MOST_CHOICES:,}. "
                "Split a choice into the parts of a MultiDiscrete, or use a Box for an amount."
            )
        self.continuous_size = sum(leaf.size for leaf in self.continuous_actions)

    @property
    def rows(self) -> int:
        """How many of a batch one env takes."""
        return len(self.agents) or 1

    @functools.cached_property
    def inputs(self) -> list[Leaf]:
        """What an env gives the policy at each step: the observation's leaves, then any mask."""
        if self.mask_source is None:
            return self.observations
        allowed = np.ones(sum(self.mask_parts), bool)
        mask = Leaf(MASK, (MASK,), "binary", allowed.dtype, ~allowed, allowed)
        return [*self.observations, mask]

    @functools.cached_property
    def packs(self) -> list[Pack]:
        """The inputs as rollouts, buffers and networks hold them."""
        return packed(self.inputs)

    def unpack(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Packed arrays or tensors `[..., *pack.shape]` as leaves by name. Arrays give views."""
        leaves = dict(inputs)
        for pack in self.packs:
            if not pack.is_lone:
                whole = leaves.pop(pack.name)
                reshape = np.reshape if isinstance(whole, np.ndarray) else _reshape_tensor
                for leaf, columns in pack.columns():
                    leaves[leaf.name] = reshape(
                        whole[..., columns], (*whole.shape[:-1], *leaf.shape)
                    )
        return leaves

    def without(self, critic_only: Sequence[str]) -> "Spaces":
        """The spaces as an actor has them: with no leaves under these dotted keys."""
        return dataclasses.replace(self, critic_only=critic_only)

    @property
    def step_bytes(self) -> int:
        """What one stored step takes: inputs, action, reward and status."""
        inputs = sum(leaf.size * leaf.stored_dtype.itemsize for leaf in self.inputs)
        return inputs + 4 * sum(leaf.size for leaf in self.actions) + 5

    def blank_inputs(self, *batch: int) -> Arrays:
        """Inputs that stand in before an env's first reset: zeros, with every action allowed."""
        return {
            pack.name: np.full((*batch, *pack.shape), pack.name == MASK, pack.first.stored_dtype)
            for pack in self.packs
        }

    def blank_actions(self, count: int) -> Arrays:
        return {leaf.name: np.zeros((count, *leaf.shape), leaf.dtype) for leaf in self.actions}

    def nest_actions(self, arrays: Mapping[str, Any]) -> Any:
        """Put action leaves into the nested form that the env takes."""
        return nest(self.action_space, (arrays[leaf.name] for leaf in self.actions))

    def action_rows(self, arrays: Mapping[str, np.ndarray], choice: type = Choice) -> list[Any]:
        """Split batched action leaves into one action for each env. Arrays are copied."""
        columns = [_rows(leaf, arrays[leaf.name], choice) for leaf in self.actions]
        if not self.actions[0].path:
            return columns[0]
        return [nest(self.action_space, iter(row)) for row in zip(*columns, strict=True)]

    def difference(
        self, other: "Spaces", here: str = "for the policy", masks: bool = True
    ) -> str | None:
        """Why a policy for these spaces cannot act in `other`. Bounds of a Box may differ."""
        mine, theirs = _outline(self, masks), _outline(other, masks)
        for name in mine | theirs:
            if mine.get(name) != theirs.get(name):
                return (
                    f"'{name}' is {mine.get(name, 'absent')} {here} "
                    f"and {theirs.get(name, 'absent')} in the env"
                )
        if list(mine) != list(theirs):
            return f"the order is {list(mine)} {here} and {list(theirs)} in the env"
        return None


def with_key(space: spaces.Space, key: str, part: spaces.Space) -> spaces.Dict:
    own = dict(space) if isinstance(space, spaces.Dict) else {OWN_OBSERVATION: space}
    if key in own:
        raise InputError(f"The observation has a key '{key}' already, so tfrl cannot add its own.")
    return spaces.Dict([*own.items(), (key, part)])


def _reshape_tensor(tensor: Any, shape: tuple[int | None, ...]) -> Any:
    import tensorflow as tf  # whoever holds a tensor has loaded it

    return tf.reshape(tensor, [-1 if size is None else size for size in shape])


def _outline(of: Spaces, masks: bool) -> dict[str, str]:
    return {
        leaf.name: f"a choice among {leaf.choices}"
        if leaf.kind == "discrete"
        else f"{'a float' if leaf.is_float else 'an integer'} {leaf.kind} of shape {leaf.shape}"
        for leaf in (*(of.inputs if masks else of.observations), *of.actions)
    }


def _rows(leaf: Leaf, array: np.ndarray, choice: type) -> list[Any]:
    if leaf.shape:
        return list(array.copy())
    return list(map(choice, array.tolist()) if leaf.kind == "discrete" else map(np.array, array))


def nest(space: spaces.Space, values: Iterator[Any]) -> Any:
    """A value for each leaf of the space, in its nested form."""
    if isinstance(space, spaces.Dict):
        return {key: nest(part, values) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(nest(part, values) for part in space)
    return next(values)
