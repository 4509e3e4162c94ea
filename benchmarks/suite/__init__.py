"""Tasks on which defaults are judged. Libraries get them through `make`, so no preset applies."""

from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym

from examples.inventory import Inventory

EPISODES, FIRST_SEED = 30, 10_000  # that score a policy


class Task(NamedTuple):
    make: Callable[[], gym.Env]
    poor: float  # about what a policy earns that has learnt nothing
    good: float  # the optimum, or about the best score that is published or in the manual
    is_held_out: bool = False  # it takes no part in choosing defaults

    def normalize(self, score: float) -> float:
        return max((score - self.poor) / (self.good - self.poor), 0.0)


def _registered(name: str, **arguments: object) -> Callable[[], gym.Env]:
    return lambda: gym.make(name, **arguments)


def _lava_gap() -> gym.Env:
    from minigrid.wrappers import ImgObsWrapper

    env = ImgObsWrapper(gym.make("MiniGrid-LavaGapS5-v0"))
    return gym.wrappers.TimeLimit(env, env.unwrapped.max_steps)


TASKS = {
    "LunarLander": Task(_registered("LunarLander-v3"), -200, 280),
    "Pendulum": Task(_registered("Pendulum-v1"), -1200, -135),
    "CliffWalking": Task(_registered("CliffWalking-v1", max_episode_steps=200), -200, -13),
    "HalfCheetah": Task(_registered("HalfCheetah-v5"), 0, 4800),
    "LavaGapS5": Task(_lava_gap, 0, 0.95),
    "Inventory": Task(Inventory, 0, 700),
    "Acrobot": Task(_registered("Acrobot-v1"), -500, -65, is_held_out=True),
    "BipedalWalker": Task(_registered("BipedalWalker-v3"), -100, 300, is_held_out=True),
    "Hopper": Task(_registered("Hopper-v5"), 0, 3800, is_held_out=True),
}


def make(task: str) -> gym.Env:
    return TASKS[task].make()
