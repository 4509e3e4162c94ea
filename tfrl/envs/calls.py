"""A call of one of an env's own methods, in a form that a checkpoint can hold."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from tfrl.errors import EnvCrash, InputError

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


class EnvCall(NamedTuple):
    method: str
    arguments: Any  # JSON, from which each env gets a copy of its own

    @classmethod
    def of(cls, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> "EnvCall":
        if not isinstance(method, str):
            raise InputError(f"call_envs takes the name of a method, and got {method!r}.")
        return cls(method, _to_json((arguments, keywords)))

    def on(self, env: gym.Env, name: str) -> Any:
        if not env.has_wrapper_attr(self.method) or not callable(
            method := env.get_wrapper_attr(self.method)
        ):
            raise InputError(f"call_envs: {name} has no method '{self.method}'.")
        arguments, keywords = _from_json(self.arguments)
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            raise EnvCrash.of(f"The {self.method} of {name}", error) from error


def _to_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return [kind, [value.dtype.str, list(value.shape), value.tolist()]]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is dict:
        return ["dict", list(map(_to_json, value.items()))]
    if type(value) in _COLLECTIONS.values():
        return [type(value).__name__, list(map(_to_json, value))]
    raise InputError(
        f"call_envs cannot store a {type(value).__name__}, which a resumed run would need again. "
        "Pass numbers, text or arrays, or lists, tuples, sets or dicts of them."
    )


def _from_json(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    kind, content = data
    if kind in ("array", "scalar"):
        dtype, shape, values = content
        array = np.array(values, dtype).reshape(shape)
        return array if kind == "array" else array[()]
    return (dict if kind == "dict" else _COLLECTIONS[kind])(map(_from_json, content))
