"""Small PettingZoo envs with known answers."""

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Visitors(ParallelEnv):
    """Agents come and go at different steps. Each is paid for repeating its own cue.

    The first is there throughout, until a time limit. The others terminate, and one returns.
    An observation is the agent's number, the time and the cue.
    """

    metadata = {}
    possible_agents = ("host", "early", "late", "never")
    stays = (((0, 8),), ((0, 2), (4, 6)), ((3, 7),), ())
    max_cycles = 8

    def __init__(self, masked=False, swapped=False, fault=None):
        self.masked, self.swapped, self.fault = masked, swapped, fault
        self.seen, self.choices = spaces.Box(-9, 9, (3,)), spaces.Discrete(2 + masked)

    def observation_space(self, agent):
        return spaces.Discrete(2) if self.fault == "spaces" and agent == "late" else self.seen

    def action_space(self, agent):
        return self.choices

    def reset(self, seed=None, options=None):
        self.t, self.generator = 0, np.random.default_rng(seed)
        return self.observe([])

    def step(self, actions):
        assert self.fault or list(actions) == self.agents, "only those that are playing may act"
        assert max(actions.values()) < 2, "a forbidden action"
        cues = [self.cues[name] for name in actions]
        cues = np.roll(cues, 1) if self.swapped else cues
        rewards = {
            name: float(actions[name] == cue) for name, cue in zip(actions, cues, strict=True)
        }
        self.t += 1
        observations, infos = self.observe(actions)
        if self.fault == "nan" and "late" in observations:
            observations["late"][0] = np.nan
        left = {name: name not in self.agents for name in observations}
        terminated = {name: left[name] and name != "host" for name in left}
        if self.fault == "lingers" and self.t == 1:
            terminated["early"] = True
        if self.fault == "stray":
            rewards["never"] = 1.0
        if self.fault == "late mask":
            infos = {name: {"action_mask": [1, 1]} for name in infos}
        truncated = left["host"] if self.fault == "scalar" else {"host": left["host"]}
        return observations, rewards, terminated, truncated, infos

    def observe(self, acted):
        self.agents = [
            name
            for name, stays in zip(self.possible_agents, self.stays, strict=True)
            if any(start <= self.t < end for start, end in stays)
        ]
        self.cues = {x: self.generator.integers(2) for x in self.possible_agents}
        observations = {
            name: np.float32([self.possible_agents.index(name), self.t, self.cues[name]])
            for name in [*acted, *self.agents]
        }
        info = {"action_mask": [1, 1, 0]} if self.masked else {}
        return observations, dict.fromkeys(observations, info)

    def state(self):
        return np.float32(list(self.cues.values()))


class Lingering(Visitors):
    stays = (((0, 8),), ((0, 8),), (), ())


class Endless(Visitors):
    stays = (((0, 10**9),), (), (), ())


# The mean over the three that play, if each always repeats its cue.
BEST_RETURN = (8 + 4 + 4) / 3
