"""Wording what pydantic found wrong with a config."""

import contextlib
import reprlib
from typing import Any, get_args

from pydantic_core import ErrorDetails

from tfrl.config import yaml_text
from tfrl.config.algorithms import ALGORITHMS, settings_class, spelt_plainly
from tfrl.config.fields import Section
from tfrl.config.settings import Config
from tfrl.errors import InputError, nearest


def explain(error: ErrorDetails, values: dict[str, Any]) -> tuple[yaml_text.KeyPath, str]:
    """Which key is wrong, and a sentence that says why."""
    location, found = error["loc"][:2], reprlib.repr(error["input"])
    key = ".".join(map(str, location))
    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
    match error["type"]:
        case "extra_forbidden" if len(location) == 1 and "." in key:
            section, _, name = key.partition(".")
            return location, f"'{key}' has a dot. Write '{name}:', indented, under '{section}:'."
        case _ if key == "data.action_space" and error["type"] != "value_error":
            found = reprlib.repr(values["data"]["action_space"])
            reason = "It should be {choices: N} or {low: NUMBER, high: NUMBER}"
        case "extra_forbidden":
            return location, _unknown_key(key, values)
        case "missing":
            flags = {
                "env": "env.id (--env) or data.path (--data)",
                "algorithm": "algorithm.name (--algo)",
            }
            required = flags.get(key.removesuffix(".id").removesuffix(".name"), key)
            return location, f"The config has no {required}, which is required."
        case "value_error" if not key:
            return ("version",), f"{reason}."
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
        case "int_parsing_size":
            reason = "Input is too large"
        case "string_type" if error["loc"][-1] == "[key]":
            return location, f"'{key}' has the key {found}, which is not text. Put it in quotes."
    ending = "" if reason.endswith("?") else "."
    return location, f"'{key}' cannot be {found}. {reason.replace('Input', 'It', 1)}{ending}"


def _section(name: str, values: dict[str, Any]) -> type[Section]:
    model: Any = Config.model_fields[name].annotation
    keys = values.get(name)
    if name == "algorithm" and isinstance(keys, dict) and "name" in keys:
        with contextlib.suppress(InputError):  # an unknown key elsewhere is reported first
            return settings_class(spelt_plainly(keys["name"]))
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
