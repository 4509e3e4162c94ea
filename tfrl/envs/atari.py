"""Atari games through ale-py's vector env, which does the standard preprocessing in C++."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tfrl.errors import InputError

# Each of these would make the reported score something other than a whole game's raw score.
_FIXED = {"reward_clipping": False, "episodic_life": False, "life_loss_info": False}


def is_game(spec: EnvSpec) -> bool:
    return spec.namespace == "ALE" and spec.vector_entry_point is not None


def make_games(
    spec: EnvSpec, count: int, max_episode_steps: int | None, kwargs: dict[str, Any]
) -> gym.vector.VectorEnv:
    import ale_py

    for key in _FIXED:
        if kwargs.get(key):
            raise InputError(
                f"'env.kwargs.{key}' is not supported: tfrl reports unclipped scores of whole "
                "games. algorithm.clip_rewards clips for the learner alone."
            )
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    arguments: dict[str, Any] = spec.kwargs | kwargs | _FIXED
    if max_episode_steps:
        arguments["max_num_frames_per_episode"] = max_episode_steps * arguments["frameskip"]
    return gym.make_vec(spec, count, "vector_entry_point", **arguments)


def time_limit(spec: EnvSpec, kwargs: dict[str, Any]) -> int:
    arguments = spec.kwargs | kwargs
    return arguments["max_num_frames_per_episode"] // arguments["frameskip"]


class SingleGame(gym.Env):
    """A vector env of one game as an ordinary env, so that evaluation sees the same frames."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}
    render_mode = "rgb_array"

    def __init__(self, games: gym.vector.VectorEnv) -> None:
        self._games = games
        self.observation_space = games.single_observation_space
        self.action_space = games.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        frames, _ = self._games.reset(seed=None if seed is None else seed % 2**31)
        self._frames = frames[0]
        return self._frames, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        frames, reward, terminated, truncated, _ = self._games.step(np.array([action]))
        self._frames = frames[0]
        return self._frames, float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        """The newest frame as the policy sees it, enlarged."""
        frame = np.atleast_3d(self._frames[-1]).repeat(4, axis=0).repeat(4, axis=1)
        return np.broadcast_to(frame, (*frame.shape[:2], 3))

    def close(self) -> None:
        self._games.close()
