"""A group of envs in their own vector form, such as ale-py's."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs import reading
from tfrl.envs.calls import EnvCall
from tfrl.envs.steps import RESET, RUNNING, TERMINATED, TRUNCATED, Steps, numbers_in
from tfrl.envs.vector.sync import GroupSpec
from tfrl.errors import EnvCrash, InputError, RunError
from tfrl.leaves import MASK
from tfrl.types import Arrays, State


class NativeGroup:
    def __init__(self, envs: gym.vector.VectorEnv, spec: GroupSpec) -> None:
        if envs.metadata.get("autoreset_mode") not in (None, gym.vector.AutoresetMode.NEXT_STEP):
            envs.close()
            raise InputError(
                f"The vector form of {spec.name} does not reset on the next step, as tfrl needs. "
                "Set env.backend to sync or subprocess."
            )
        self._envs = envs
        self._spec = spec
        self._lengths = np.zeros(envs.num_envs, np.int64)
        self._inputs = spec.spaces.blank_inputs(envs.num_envs)
        self._leaves = spec.spaces.unpack(self._inputs)
        self._over: np.ndarray | None = None

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        assert active is None, "the envs of a vector form cannot stand still"
        try:
            return self._step(actions)
        except reading.BadValue as error:
            place = f"Env {error.row} of {self._spec.name}, at step {self._lengths[error.row]}"
            raise RunError(f"{place} of its episode: {error}.") from None
        except Exception as error:
            raise EnvCrash.of(self._spec.name, error) from error

    def state(self) -> list[State]:
        return [{"untouched": self._over is None}] * self._envs.num_envs

    def restore(self, states: list[State], calls: Sequence[EnvCall] = ()) -> bool:
        return all(state.get("untouched") for state in states)

    def call(self, call: EnvCall) -> list[Any]:
        raise NotImplementedError("a vector form has no envs to call")

    def close(self) -> None:
        self._envs.close()

    def _step(self, actions: Arrays) -> Steps:
        spaces, count = self._spec.spaces, self._envs.num_envs
        if self._over is None:
            # Vector envs add each env's index to this seed, and some keep the sum in an int32.
            observation, info = self._envs.reset(seed=self._spec.seeds[0] % 2**30)
            reward, status = np.zeros(count), np.full(count, RESET)
        else:
            observation, reward, terminated, truncated, info = self._envs.step(
                spaces.nest_actions(actions)
            )
            status = np.select(
                [self._over, terminated != 0, truncated != 0],
                [RESET, TERMINATED, TRUNCATED],
                RUNNING,
            )
        self._over = (status == TERMINATED) | (status == TRUNCATED)
        self._lengths = np.where(status == RESET, 0, self._lengths + 1)
        reward = np.where(status == RESET, 0, reward).astype(np.float32)
        inputs = self._inputs
        for leaf in spaces.observations:
            reading.check_dtype(values := np.asarray(leaf.pick(observation)), leaf)
            self._leaves[leaf.name][:] = values
        if spaces.mask_source:
            masks = (observation if spaces.mask_source == "observation" else info)[MASK]
            for row in range(count):
                reading.write_mask(spaces, masks[row], inputs, row, final=self._over[row])
        reading.check_batch(spaces, inputs, reward)
        final_infos = [numbers_in(_row_of(info, row)) for row in np.flatnonzero(self._over)]
        return Steps(inputs, reward, status.astype(np.uint8), final_infos)


def _row_of(info: dict[str, np.ndarray], row: np.integer) -> dict[str, np.ndarray]:
    """One env's part of a vector `info`, in which `_key` says which envs have `key`."""
    return {
        key: values[row]
        for key, values in info.items()
        if isinstance(values, np.ndarray)
        and not key.startswith("_")
        and (f"_{key}" not in info or info[f"_{key}"][row])
    }
