"""A user's arguments for an env or a wrapper, in a form that YAML and JSON hold without loss."""

import collections
import copy
import json
import re
from typing import Any

import numpy as np

from tfrl.errors import InputError

TUPLE, ITEMS = "$tuple", "$items"

_MOST_CHARACTERS = 2**18
_DEEPEST = 8
_NUMPY_SCALARS = np.bool_, np.integer, np.floating, np.str_
_LABEL = re.compile(r"<python \w+>")


class _Unstored(str):
    """A label that stands for a value in whatever is written, and holds it while a run lasts."""

    value: Any


def storable(arguments: dict[Any, Any]) -> dict[Any, Any]:
    """Tuples and keys that are not text get a mark. Any other object, or a long one, is a label."""
    stored, room = {}, _MOST_CHARACTERS
    for name, value in arguments.items():
        try:
            stored[name] = _marked(value, _DEEPEST)
            if (size := len(json.dumps(stored[name]))) > room:
                raise TypeError
            room -= size
        except TypeError:
            stored[name] = label = _Unstored(f"<python {type(value).__name__}>")
            label.value = value
    return stored


def as_given(arguments: dict[str, Any]) -> dict[str, Any]:
    """A copy of what `storable` was given."""
    for name, value in arguments.items():
        if is_missing(value):
            raise InputError(
                f"The argument '{name}' was a {value}, which cannot be stored. Give it again in "
                f"overrides, as in {{'env.kwargs.{name}': ...}}."
            )
    return {name: _unmarked(value) for name, value in arguments.items()}


def is_missing(value: Any) -> bool:
    """Whether this is a label that has been read back, without its value."""
    return type(value) is str and bool(_LABEL.fullmatch(value))


def has_unnamed_entries(value: Any) -> bool:
    """Whether it holds entries that no dotted key can name."""
    if isinstance(value, dict):
        return any(key in (TUPLE, ITEMS) or not isinstance(key, str) for key in value)
    return isinstance(value, list | tuple | np.ndarray | _Unstored) or is_missing(value)


def with_lists(value: Any) -> Any:
    """As version 1 of the config stored it."""
    if isinstance(value, dict):
        return with_lists(value[TUPLE]) if TUPLE in value else _map(with_lists, value)
    return _map(with_lists, value) if isinstance(value, list) else value


def _marked(value: Any, depth: int) -> Any:
    def inner(item: Any) -> Any:
        return _marked(item, depth - 1)

    if value is None or isinstance(value, bool | _Unstored):
        return value
    if type(value) in (int, float, str) or isinstance(value, _NUMPY_SCALARS):  # an enum is neither
        return json.loads(json.dumps(value, default=np.generic.item))
    if not depth or type(value) not in (tuple, list, dict, collections.OrderedDict):
        raise TypeError
    if isinstance(value, tuple):
        return {TUPLE: _map(inner, value)}
    if isinstance(value, list):
        return _map(inner, value)
    if value.keys() in ({TUPLE}, {ITEMS}):  # it has been marked before, at this same depth
        [(mark, items)] = value.items()
        if type(items) is not list:
            raise ValueError(f"{mark} should be a list")
        pairs = mark == ITEMS
        return {mark: [_map(inner, item) if pairs else inner(item) for item in items]}
    if all(type(key) is str for key in value):
        return _map(inner, value)
    return {ITEMS: [_map(inner, pair) for pair in value.items()]}


def _unmarked(value: Any) -> Any:
    if isinstance(value, _Unstored):
        try:
            return copy.deepcopy(value.value)
        except Exception:  # such as a connection or a lock, which the envs must share
            return value.value
    if isinstance(value, dict) and value.keys() == {TUPLE}:
        return tuple(_unmarked(value[TUPLE]))
    if isinstance(value, dict) and value.keys() == {ITEMS}:
        return dict(_unmarked(value[ITEMS]))
    return _map(_unmarked, value) if isinstance(value, list | dict) else value


def _map(function: Any, values: Any) -> Any:
    if isinstance(values, dict):
        return {key: function(item) for key, item in values.items()}
    return [function(item) for item in values]
