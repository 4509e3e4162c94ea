"""The interface that Stable-Baselines3, sb3-contrib and SBX share: arguments, envs and timing."""

import pkgutil
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import VecEnv, VecFrameStack

from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import A2C, DQN, PPO, Replayed, Workload

_ENDLESS = 10**9


def arguments(workload: Workload, seed: int = 0) -> dict[str, Any]:
    """Everything that an algorithm's constructor takes, but for the policy."""
    settings = {
        "env": _envs(workload),
        "seed": seed,
        "learning_rate": workload.learning_rate,
        "gamma": workload.gamma,
    }
    if isinstance(workload, A2C | PPO):
        settings |= {
            "n_steps": workload.rollout_steps,
            "gae_lambda": workload.gae_lambda,
            "ent_coef": workload.entropy_weight,
            "vf_coef": workload.value_weight,
            "max_grad_norm": workload.clip_norm,
        }
    if isinstance(workload, PPO):
        settings |= {
            "n_epochs": workload.epochs,
            "batch_size": settings["env"].num_envs * workload.rollout_steps // workload.minibatches,
            "clip_range": workload.clip_range,
        }
    if isinstance(workload, Replayed):
        settings |= {
            "train_freq": workload.rollout_steps,
            "gradient_steps": workload.envs * workload.rollout_steps,
            "learning_starts": workload.warmup_steps,
            "batch_size": workload.batch_size,
            "buffer_size": workload.buffer_size,
            "tau": workload.tau,
        }
    if isinstance(workload, DQN):
        settings |= {
            "target_update_interval": workload.target_every,
            "exploration_initial_eps": workload.epsilon,
            "exploration_final_eps": workload.epsilon,
        }
    return settings


def learn(model: BaseAlgorithm, stopwatch: Stopwatch) -> None:
    model.learn(_ENDLESS, callback=_Ticking(stopwatch))


def _envs(workload: Workload) -> VecEnv:
    """All in one process. Even for Atari, `SubprocVecEnv` was no faster on two cores."""
    if workload.agents:
        return _agents_envs(workload)
    if not workload.atari:
        return make_vec_env(workload.env, workload.envs)
    import ale_py  # noqa: F401 (registers the games)

    # The wrappers skip four frames. Left at its default, the env would skip four for each of those.
    games = make_atari_env(workload.env, workload.envs, env_kwargs={"frameskip": 1})
    return VecFrameStack(games, n_stack=4)


def _agents_envs(workload: Workload) -> VecEnv:
    import supersuit

    rows = supersuit.pettingzoo_env_to_vec_env_v1(pkgutil.resolve_name(workload.env)())
    envs = supersuit.concat_vec_envs_v1(rows, workload.envs, base_class="stable_baselines3")
    envs.seed = lambda seed=None: None  # SuperSuit's envs have no such method
    return envs


class _Ticking(BaseCallback):
    def __init__(self, stopwatch: Stopwatch) -> None:
        super().__init__()
        self._stopwatch = stopwatch
        self._goes_on = True

    def _on_rollout_end(self) -> None:
        # JAX updates in the background, but the rollout has had to wait for the last update.
        self._goes_on = self._stopwatch.tick(self.num_timesteps)

    def _on_step(self) -> bool:
        return self._goes_on
