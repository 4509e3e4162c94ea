"""A graph env as an ordinary Gymnasium env, for evaluation where there is no other form."""

from typing import Any

import gymnasium as gym
import numpy as np

from tfrl.envs.graph.interface import GraphEnv
from tfrl.runtime import start_tensorflow

start_tensorflow()

import tensorflow as tf  # noqa: E402


class SingleGraphEnv(gym.Env):
    def __init__(self, rules: GraphEnv) -> None:
        self._rules = rules
        self.observation_space = rules.observation_space
        self.action_space = rules.action_space

    def graph_form(self) -> GraphEnv:
        return self._rules

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._rules.reset(1, self._draw_seed())
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch = tf.nest.map_structure(lambda leaf: tf.constant(np.asarray(leaf)[None]), action)
        self._state, reward, terminated = self._rules.step(self._state, batch, self._draw_seed())
        return self._observe(), float(np.ravel(reward)[0]), bool(np.ravel(terminated)[0]), False, {}

    def _draw_seed(self) -> tf.Tensor:
        return tf.constant(self.np_random.integers(2**31, size=2), tf.int32)

    def _observe(self) -> Any:
        batch = self._rules.observe(self._state)
        return tf.nest.map_structure(lambda leaf: np.asarray(leaf)[0], batch)
