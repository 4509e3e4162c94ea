"""Envs made for the benchmarks."""

import random
import time
from typing import Any, SupportsFloat

import gymnasium
import numpy as np


class Waiting(gymnasium.Wrapper):
    """CartPole with a random wait in each step, like a simulator across a network.

    Envs stepped together all wait for the slowest one; independent actors do not.
    """

    def __init__(self, shortest_seconds: float = 0.001, longest_seconds: float = 0.020) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))
        self._wait_range = (shortest_seconds, longest_seconds)

    def step(self, action: int) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        time.sleep(random.uniform(*self._wait_range))
        return super().step(action)


class Busy(gymnasium.Env):
    """A simulator in Python: `turns` of a loop in each step, and some numbers under `keys` keys."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, turns: int = 0, numbers: int = 8, keys: int = 1) -> None:
        self._turns = turns
        leaf = gymnasium.spaces.Box(0, 1, (numbers // keys,))
        self.observation_space = gymnasium.spaces.Dict({f"key{n}": leaf for n in range(keys)})
        self._shape = keys, numbers // keys

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._steps = 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        total = 0
        for turn in range(self._turns):
            total += turn * turn
        self._steps += 1
        return self._observe(), float(action), False, self._steps == 200, {}

    def _observe(self) -> dict[str, np.ndarray]:
        rows = self.np_random.random(self._shape, np.float32)
        return dict(zip(self.observation_space.spaces, rows, strict=True))
