"""A battery that trades on a year of hourly prices, with periods to train, select and test on.

`docs/experiments.md` takes it from `tfrl check` to a server. The prices are made up: two daily
peaks, a level that wanders from day to day, and noise. Yours would be read from a file.
"""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

HOURS = 24
CAPACITY = 4  # hours at full power
WEAR = 2.0  # the cost of charging for an hour
PERIODS = {"train": range(240), "validation": range(240, 300), "test": range(300, 365)}


def make_prices() -> np.ndarray:
    """`[days, HOURS]`."""
    generator, hours = np.random.default_rng(0), np.arange(HOURS)
    peaks = 15 * np.exp(-((hours - 8) ** 2) / 6) + 30 * np.exp(-((hours - 19) ** 2) / 8)
    level = 40 + generator.normal(0, 1, 365).cumsum()
    height = generator.uniform(0.3, 1.7, 365)
    return level[:, None] + height[:, None] * peaks + generator.normal(0, 4, (365, HOURS))


class Battery(gym.Env):
    """An episode is one day of the period. Each hour the battery waits, charges or sells."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Dict(
        hour=spaces.Box(0, HOURS, (), np.float32),
        price=spaces.Box(-np.inf, np.inf, (), np.float32),  # above the day's mean so far
        charge=spaces.Box(0, CAPACITY, (), np.float32),
    )

    def __init__(self, period: str = "train") -> None:
        if period not in PERIODS:
            raise ValueError(f"period is {period!r}; expected one of {', '.join(PERIODS)}")
        self.days = make_prices()[PERIODS[period]]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prices = self.np_random.choice(self.days)
        self.hour = self.charge = self.bought = 0
        return self._observe(), {}

    def step(self, action):
        change = int(np.clip((0, 1, -1)[action], -self.charge, CAPACITY - self.charge))
        profit = -change * self.prices[self.hour] - WEAR * (change > 0)
        self.hour, self.charge = self.hour + 1, self.charge + change
        self.bought += change > 0
        info = {"cycles": self.bought / CAPACITY}
        return self._observe(), float(profit), self.hour == HOURS, False, info

    def _observe(self):
        known = self.prices[: self.hour + 1]
        values = {"hour": self.hour, "price": known[-1] - known.mean(), "charge": self.charge}
        return {key: np.array(value, np.float32) for key, value in values.items()}
