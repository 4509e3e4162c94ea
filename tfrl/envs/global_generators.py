"""For envs that draw from `random` or `np.random`, and not from their own `np_random`."""

import random
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator


class OwnGlobalGenerators(gym.Wrapper):
    """Lends the env global generators of its own, which a seeded reset seeds.

    So its episodes do not depend on which other envs share its process.
    """

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._seed(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if seed is not None:
            self._seed(seed)
        return self._call(lambda: self.env.reset(seed=seed))

    def step(self, action: Any) -> Any:
        return self._call(lambda: self.env.step(action))

    def _seed(self, seed: int) -> None:
        self._python, self._numpy = random.Random(seed).getstate(), np.random.MT19937(seed)

    def _call(self, method: Callable[[], Any]) -> Any:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        set_bit_generator(self._numpy)
        try:
            return method()
        finally:
            self._python = random.getstate()
            random.setstate(python)
            set_bit_generator(numpy)
