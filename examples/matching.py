"""A matching task with a Dict observation, and an encoder of its own for one key.

    tfrl train examples/matching.yaml

Items arrive one at a time, each with a candidate that may be the same thing seen before. The agent
sees three noisy similarities between the two, and answers "match" or "new", or waits at a small
cost for a fresh look. Memory lets it add its looks up.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

NEW, MATCH, WAIT = range(3)


class Matching(gymnasium.Env):
    def __init__(self, items: int = 10, looks: int = 4, noise: float = 0.35) -> None:
        self._items, self._looks, self._noise = items, looks, noise
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.Dict(
            progress=spaces.Box(0, 1, (2,)), matching=spaces.Box(-1, 2, (3,))
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._answered = self._correct = 0
        self._next_item()
        return self._look(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        if action == WAIT and self._waited + 1 < self._looks:
            self._waited += 1
            return self._look(), -0.02, False, False, {}
        is_right = action == (MATCH if self._is_match else NEW)
        self._answered += 1
        self._correct += is_right
        self._next_item()
        info = {"accuracy": self._correct / self._answered}
        return self._look(), 1.0 if is_right else -1.0, self._answered == self._items, False, info

    def _next_item(self) -> None:
        self._is_match = self.np_random.random() < 0.5
        self._waited = 0

    def _look(self) -> dict[str, np.ndarray]:
        similarities = self.np_random.normal(0.7 if self._is_match else 0.3, self._noise, 3)
        progress = [self._answered / self._items, self._waited / self._looks]
        return {
            "progress": np.array(progress, np.float32),
            "matching": similarities.clip(-1, 2).astype(np.float32),
        }


def matching_encoder() -> Any:
    """Boils the three similarities down to one number, which then joins the progress."""
    import keras  # here, so that env workers never load it

    return keras.Sequential([keras.layers.Dense(4, "tanh"), keras.layers.Dense(1, "sigmoid")])
