"""Envs made for the benchmarks."""

import random
import time
from typing import Any, SupportsFloat

import gymnasium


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
