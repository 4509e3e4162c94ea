"""Small envs for selecting, stopping, searching and diagnosing. Nothing here imports TensorFlow."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
from gymnasium import spaces

from tests.toy_envs import Toy, vector


class Quirk(Toy):
    """Guess a sign. A loud hint is right 80% of the time in every period. A faint one is always
    right in training and always wrong after it, so the longer a policy trains, the worse it gets.
    """

    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    length = 1

    def __init__(self, period="train"):
        self.quirk = 0.1 if period == "train" else -0.1
        self.offset = ["train", "validation", "test"].index(period) * 10**6

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=None if seed is None else seed + self.offset)

    def begin(self):
        self.sign = self.np_random.choice([-1, 1])
        self.hint = self.sign * self.np_random.choice([1, -1], p=[0.8, 0.2])

    def observe(self):
        return vector(self.hint, self.quirk * self.sign)

    def reward(self, action):
        return float(2 * action - 1 == self.sign)


class Costly(Toy):
    """Action 1 earns `pay`, and is what the last info counts as a cost."""

    def __init__(self, pay=1.0, width=1):
        self.pay, self.observation_space = pay, spaces.Box(0, width, (1,), np.float32)

    def begin(self):
        self.cost = 0

    def reward(self, action):
        self.cost += action
        return self.pay * action

    def info(self):
        return {"cost": self.cost} if self.t == self.length else {}


class Chatty(Costly):
    """Only the episode of seed 0 reports its cost in an evaluation."""

    def __init__(self):
        super().__init__()
        print("Error: there is no display, which is fine", flush=True)

    def reset(self, *, seed=None, options=None):
        self.is_silent = bool(seed)
        return super().reset(seed=seed)

    def info(self):
        return {} if self.is_silent else super().info()


class Levels(Toy):
    """Its level moves the first observation of an episode, and every later one and reward."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float32)
    length, level = 7, 0

    def __init__(self, crash_file=None):
        self.crash_file = crash_file

    def raise_level(self, by):
        self.level += by
        self.position += self.np_random.random()
        return self.level

    def echo(self, *arguments, **keywords):
        return arguments, keywords

    def lock(self):
        return threading.Lock()

    def fail(self):
        raise OSError("jammed")

    def begin(self):
        self.position = self.level + self.np_random.random()

    def observe(self):
        return vector(self.position, self.level)

    def reward(self, action):
        if self.crash_file and self.level and not Path(self.crash_file).exists():
            Path(self.crash_file).touch()
            os._exit(3)
        self.position += self.level * (action - 0.5)
        return self.position * action

    def info(self):
        return {"level": self.level}


class Fated(Costly):
    def __init__(self, fate="lives"):
        super().__init__()
        self.fate, self.age = fate, 0

    def reward(self, action):
        self.age += 1
        if self.age > 30 and self.fate == "raises":
            raise OSError("the simulator is gone")
        if self.age > 30 and self.fate == "is killed":
            os.kill(os.getpid(), signal.SIGKILL)
        return super().reward(action) * (1e30 if self.fate == "diverges" else 1)


class Lottery(Toy):
    """Nothing that is seen or done bears on the reward."""

    observation_space = spaces.Box(0, 1, (2,), np.float32)

    def observe(self):
        return self.np_random.random(2, np.float32)

    def reward(self, action):
        return self.np_random.normal()


class Throttle(Toy):
    """More is always better, so the best action is beyond the bound."""

    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def reward(self, action):
        return float(action[0])
