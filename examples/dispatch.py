"""A dispatcher sees up to twelve calls, in no order, and sends a crew to one of four zones.

It earns 1 for the zone of the most urgent call that this crew has the skill for.
`attention.py` has a torso that suits such a set.
"""

import gymnasium
import numpy as np
from gymnasium import spaces

CALLS, ZONES, SKILLS = 12, 4, 2


class Dispatch(gymnasium.Env):
    def __init__(self, rounds=10):
        self._rounds = rounds
        self.action_space = spaces.Discrete(ZONES)
        self.observation_space = spaces.Dict(
            calls=spaces.Box(0, 1, (CALLS, 1 + ZONES + SKILLS)),  # urgency, zone and skill
            present=spaces.MultiBinary(CALLS),
            crew=spaces.Discrete(SKILLS),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._round = 0
        return self._deal(), {}

    def step(self, action):
        reward = float(action == self._answer)
        self._round += 1
        return self._deal(), reward, self._round == self._rounds, False, {}

    def _deal(self):
        random = self.np_random
        urgency, present = random.random(CALLS), random.random(CALLS) < 0.6
        zone, skill = random.integers(ZONES, size=CALLS), random.integers(SKILLS, size=CALLS)
        present[sure := random.integers(CALLS)] = True
        self._answer = zone[np.argmax(urgency * (present & (skill == skill[sure])))]
        calls = np.column_stack([urgency, np.eye(ZONES)[zone], np.eye(SKILLS)[skill]])
        calls = (calls * present[:, None]).astype(np.float32)
        return {"calls": calls, "present": present.astype(np.int8), "crew": int(skill[sure])}
