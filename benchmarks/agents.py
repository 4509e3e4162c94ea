"""The time that training takes for one joint step, as the agents of a cheap env grow in number.

python -m benchmarks.agents
"""

import dataclasses
import tempfile
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from benchmarks import markdown
from benchmarks.stopwatch import Stopwatch
from benchmarks.workloads import WORKLOADS

_COUNTS, _EPISODE_STEPS, _SECONDS = (3, 10, 30), 100, 5


class Swarm(ParallelEnv):
    """Its own cost grows with the agents and no faster, which is not so for mpe2's."""

    metadata, render_mode = {"name": "swarm"}, None

    def __init__(self, count: int = 3) -> None:
        self.possible_agents = [f"agent_{index}" for index in range(count)]
        self._seen, self._choices = spaces.Box(0, 1, (16,)), spaces.Discrete(5)

    def observation_space(self, agent: str) -> spaces.Space:
        return self._seen

    def action_space(self, agent: str) -> spaces.Space:
        return self._choices

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents, self._steps = list(self.possible_agents), 0
        self._generator = np.random.default_rng(seed)
        return self._observe(), {name: {} for name in self.agents}

    def step(self, actions: dict) -> tuple[dict, ...]:
        self._steps += 1
        rewards = {name: float(action == 1) for name, action in actions.items()}
        flags = [dict.fromkeys(actions, x) for x in (False, self._steps == _EPISODE_STEPS)]
        self.agents = self.agents * (self._steps < _EPISODE_STEPS)
        return self._observe(), rewards, *flags, {name: {} for name in actions}

    def _observe(self) -> dict[str, np.ndarray]:
        rows = self._generator.random((len(self.possible_agents), 16), np.float32)
        return dict(zip(self.possible_agents, rows, strict=True))


def main() -> None:
    import tfrl
    from benchmarks.contenders.tfrl import config

    lines = []
    for count in _COUNTS:
        workload = dataclasses.replace(WORKLOADS["ppo-agents"], log_every=4_096 * count)
        stopwatch = Stopwatch(_SECONDS)
        with tempfile.TemporaryDirectory() as out:
            ticks = [lambda progress, stopwatch=stopwatch: stopwatch.tick(progress.steps)]
            tfrl.train(
                config(workload), out=out, overrides={"env.kwargs.count": count}, callbacks=ticks
            )
        lines.append(
            [str(count), f"{1e6 * count / stopwatch.rate():,.0f}", f"{1e6 / stopwatch.rate():.1f}"]
        )
    print(markdown.table(["Agents", "µs for a joint step", "For each agent"], lines))


if __name__ == "__main__":
    main()
