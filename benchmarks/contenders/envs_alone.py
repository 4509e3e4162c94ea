"""Gymnasium's envs under random actions, with no network and no learning."""

import itertools

import gymnasium
import numpy as np

from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import Workload


def train(workload: Workload, stopwatch: Stopwatch) -> None:
    envs = gymnasium.make_vec(workload.env, workload.envs, vectorization_mode="sync")
    envs.reset(seed=0)
    # Drawn beforehand, so that only the envs are timed.
    actions = itertools.cycle([envs.action_space.sample() for _ in range(1_000)])
    steps = 0
    while stopwatch.tick(steps):
        for action in itertools.islice(actions, 100):
            _, _, terminated, truncated, _ = envs.step(action)
            # Each ending costs one autoreset step, which no contender counts.
            steps += workload.envs - np.count_nonzero(terminated | truncated)
