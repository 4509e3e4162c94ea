"""Spaces as JSON, so that a policy can be rebuilt without its env."""

from typing import Any

import numpy as np
from gymnasium import spaces

from tfrl.spaces import Spaces

_OPTIONAL = ("critic_only", "agents", "is_wrapped")


def spaces_to_json(of: Spaces) -> dict[str, Any]:
    return {
        "observation": _describe(of.observation_space),
        "action": _describe(of.action_space),
        "mask_source": of.mask_source,
    } | {key: getattr(of, key) for key in _OPTIONAL if getattr(of, key)}


def spaces_from_json(data: dict[str, Any]) -> Spaces:
    optional = {key: data[key] for key in _OPTIONAL if key in data}
    observation, action = _rebuild(data["observation"]), _rebuild(data["action"])
    return Spaces(observation, action, data["mask_source"], **optional)


def _describe(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "items": [[key, _describe(part)] for key, part in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "items": [_describe(part) for part in space]}
    array = {"shape": list(map(int, space.shape)), "dtype": space.dtype.name}
    if isinstance(space, spaces.Box):
        return {"type": "Box", **array, "low": _bound(space.low), "high": _bound(space.high)}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", **array, "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        parts = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
        return {"type": "MultiDiscrete", **array, **parts}
    return {"type": "MultiBinary", **array}


def _bound(bound: np.ndarray) -> Any:
    """A flat list, or one value if all are alike. JSON has no infinity, so that is text."""
    flat = bound.ravel()
    alike = (flat == flat[0]).all()
    values = [v if abs(v) < np.inf else str(v) for v in (flat[:1] if alike else flat).tolist()]
    return values[0] if alike else values


def _rebuild(data: dict[str, Any]) -> spaces.Space:
    match data["type"]:
        case "Dict":
            return spaces.Dict([(key, _rebuild(part)) for key, part in data["items"]])
        case "Tuple":
            return spaces.Tuple(_rebuild(part) for part in data["items"])
        case "Box":
            low, high = (
                np.resize(np.array(data[side], object).astype(data["dtype"]), data["shape"])
                for side in ("low", "high")
            )
            return spaces.Box(low, high, dtype=data["dtype"])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], data["dtype"], start=data["start"])
    return spaces.MultiBinary(data["shape"])
