"""Small envs with known answers, and envs with known faults. Nothing here imports TensorFlow."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

UNIT = spaces.Box(0, 1, (1,), np.float32)


def vector(*values):
    return np.array(values, np.float32)


class Toy(gym.Env):
    """Counts its steps in `t`, and terminates after `length` of them."""

    observation_space = UNIT
    action_space = spaces.Discrete(2)
    length = 5

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        self.begin()
        return self.observe(), self.info()

    def step(self, action):
        self.t += 1
        reward = self.reward(action)
        return self.observe(), reward, self.t >= self.length, False, self.info()

    def begin(self):
        pass

    def observe(self):
        return vector(0)

    def reward(self, action):
        return 1.0

    def info(self):
        return {}


class Forever(Toy):
    length = float("inf")


class OneStep(Toy):
    length = 1


class LateReward(Toy):
    """Two steps, and a reward of one on the second."""

    length = 2

    def observe(self):
        return vector(self.t > 0)

    def reward(self, action):
        return float(self.t == 2)


class TwoRooms(Toy):
    """Starts in either room, and moves to room 1 for good. Only room 1 pays."""

    length = float("inf")

    def begin(self):
        self.room = int(self.np_random.integers(2))

    def observe(self):
        return vector(self.room)

    def reward(self, action):
        paid, self.room = float(self.room), 1
        return paid


class Cue(Toy):
    """A cue on the first step says which action pays on the last."""

    observation_space = spaces.Box(-1, 1, (2,), np.float32)
    length = 4

    def begin(self):
        self.cue = int(self.np_random.integers(2))

    def observe(self):
        return vector((2 * self.cue - 1) * (self.t == 0), self.t == self.length - 1)

    def reward(self, action):
        return float(self.t == self.length and action == self.cue)

    def info(self):
        return {"cue": self.cue, "label": "text"}


class Target(Toy):
    """One step. The reward is minus the distance of the action from 3 + the observation."""

    action_space = spaces.Box(2, 7, (1,), np.float32)
    length = 1

    def begin(self):
        self.goal = self.np_random.random()

    def observe(self):
        return vector(self.goal)

    def reward(self, action):
        return -abs(float(action[0]) - 3 - self.goal)


class Sampled(Toy):
    """Any spaces. It observes samples, and refuses an action outside its space."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def begin(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))

    def observe(self):
        return self.observation_space.sample()

    def reward(self, action):
        assert self.action_space.contains(action), action
        return self.np_random.random()


def nested():
    observation = spaces.Dict(
        {
            "Arm Joints": spaces.Tuple(
                [spaces.Box(-5, 5, (2,), np.float64), spaces.MultiBinary(3)]
            ),
            "mode": spaces.Discrete(3, start=-1),
            "grid": spaces.Box(0, 4, (3, 3), np.int16),
        }
    )
    action = spaces.Dict(
        gear=spaces.MultiDiscrete([2, 3], start=[5, -1]),
        push=spaces.Box(vector(-0.1, 10), vector(0.3, 11)),
        lamp=spaces.MultiBinary(2),
    )
    return Sampled(observation, action)


class Masked(Toy):
    """Refuses a forbidden action. Its last mask is empty, as a finished board game's would be."""

    action_space = spaces.MultiDiscrete([3, 2], start=[1, 0])

    def __init__(self, source="info", as_tuple=False, empty_at=None):
        self.source, self.as_tuple, self.empty_at = source, as_tuple, empty_at
        if source == "method":
            self.action_masks = self.mask
        if source == "observation":
            self.observation_space = spaces.Dict(x=UNIT, action_mask=spaces.MultiBinary(5))

    def mask(self):
        flat = self.allowed * (self.t not in (self.length, self.empty_at))
        return (flat[:3], flat[3:]) if self.as_tuple else flat

    def observe(self):
        self.allowed = np.zeros(5, np.int8)
        self.allowed[[*self.np_random.integers(3, size=2), 3 + self.np_random.integers(2)]] = 1
        if self.source == "observation":
            return {"x": vector(0), "action_mask": self.mask()}
        return vector(0)

    def reward(self, action):
        assert self.allowed[action[0] - 1] and self.allowed[3 + action[1]], "a forbidden action"
        return float(action[0])

    def info(self):
        return {"action_mask": self.mask()} if self.source == "info" else {}


class Sloppy(gym.Wrapper):
    """CartPole with float64 observations in one reused buffer, and odd types for the rest."""

    def __init__(self):
        super().__init__(gym.make("CartPole-v1"))
        self.buffer = np.zeros(4)

    def reset(self, **kwargs):
        self.buffer[:], info = self.env.reset(**kwargs)
        return self.buffer, info

    def step(self, action):
        self.buffer[:], reward, terminated, truncated, info = self.env.step(action)
        return self.buffer, np.array([reward]), np.array([terminated]), int(truncated), info


class Faulty(Toy):
    """Goes wrong on its step number `at`: each time or, given a `marker` file, only once."""

    def __init__(self, fault, at=30, marker=None):
        self.fault, self.at, self.marker, self.total = fault, at, marker, 0

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.total += 1
        if self.total != self.at or (self.marker and Path(self.marker).exists()):
            return observation, reward, *rest
        if self.marker:
            Path(self.marker).touch()
        match self.fault:
            case "observation":
                return vector(np.nan), reward, *rest
            case "reward":
                return observation, np.inf, *rest
            case "exit":
                os._exit(7)
            case "hang":
                child = subprocess.Popen(["sleep", "600"])
                Path(self.marker).write_text(str(child.pid))
                child.wait()
        raise ZeroDivisionError("the gearbox broke")


class Reporting(Toy):
    def info(self):
        has_tensorflow = "tensorflow" in sys.modules
        return {
            "is_success": np.bool_(self.t == 5),
            "tensorflow": has_tensorflow,
            "a": {"b": 2},
            "gpus_hidden": os.environ.get("CUDA_VISIBLE_DEVICES") == "-1",
        }


class OnlyOne(Toy):
    """A simulator that can be started once in a process."""

    started = False

    def __init__(self):
        assert not OnlyOne.started, "there can be only one"
        OnlyOne.started = True


class ThreadBound(Toy):
    def __init__(self):
        self.thread = threading.get_ident()

    def observe(self):
        assert threading.get_ident() == self.thread, "called from another thread"
        return vector(0)


class Unrepeatable(Toy):
    length = 1000

    def observe(self):
        return vector(np.random.default_rng().random())


class GlobalNoise(Toy):
    def reward(self, action):
        return action + np.random.normal()


class LateMask(Toy):
    def info(self):
        return {"action_mask": [1, 0]} if self.t else {}


class Slow(Toy):
    def reward(self, action):
        time.sleep(0.01)
        return 1.0


class OldStep(Toy):
    def step(self, action):
        return vector(0), 1.0, False, {}


class OldReset(Toy):
    def reset(self):
        return vector(0)


class WrongShape(Toy):
    def observe(self):
        return vector(0, 0, 0)


class OutOfRange(Toy):
    observation_space = spaces.Discrete(3)

    def observe(self):
        return 3


class Fractions(Toy):
    observation_space = spaces.Box(0, 255, (2,), np.uint8)

    def observe(self):
        return vector(0.5, 0.25)


gym.register("ToyCue-v0", Cue)


class NestedMask(Toy):
    """Its mask's keys are not in the order of the space, and its one legal action pays."""

    action_space = spaces.Tuple(
        [spaces.Dict({"move": spaces.Discrete(2), "fire": spaces.Discrete(2)}), UNIT]
    )

    def info(self):
        return {"action_mask": ({"move": [1, 0], "fire": [0, 1]}, None)}

    def reward(self, action):
        return float(action[0] == {"move": 0, "fire": 1})


class OnePerProcess(Toy):
    """A simulator with a handle in its observation, that a process may have open only once."""

    observation_space = spaces.Dict(level=UNIT)
    is_open = False

    def __init__(self):
        assert not OnePerProcess.is_open
        OnePerProcess.is_open = True

    def observe(self):
        return {"level": vector(0), "handle": threading.Lock()}

    def close(self):
        OnePerProcess.is_open = False


class Foresight(Toy):
    """One step. `future.bonus` is most of the reward, and the rest is for repeating the cue."""

    observation_space = spaces.Dict(cue=UNIT, future=spaces.Dict(bonus=spaces.Box(-9, 9, (1,))))
    length = 1

    def __init__(self, continuous=False, shows_future=True):
        self.action_space = UNIT if continuous else self.action_space
        if not shows_future:
            self.observation_space = spaces.Dict(cue=UNIT)

    def begin(self):
        self.cue, self.bonus = self.np_random.integers(2), self.np_random.uniform(-5, 5)

    def observe(self):
        seen = {"cue": vector(self.cue), "future": {"bonus": vector(self.bonus)}}
        return {key: seen[key] for key in self.observation_space}

    def reward(self, action):
        return self.bonus + 1 - abs(np.asarray(action).item() - self.cue)


class Indifferent(Masked):
    def reward(self, action):
        return 0 * super().reward(action)


def many_keys():
    """Two leaves of each kind, with the kinds interleaved."""
    kinds = [spaces.Box(-1, 1, (2,)), spaces.Discrete(3), spaces.Box(0, 4, (2, 1), np.int64)]
    others = [spaces.Box(0, 9, ()), spaces.MultiDiscrete([2, 4]), spaces.Box(-7, 7, (), np.int32)]
    return Sampled(spaces.Tuple(kinds + others), spaces.Discrete(2))


class Talkative(Toy):
    def begin(self):
        print("a new episode", flush=True)
        print("and a warning", file=sys.stderr)


class Calendar(Toy):
    """Each reset moves it a day on, and it draws outside its own generator."""

    def __init__(self):
        self.day, self.price = 0, np.random.uniform()

    def begin(self):
        self.day += 1

    def reward(self, action):
        return self.day + self.price + self.action_space.sample()


class Consuming(Toy):
    """Pays only if it was given exactly what it `expects`, which it then empties."""

    expects = (("goal", (2, 3)), ("prices", {0: 0.0, 1: [1.0]}), ("text", "a\xa0:\xa01 b\xa0#c"))

    def __init__(self, settings, scale=1):
        self.pay = float(repr(settings) == repr(dict(self.expects))) * np.sum(scale)
        settings.clear()

    def reward(self, action):
        return self.pay


class Corridor(Toy):
    """Three steps. The last pays 1 if every action was 1."""

    observation_space = spaces.Box(0, 3, (2,))
    length = 3

    def begin(self):
        self.place = 0

    def observe(self):
        return vector(self.t, self.place)

    def reward(self, action):
        self.place += action
        return float(self.place == self.length)
