"""Stable-Baselines3, on PyTorch."""

import stable_baselines3
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from benchmarks.contenders.sb3_interface import arguments, learn
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import Replayed, Workload

ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}


def train(workload: Workload, stopwatch: Stopwatch) -> None:
    choose_threads(workload)
    learn(build(workload), stopwatch)


def choose_threads(workload: Workload) -> None:
    """Small networks are faster on one thread; wide ones and convolutions are faster on all."""
    if not (workload.atari or isinstance(workload, Replayed)):
        torch.set_num_threads(1)


def build(workload: Workload) -> BaseAlgorithm:
    algorithm = getattr(stable_baselines3, type(workload).__name__)
    if workload.atari:
        return algorithm("CnnPolicy", **arguments(workload))
    # Given a list, policy and value each get their own layers.
    network = {"net_arch": list(workload.hidden), "activation_fn": ACTIVATIONS[workload.activation]}
    return algorithm("MlpPolicy", policy_kwargs=network, **arguments(workload))
