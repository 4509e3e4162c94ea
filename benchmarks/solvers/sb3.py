"""Solve a task with Stable-Baselines3 and the settings that RL Baselines3 Zoo tuned for it."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from benchmarks.solvers import TASKS, Task

_EVALUATION_SEED = 1_000_000  # far from the seeds of the training envs


def solve(name: str, seed: int, folder: Path) -> dict[str, Any]:
    task = TASKS[name]
    model = {"cartpole-ppo": _cartpole_ppo, "pendulum-sac": _pendulum_sac}[name](task.env, seed)
    evaluation = _EvaluateUntilSolved(task)
    model.learn(task.most_steps, callback=evaluation)
    model.save(folder / "model")
    return evaluation.report


def _cartpole_ppo(env: str, seed: int) -> BaseAlgorithm:
    torch.set_num_threads(1)  # faster for so small a network
    return PPO(
        "MlpPolicy",
        make_vec_env(env, n_envs=8),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        ent_coef=0.0,
        learning_rate=lambda remaining: 1e-3 * remaining,
        clip_range=lambda remaining: 0.2 * remaining,
        seed=seed,
    )


def _pendulum_sac(env: str, seed: int) -> BaseAlgorithm:
    return SAC("MlpPolicy", env, learning_rate=1e-3, seed=seed)


class _EvaluateUntilSolved(BaseCallback):
    """Unlike `EvalCallback`, this scores the policy just after an update, as tfrl does."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.report = {"steps": 0, "score": None}
        self._task = task
        # One env an episode, so that the policy acts on whole batches.
        self._envs = make_vec_env(task.env, n_envs=task.eval_episodes)

    def _on_rollout_start(self) -> None:
        steps, period = self.model.num_timesteps, self._task.eval_every
        if steps // period > self.report["steps"] // period:
            self._evaluate()

    def _on_step(self) -> bool:
        return not self._is_solved()

    def _on_training_end(self) -> None:
        if not self._is_solved():
            self._evaluate()

    def _evaluate(self) -> None:
        self._envs.seed(_EVALUATION_SEED)
        score, _ = evaluate_policy(self.model, self._envs, self._task.eval_episodes)
        self.report = {"steps": self.model.num_timesteps, "score": float(score)}

    def _is_solved(self) -> bool:
        return self.report["score"] is not None and self.report["score"] >= self._task.target


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(solve(sys.argv[1], int(sys.argv[2]), Path(scratch))))
