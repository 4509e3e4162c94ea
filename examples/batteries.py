"""Several agents: batteries that share one connection to the grid.

    tfrl check examples/batteries.py:Batteries
    tfrl train examples/batteries.yaml --out runs/batteries
    python examples/batteries.py runs/batteries     # plays one day, and prints what each does

Each hour the site needs the power of some of its batteries, and pays for any difference. Every
battery sees the same need, so they can share it out only if each knows which one it is.
"""

import sys
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

HOURS = 24


class Batteries(ParallelEnv):
    metadata = {"name": "batteries"}
    max_cycles = HOURS

    def __init__(self, count: int = 3) -> None:
        self.possible_agents = [f"battery_{index}" for index in range(count)]
        self._need_space, self._switch = spaces.Box(0, count, (1,)), spaces.Discrete(2)

    def observation_space(self, agent: str) -> spaces.Space:
        return self._need_space

    def action_space(self, agent: str) -> spaces.Space:
        return self._switch

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents, self._hour = list(self.possible_agents), 0
        self._needs = np.random.default_rng(seed).integers(len(self.agents) + 1, size=HOURS + 1)
        return self._for_each(self.state()), self._for_each({})

    def step(self, actions: dict) -> tuple[dict, ...]:
        cost = abs(sum(actions.values()) - self._needs[self._hour])
        self._hour += 1
        outcome = self.state(), -float(cost), False, self._hour == HOURS, {}
        results = tuple(map(self._for_each, outcome))
        if self._hour == HOURS:
            self.agents = []
        return results

    def state(self) -> np.ndarray:
        return np.float32([self._needs[self._hour]])

    def _for_each(self, value: Any) -> dict:
        return dict.fromkeys(self.agents, value)


def main(run: str) -> None:
    import tfrl

    env, policy = Batteries(), tfrl.load(run)
    observations, _ = env.reset(seed=0)
    while env.agents:
        actions = {}
        for name in env.agents:
            index = env.possible_agents.index(name)
            actions[name], _ = policy.act({"observation": observations[name], "agent_index": index})
        print(f"need {env.state()[0]:.0f}, on: {list(actions.values())}")
        observations, *_ = env.step(actions)


if __name__ == "__main__":
    main(sys.argv[1])
