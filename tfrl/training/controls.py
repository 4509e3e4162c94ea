"""What a callback can do to its run, through `Progress`."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrl.envs.calls import EnvCall
from tfrl.errors import InputError
from tfrl.inference.policy import Policy
from tfrl.runs.logs import Logs
from tfrl.trainers.trainer import Source


@dataclasses.dataclass
class Controls:
    policy: Callable[[], Policy]
    logs: Logs
    source: Source
    backend: str

    def log(self, name: str, value: Any, step: int) -> None:
        # A spreadsheet would run such a heading in metrics.csv as a formula.
        if not isinstance(name, str) or name == "step" or name.lstrip()[:1] in "=+-@":
            raise InputError(
                f"progress.log cannot take the name {name!r}. Use text other than 'step' that "
                "does not start with =, +, - or @."
            )
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
            raise InputError(f"progress.log got {value!r} for '{name}'; expected one number.")
        self.logs.scalars({name: float(np.asarray(value).item())}, step)

    def call_envs(
        self, method: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> list[Any]:
        if self.backend in ("graph", "native"):
            raise InputError(
                f"call_envs needs single Gymnasium envs, and env.backend is {self.backend}. "
                "Set it to sync or subprocess."
            )
        return self.source.call_envs(EnvCall.of(method, arguments, keywords))
