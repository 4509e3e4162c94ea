"""From a preset, a file or a dict, plus overrides, to a checked `Config`."""

import logging
import os
import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tfrl.config import yaml_text
from tfrl.config.algorithms import FIRST_CHOICE
from tfrl.config.arguments import has_unnamed_entries
from tfrl.config.errors import explain
from tfrl.config.presets import presets
from tfrl.config.sections import EnvSettings
from tfrl.config.settings import Config
from tfrl.config.versions import versioned
from tfrl.errors import InputError, nearest

log = logging.getLogger("tfrl")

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
        location, problem = explain(error, values)
        line = lines.get(location)
        prefix = f"{path}, line {line}: " if line else ""
        raise InputError(prefix + problem) from None


def load_env_settings(env: Mapping[str, Any], overrides: Mapping[str, Any]) -> EnvSettings:
    """Check an `env` section alone, for commands that train nothing."""
    for key in overrides:
        if not key.startswith("env."):
            raise InputError(f"Cannot set '{key}' here: only keys that start with 'env.' apply.")
    return load_config({"env": dict(env), "algorithm": {"name": FIRST_CHOICE}}, overrides).env


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn `KEY=VALUE` texts into overrides. Values are YAML."""
    overrides: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set got '{assignment}'; expected KEY=VALUE, as in run.seed=1.")
        own = {key.strip(): yaml_text.parse(text, f"--set {key}").value}
        overrides = laid_over(overrides, own)
    return overrides


def laid_over(flags: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Both came from the user, so one that loses draws a notice."""
    for key in sorted(flags.keys() & overrides.keys()):
        if repr(flags[key]) != repr(overrides[key]):
            log.warning(f"{key} is given twice: {overrides[key]} is used, and not {flags[key]}.")
    return {**flags, **overrides}


def dotted(values: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Sections of keys as one mapping of `section.key`."""
    return {f"{name}.{key}": value for name, keys in values.items() for key, value in keys.items()}


def is_preset(source: ConfigSource) -> bool:
    return isinstance(source, str | os.PathLike) and _locate(source) in presets().values()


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
        values = versioned(source.model_dump(exclude_unset=True))
        return _with_value(values, ["algorithm", "name"], source.algorithm.name)
    if source is None or isinstance(source, Mapping):
        return dict(source or {})
    raise InputError(
        f"The config is a {type(source).__name__}; expected a preset, a path, a dict or a Config."
    )


def _with_value(values: Any, keys: list[str], value: Any, depth: int = 0) -> Any:
    if depth == len(keys):
        return value
    if depth > 2 and keys[1] == "kwargs" and has_unnamed_entries(values):
        whole = ".".join(keys[:depth])
        raise InputError(f"{whole} is not a dict with text keys, so set it whole, not one entry.")
    values = values if isinstance(values, Mapping) else {}
    return {**values, keys[depth]: _with_value(values.get(keys[depth]), keys, value, depth + 1)}
