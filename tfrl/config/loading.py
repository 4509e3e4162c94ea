"""From a preset, a file or a dict, plus overrides, to a checked `Config`."""

import os
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tfrl.config import yaml_text
from tfrl.config.algorithms import ALGORITHMS
from tfrl.config.fields import Section
from tfrl.config.presets import presets
from tfrl.config.settings import Config, EnvSettings
from tfrl.errors import InputError, nearest

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | Config | None


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """Read and check a config. `overrides` maps dotted keys to values, and wins."""
    path = _locate(source) if isinstance(source, str | os.PathLike) else None
    values, lines = yaml_text.read_file(path) if path else (_as_values(source), {})
    if not isinstance(values, dict):
        raise InputError(
            f"{path} holds {reprlib.repr(values)}; expected the sections env and algorithm."
        )
    for key, value in (overrides or {}).items():
        values = _with_value(values, key.split("."), value)
        lines.pop(tuple(key.split(".")), None)
    try:
        return Config.model_validate(values)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        location, problem = _explain(error, values)
        line = lines.get(location)
        prefix = f"{path}, line {line}: " if line else ""
        raise InputError(prefix + problem) from None


def load_env_settings(env: Mapping[str, Any], overrides: Mapping[str, Any]) -> EnvSettings:
    """Check an `env` section alone, for commands that train nothing."""
    for key in overrides:
        if not key.startswith("env."):
            raise InputError(f"Cannot set '{key}' here: only keys that start with 'env.' apply.")
    return load_config({"env": dict(env), "algorithm": {"name": "ppo"}}, overrides).env


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `KEY=VALUE` texts into overrides. Values are YAML."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set got '{assignment}'; expected KEY=VALUE, as in run.seed=1.")
        overrides[key.strip()] = yaml_text.parse(text, f"--set {key}").value
    return overrides


def dotted(values: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Sections of keys as one mapping of `section.key`."""
    return {f"{name}.{key}": value for name, keys in values.items() for key, value in keys.items()}


def _locate(source: str | os.PathLike[str]) -> Path:
    path, known = Path(source).expanduser(), presets()
    if path.exists() and not path.is_dir():
        return path
    if str(source).lower() in known:
        return known[str(source).lower()]
    if path.is_dir():
        raise InputError(f"{path} is a folder; expected a YAML file or the name of a preset.")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no config file at {path}.")
    raise InputError(f"There is no preset or file '{source}'. {nearest(str(source), known)}")


def _as_values(source: Any) -> dict[str, Any]:
    if isinstance(source, Config):
        values = source.model_dump(exclude_unset=True)
        return _with_value(values, ["algorithm", "name"], source.algorithm.name)
    if source is None or isinstance(source, Mapping):
        return dict(source or {})
    raise InputError(
        f"The config is a {type(source).__name__}; expected a preset, a path, a dict or a Config."
    )


def _with_value(values: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    values = values if isinstance(values, Mapping) else {}
    return {**values, keys[0]: _with_value(values.get(keys[0]), keys[1:], value)}


def _explain(error: ErrorDetails, values: dict[str, Any]) -> tuple[yaml_text.KeyPath, str]:
    """Which key is wrong, and a sentence that says why."""
    location, found = error["loc"][:2], reprlib.repr(error["input"])
    key = ".".join(map(str, location))
    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
    match error["type"]:
        case "extra_forbidden":
            return location, _unknown_key(key, values)
        case "missing":
            required = "env.id (--env)" if location[0] == "env" else "algorithm.name (--algo)"
            return location, f"The config has no {required}, which is required."
        case "value_error" if key == "algorithm":
            return ("algorithm", "name"), error["msg"].removeprefix("Value error, ")
        case "model_type":
            return location, f"'{key}' is {found}; expected a section of keys."
        case "literal_error":
            field = _section(str(location[0]), values).model_fields[str(location[1])]
            hint = nearest(str(error["input"]), get_args(field.annotation))
            return location, f"'{key}' cannot be {found}. {hint}"
        case "int_from_float":
            reason = "Input should be a whole number"
    ending = "" if reason.endswith("?") else "."
    return location, f"'{key}' cannot be {found}. {reason.replace('Input', 'It', 1)}{ending}"


def _section(name: str, values: dict[str, Any]) -> type[Section]:
    model: Any = Config.model_fields[name].annotation
    keys = values.get(name)
    if name == "algorithm" and isinstance(keys, dict):
        return ALGORITHMS.get(str(keys.get("name")).strip().lower(), model)
    return model


def _unknown_key(key: str, values: dict[str, Any]) -> str:
    section, _, name = key.rpartition(".")
    sections = {other: _section(other, values).model_fields for other in Config.model_fields}
    owners = [other for other, model in ALGORITHMS.items() if name in model.model_fields]
    if section == "algorithm" and owners:
        if not (chosen := values["algorithm"].get("name")):
            return "The config has no algorithm.name (--algo), which is required."
        return (
            f"'{key}' is a key of {', '.join(owners)}, not of {chosen}. "
            "Remove it, or give --algo and --env with no config."
        )
    homes = [other for other, fields in sections.items() if name in fields]
    if homes:
        return f"Unknown key '{key}'. Did you mean '{homes[0]}.{name}'?"
    hint = nearest(name, sections.get(section, sections))
    return f"Unknown key '{key}'. " + (hint.replace("'", f"'{section}.", 1) if section else hint)
