"""tfrl, through its public API and with its logging on, as a user would run it."""

import tempfile
from pathlib import Path
from typing import Any

import tfrl
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import A2C, DQN, IMPALA, PPO, SAC, OnPolicy, Replayed, Workload

_ENDLESS = 10**9


def train(workload: Workload, stopwatch: Stopwatch) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tfrl.train(
            config(workload),
            out=Path(folder) / "run",
            callbacks=[lambda progress: stopwatch.tick(progress.steps)],
        )


def config(workload: Workload) -> dict[str, Any]:
    return {
        "env": _env(workload),
        "algorithm": _algorithm(workload),
        "network": _network(workload),
        "optimizer": _optimizer(workload),
        "run": {"steps": _ENDLESS, "log_every": workload.log_every, "eval_episodes": 0},
    }


def _env(workload: Workload) -> dict[str, Any]:
    count = 1 if isinstance(workload, IMPALA) else workload.envs
    env = {"id": workload.env, "count": count, "backend": workload.backend}
    if workload.backend == "subprocess":
        env["workers"] = count  # so that no env waits behind another in one process
    return env


def _algorithm(workload: Workload) -> dict[str, Any]:
    algorithm = _fields(workload, "gamma", "rollout_steps") | {"normalize_rewards": False}
    if isinstance(workload, OnPolicy):
        algorithm |= _fields(workload, "entropy_weight", "value_weight")
    if isinstance(workload, Replayed):
        algorithm |= _fields(workload, "batch_size", "buffer_size", "warmup_steps", "tau")
        algorithm |= {"updates_per_step": 1, "n_steps": 1, "held_noise_steps": 1}
    match workload:
        case A2C():
            return algorithm | {"name": "a2c", "gae_lambda": workload.gae_lambda}
        case PPO():
            own = _fields(workload, "gae_lambda", "epochs", "minibatches", "clip_range")
            own |= {"recompute_advantages": False, "critic_learning_rate": None}
            return algorithm | own | {"name": "ppo"}
        case IMPALA(envs=envs):
            return algorithm | {
                "name": "impala",
                "actors": envs,
                "batch_size": envs,
                "gae_lambda": 1,
            }
        case SAC():
            return algorithm | {"name": "sac", "policy_delay": 1}
        case DQN():
            own = _fields(workload, "target_every", "epsilon") | {"epsilon_steps": 0}
            return algorithm | own | {"name": "dqn", "double": False, "dueling": False}
    raise ValueError(f"there are no tfrl settings for {workload}")


def _network(workload: Workload) -> dict[str, Any]:
    network: dict[str, Any] = {"shared": workload.atari}
    network |= {"normalize_observations": False, "normalize_images": False, "layer_norm": False}
    if not workload.atari:  # images get the Nature network by default
        network |= {"hidden": list(workload.hidden), "activation": workload.activation}
    if workload.lstm_size:
        network |= {"memory": "lstm", "memory_size": workload.lstm_size}
    return network


def _optimizer(workload: Workload) -> dict[str, Any]:
    optimizer = {"learning_rate": workload.learning_rate, "schedule": "constant"}
    if isinstance(workload, OnPolicy):
        optimizer["clip_norm"] = workload.clip_norm
    if isinstance(workload, A2C | IMPALA):
        optimizer["name"] = "rmsprop"
    return optimizer


def _fields(workload: Workload, *names: str) -> dict[str, Any]:
    return {name: getattr(workload, name) for name in names}
