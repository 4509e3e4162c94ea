"""What a user writes to make an env out of TensorFlow ops."""

import abc
from typing import Any

import gymnasium as gym


class GraphEnv(abc.ABC):
    """The rules of an env as pure functions of batched tensors, `[count, ...]`.

    The state is a tensor, or any nest of tensors. `seed` is an int32 `[2]` for stateless random
    ops. tfrl adds the time limit and the resets.
    """

    observation_space: gym.Space
    action_space: gym.Space
    max_episode_steps: int | None = None

    @abc.abstractmethod
    def reset(self, count: int, seed: Any) -> Any:
        """The first state of `count` episodes."""

    @abc.abstractmethod
    def step(self, state: Any, action: Any, seed: Any) -> tuple[Any, Any, Any]:
        """The next state, the reward `[count]`, and whether each episode terminated `[count]`."""

    def observe(self, state: Any) -> Any:
        """The observation of a state, nested like the observation space."""
        return state
