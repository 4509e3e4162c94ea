"""The whole config."""

import json
from typing import Any

from pydantic import Field, SerializeAsAny, field_validator, model_validator

from tfrl.config.algorithms import settings_class, spelt_plainly
from tfrl.config.fields import Mark, Section
from tfrl.config.rules import AlgorithmSettings
from tfrl.config.sections import (
    NO_ENV,
    DataSettings,
    EnvSettings,
    EvalEnvSettings,
    NetworkSettings,
    OptimizerSettings,
    RunSettings,
)
from tfrl.config.versions import upgraded


class Config(Section):
    """Everything that defines a run. Keys that are left out are chosen when training starts."""

    env: EnvSettings
    eval_env: EvalEnvSettings = Field(default_factory=EvalEnvSettings)
    data: DataSettings = Field(default_factory=DataSettings)
    algorithm: SerializeAsAny[AlgorithmSettings]
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    optimizer: OptimizerSettings = Field(default_factory=OptimizerSettings)
    run: RunSettings = Field(default_factory=RunSettings)

    @property
    def evaluation_env(self) -> EnvSettings:
        return self.eval_env.over(self.env)

    @property
    def subject(self) -> str:
        """What the run learns from, as messages name it."""
        return str(self.data.path) if self.algorithm.is_offline else self.env.id

    def keys_marked(self, *marks: Mark) -> set[str]:
        fields = {
            f"{x}.{k}": field for x, own in self for k, field in type(own).model_fields.items()
        }
        return {key for key, field in fields.items() if any(m in field.metadata for m in marks)}

    @model_validator(mode="before")
    @classmethod
    def _of_this_version(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        env, data = values.get("env") or {}, values.get("data")
        if isinstance(env, dict) and isinstance(data, dict) and data.get("path"):
            values = values | {"env": {"id": NO_ENV} | env}
        return upgraded(values)

    @field_validator("algorithm", mode="before")
    @classmethod
    def _settings_of_the_named_algorithm(cls, values: Any) -> Any:
        if not isinstance(values, dict) or "name" not in values:
            return values
        name = spelt_plainly(values["name"])
        settings = settings_class(name).model_validate(values | {"name": name})
        try:
            json.dumps(settings.model_dump())
        except TypeError as error:
            raise ValueError(
                f"The settings of '{name}' cannot be stored: {error}. "
                "Use numbers, text, lists and dicts."
            ) from None
        return settings
