"""The settings that a search may try: for each dotted key, a list of choices or a range."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from optuna import Trial
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import ValidationError

from tfrl.config import yaml_text
from tfrl.config.fields import Number, Section
from tfrl.config.loading import load_config
from tfrl.config.settings import Config
from tfrl.errors import InputError

SpaceSource = str | os.PathLike[str] | Mapping[str, Any]

_FORMS = "a list of choices, or {low: NUMBER, high: NUMBER} with an optional log: true"
_FIXED = {"run.seed": "Use tfrl train --seeds", "run.eval_metric": "It is what ranks the trials"}


class _Range(Section):
    low: Number
    high: Number
    log: bool = False


class Space:
    """Optuna stores plain values alone, so its parameter for a list or a dict is JSON text."""

    def __init__(self, source: SpaceSource, request: Config, resolved: Config) -> None:
        name, given = "The space", source
        if isinstance(source, str | os.PathLike):
            name, given = str(source), yaml_text.read_file(Path(source).expanduser()).value
        if not isinstance(given, Mapping) or not given:
            raise InputError(f"{name} should give config keys, each with {_FORMS}.")
        self.distributions: dict[str, BaseDistribution] = {}
        self._choices: dict[str, dict[Any, Any]] = {}
        for key, form in _by_dotted_key(given):
            try:
                for extreme in self._add(key, form, value_at(resolved, key)):
                    load_config(request, {key: extreme})
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def __str__(self) -> str:
        def values(key: str, among: Any) -> str:
            if key in self._choices:
                return ", ".join(map(str, among.choices))
            kind = "whole numbers" if isinstance(among, IntDistribution) else "numbers"
            return f"{kind} from {among.low:g} to {among.high:g}"

        return "\n".join(f"  {key}: {values(key, x)}" for key, x in self.distributions.items())

    def suggest(self, trial: Trial, key: str) -> Any:
        """A trial that has a value for the key keeps it."""
        among: Any = self.distributions[key]
        if key in self._choices:
            return trial.suggest_categorical(key, among.choices)
        suggest: Any = (
            trial.suggest_int if isinstance(among, IntDistribution) else trial.suggest_float
        )
        return suggest(key, among.low, among.high, log=among.log)

    def overrides(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {k: self._choices[k][x] if k in self._choices else x for k, x in parameters.items()}

    def parameters_of(self, config: Config) -> dict[str, Any]:
        """Those of its values that lie in the space."""
        found = {}
        for key, among in self.distributions.items():
            value = _parameter(value_at(config, key))
            if isinstance(among, FloatDistribution | IntDistribution):
                if isinstance(value, int | float) and among.low <= value <= among.high:
                    found[key] = value
            elif value in self._choices[key]:
                found[key] = value
        return found

    def _add(self, key: str, form: Any, own: Any) -> list[Any]:
        """The values that stand for all that the key may take."""
        if key in _FIXED:
            raise InputError(f"'{key}' cannot be searched. {_FIXED[key]}.")
        if key in self.distributions:
            raise InputError(f"'{key}' is given twice.")
        if isinstance(form, list | tuple) and form:
            self._choices[key] = {_parameter(choice): choice for choice in form}
            self.distributions[key] = CategoricalDistribution(list(self._choices[key]))
            return list(form)
        try:
            low, high, log = _Range.model_validate(form).model_dump().values()
        except ValidationError:
            raise InputError(f"'{key}' is {form!r}; expected {_FORMS}.") from None
        if low >= high or (log and low <= 0):
            raise InputError(f"'{key}' needs a low below its high{', and above 0' if log else ''}.")
        looks_whole = type(form["low"]) is type(form["high"]) is int
        is_whole = type(own) is int and not _is_argument(key)
        if is_whole or (looks_whole and not isinstance(own, float | dict)):
            low, high = round(low), round(high)
            self.distributions[key] = IntDistribution(low, high, log)
        else:
            self.distributions[key] = FloatDistribution(low, high, log)
        return [low, high]


def value_at(config: Config, key: str) -> Any:
    value: Any = config.model_dump()
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _is_argument(key: str) -> bool:
    """Those have no declared type, so a whole number there may stand for any."""
    return key.count(".") > 1


def _by_dotted_key(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Keys may also be nested, as in a config."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value and not value.keys() & _Range.model_fields.keys():
            yield from _by_dotted_key(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _parameter(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | tuple | dict) else value
