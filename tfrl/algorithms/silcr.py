"""Self-imitation learning with constant reward (arXiv 2010.06962).

This is SAC's update on relabelled data, so the algorithm is all in what it replays. The env's
reward only ranks episodes: the critics see 1 for a step of one of the best, and 0 for any other.
"""

from typing import Any

import numpy as np

from tfrl.algorithms.sac import SAC
from tfrl.data.expert import ExpertBuffer
from tfrl.data.replay import UniformReplay
from tfrl.data.rollout import Rollout
from tfrl.data.transitions import Transitions, joined
from tfrl.types import State


class SILCR(SAC):
    value: Any = None  # its critics never see the env's rewards

    def make_replay(self, online: UniformReplay) -> "SelfImitationReplay":
        capacity = self.settings.expert_buffer_size
        expert = ExpertBuffer(online.blank, self.actor.codec.size, capacity)
        return SelfImitationReplay(online, expert)


class SelfImitationReplay:
    def __init__(self, online: UniformReplay, expert: ExpertBuffer) -> None:
        self._online, self._expert = online, expert
        self._returns = np.zeros(online.env_count)
        self._lengths = np.zeros(online.env_count, np.int64)

    @property
    def ready(self) -> bool:
        return self._expert.count > 0 and self._online.ready

    def add(self, rollout: Rollout) -> None:
        online = self._online
        slots = online.write(rollout._replace(reward=np.zeros_like(rollout.reward)))
        ended = rollout.terminated | rollout.truncated
        for t, valid in enumerate(rollout.valid):
            self._returns = np.where(valid, self._returns + rollout.reward[t], 0.0)
            self._lengths = np.where(valid, self._lengths + 1, 0)
            for env in np.flatnonzero(ended[t]):
                # The ring may be too short to hold all of a long episode.
                still_stored = online.size // online.env_count - (len(ended) - t)
                length = min(self._lengths[env], still_stored)
                episode = online.around(slots[t, env], before=length - 1, after=1)
                # As a float32, a sum of rewards is the number that one delayed reward would be.
                self._expert.add(online, episode, float(np.float32(self._returns[env])))

    def sample(self, shape: tuple[int, int], generator: np.random.Generator) -> Transitions:
        half, window = shape[1] // 2, self._online.window
        online = self._online.sample((shape[0], half), generator)
        drawn = generator.integers(self._expert.count, size=(shape[0], half // window.learnt))
        expert = window.cut(self._expert, drawn)
        return joined(online, expert)

    def report(self, errors: np.ndarray) -> None:
        pass

    def state(self) -> State:
        buffers = {"online": self._online.state(), "expert": self._expert.state()}
        return buffers | {"returns": self._returns, "lengths": self._lengths}

    def restore(self, state: State) -> None:
        self._online.restore(state["online"])
        self._expert.restore(state["expert"])
        self._returns[:], self._lengths[:] = state["returns"], state["lengths"]
