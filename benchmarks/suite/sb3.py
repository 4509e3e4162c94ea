"""Train Stable-Baselines3's PPO on a task, with its defaults, and score its last policy.

An env with masks gets sb3-contrib's MaskablePPO, which has the same defaults.
"""

import json
import statistics
import sys
from typing import Any

import gymnasium as gym
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

from benchmarks.suite import EPISODES, FIRST_SEED, make


def score(task: str, seed: int, steps: int, settings: dict[str, Any]) -> float:
    torch.set_num_threads(1)  # faster for so small a network
    env = make(task)
    algorithm = MaskablePPO if env.has_wrapper_attr("action_masks") else PPO
    policy = (
        "MultiInputPolicy" if isinstance(env.observation_space, gym.spaces.Dict) else "MlpPolicy"
    )
    model = algorithm(policy, env, seed=seed, **settings).learn(steps)
    return statistics.fmean(_play(model, env, FIRST_SEED + n) for n in range(EPISODES))


def _play(model: PPO | MaskablePPO, env: gym.Env, seed: int) -> float:
    (observation, _), total = env.reset(seed=seed), 0.0
    while True:
        masks = {"action_masks": env.action_masks()} if isinstance(model, MaskablePPO) else {}
        action, _ = model.predict(observation, deterministic=True, **masks)
        observation, reward, terminated, truncated, _ = env.step(action[()])
        total += float(reward)
        if terminated or truncated:
            return total


if __name__ == "__main__":
    print(score(**json.loads(sys.argv[1])))
