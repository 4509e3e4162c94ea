"""SBX: Stable-Baselines3's interface, with its networks and updates in JAX."""

import jax
import sbx
from stable_baselines3.common.base_class import BaseAlgorithm

from benchmarks.contenders.sb3_interface import arguments, learn
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import PPO, SAC, Workload

_ALGORITHMS = {PPO: sbx.PPO, SAC: sbx.SAC}


def train(workload: Workload, stopwatch: Stopwatch) -> None:
    learn(build(workload), stopwatch)


def build(workload: Workload, seed: int = 0) -> BaseAlgorithm:
    algorithm = _ALGORITHMS[type(workload)]
    activation = getattr(jax.nn, workload.activation)
    network = {"net_arch": list(workload.hidden), "activation_fn": activation}
    return algorithm("MlpPolicy", policy_kwargs=network, **arguments(workload, seed))
