"""The whole config."""

from typing import Any

from pydantic import Field, SerializeAsAny, field_validator

from tfrl.config.algorithms import ALGORITHMS
from tfrl.config.fields import Mark, Section
from tfrl.config.rules import AlgorithmSettings
from tfrl.config.sections import EnvSettings, NetworkSettings, OptimizerSettings, RunSettings
from tfrl.errors import nearest


class Config(Section):
    """Everything that defines a run. Keys that are left out are chosen when training starts."""

    env: EnvSettings
    algorithm: SerializeAsAny[AlgorithmSettings]
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    optimizer: OptimizerSettings = Field(default_factory=OptimizerSettings)
    run: RunSettings = Field(default_factory=RunSettings)

    def keys_marked(self, *marks: Mark) -> set[str]:
        fields = {
            f"{x}.{k}": field for x, own in self for k, field in type(own).model_fields.items()
        }
        return {key for key, field in fields.items() if any(m in field.metadata for m in marks)}

    @field_validator("algorithm", mode="before")
    @classmethod
    def _settings_of_the_named_algorithm(cls, values: Any) -> Any:
        if not isinstance(values, dict) or "name" not in values:
            return values
        name = str(values["name"]).strip().lower()
        if name not in ALGORITHMS:
            raise ValueError(f"Unknown algorithm '{values['name']}'. {nearest(name, ALGORITHMS)}")
        return ALGORITHMS[name].model_validate(values | {"name": name})
