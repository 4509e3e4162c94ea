"""What every kind of env says about its steps and episodes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfrl.envs.calls import EnvCall
from tfrl.types import Arrays, State

# The status of a step. A reset step ignores its action, and counts for nothing.
RUNNING, TERMINATED, TRUNCATED, RESET = range(4)


class Steps(NamedTuple):
    """One step of a group of envs, in arrays that its next step overwrites."""

    inputs: Arrays  # observation packs and any mask, [B, ...]
    reward: np.ndarray  # float32 [B]
    status: np.ndarray  # uint8 [B]
    final_infos: list[dict[str, float]]  # one for each episode that ended
    playing: np.ndarray | None = None  # bool [B], if agents come and go: those that act next

    def continuing(self, active: np.ndarray) -> np.ndarray:
        """The rows that act next in the same episode of their env, given those that were active."""
        if self.playing is not None:
            return self.playing.copy()
        return active & ((self.status == RUNNING) | (self.status == RESET))


class EnvGroup(Protocol):
    """Gymnasium envs that step together. The first step of each is a reset step."""

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        """Envs with no `active` row stand still, and report a reset step."""

    def state(self) -> list[State]:
        """For each env, what `restore` needs to bring it back to where it is."""

    def restore(self, states: list[State], calls: Sequence[EnvCall] = ()) -> bool:
        """Whether every env came back exactly. The others start a new episode.

        All of them get the `calls` that had been made.
        """

    def call(self, call: EnvCall) -> list[Any]:
        """Each env's result."""

    def close(self) -> None: ...


def numbers_in(info: Mapping[Any, Any], prefix: str = "") -> dict[str, float]:
    """The finite numbers and flags in an `info`. Keys of nested dicts are joined by a slash."""
    numbers: dict[str, float] = {}
    for key, value in info.items():
        if isinstance(value, Mapping):
            numbers |= numbers_in(value, f"{prefix}{key}/")
        elif isinstance(value, int | float | np.generic | np.ndarray) and key != "action_mask":
            array = np.asarray(value)
            if array.size == 1 and array.dtype.kind in "biuf" and math.isfinite(array.item()):
                numbers[f"{prefix}{key}"] = float(array.item())
    return numbers
