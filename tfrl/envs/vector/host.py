"""A group of Gymnasium envs, with the episode totals and any delay of rewards added."""

from typing import Any

import numpy as np

from tfrl.envs.calls import EnvCall
from tfrl.envs.steps import RESET, EnvGroup, Steps
from tfrl.metrics import HostMetrics, Sums
from tfrl.types import Arrays, State


class HostEnv:
    def __init__(self, group: EnvGroup, count: int, delay_rewards: bool) -> None:
        self._group, self.count, self._delay_rewards = group, count, delay_rewards
        self._returns = np.zeros(count)
        self._steps = 0
        self._starts = np.zeros(count, np.int64)  # the step at which each episode began
        self._episodes = HostMetrics()
        self._is_interrupted = False
        self.calls: list[EnvCall] = []

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        if self._is_interrupted:
            raise InterruptedError("the run is stopping")
        steps = self._group.step(actions, active)
        self._returns += steps.reward
        self._steps += 1
        if self._delay_rewards:
            steps = steps._replace(reward=np.zeros_like(steps.reward))
        for row in steps.status.nonzero()[0].tolist():
            if steps.status[row] != RESET:
                total, length = self._returns.item(row), self._steps - self._starts.item(row)
                self._episodes.merge({"episode/return": (total, 1), "episode/length": (length, 1)})
                if self._delay_rewards:
                    steps.reward[row] = total
            self._returns[row], self._starts[row] = 0.0, self._steps
        for info in filter(None, steps.final_infos):
            self._episodes.add(info, "info/")
        return steps

    def call(self, call: EnvCall) -> list[Any]:
        results = self._group.call(call)
        self.calls.append(call)
        return results

    def take_episodes(self) -> Sums:
        return self._episodes.take()

    def state(self) -> State:
        envs = {str(row): state for row, state in enumerate(self._group.state())}
        episodes = {"returns": self._returns, "lengths": self._steps - self._starts}
        return episodes | {"envs": envs, "calls": self.calls}

    def restore(self, state: State) -> bool:
        self._returns[:], self._starts[:] = state["returns"], self._steps - state["lengths"]
        self.calls = [EnvCall(*call) for call in state.get("calls", ())]
        envs = [state["envs"][str(row)] for row in range(len(state["envs"]))]
        return self._group.restore(envs, self.calls)

    def interrupt(self) -> None:
        """Make a rollout on another thread end at its next step, by raising."""
        self._is_interrupted = True

    def close(self) -> None:
        self._group.close()
