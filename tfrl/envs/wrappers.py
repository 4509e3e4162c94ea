"""Wrappers that presets name in `env.wrappers`."""

from typing import Any

import gymnasium as gym
import numpy as np


class KeepEntries(gym.ObservationWrapper):
    """Keeps some entries of a vector observation and hides the rest, as a test of memory."""

    def __init__(self, env: gym.Env, indices: list[int]) -> None:
        super().__init__(env)
        space: Any = env.observation_space
        self._indices = np.array(indices)
        self.observation_space = gym.spaces.Box(
            space.low[self._indices], space.high[self._indices], dtype=space.dtype
        )

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observation[self._indices]
