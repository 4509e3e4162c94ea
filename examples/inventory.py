"""Inventory control: a Dict observation, masked MultiDiscrete orders, and a figure in `info`.

    tfrl check examples/inventory.py:Inventory
    tfrl train examples/inventory.yaml --out runs/inventory
    python examples/inventory.py runs/inventory     # the policy beside an ordering rule
    tfrl serve runs/inventory

A shop orders two products each day, and they arrive two days later. Demand is quiet or busy for
weeks at a time and rises at weekends. The shop is never told which spell it is in: it has to
remember its sales.
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

DAYS = 56
LEAD_TIME = 2
SHELF = 40  # the most of one product that may be in stock and on its way
CRATE, MOST_CRATES = 3, 5
PRICE, COST = np.array([5.0, 8.0]), np.array([3.0, 5.0])
HOLDING_COST, DELIVERY_FEE = 0.15, 2.0
QUIET_DEMAND = np.array([2.0, 1.0])
BUSY_FACTOR, WEEKEND_FACTOR, SWITCH_CHANCE = 3.5, 1.6, 0.04


class Inventory(gymnasium.Env):
    def __init__(self) -> None:
        self.action_space = spaces.MultiDiscrete([MOST_CRATES + 1] * 2)
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, SHELF, (2,)),
            on_order=spaces.Box(0, SHELF, (LEAD_TIME, 2)),
            sold=spaces.Box(0, SHELF, (2,)),
            weekday=spaces.Discrete(7),
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self._day, self._is_busy = 0, self.np_random.random() < 0.5
        self._stock, self._sold = np.array([10.0, 5.0]), np.zeros(2)
        self._on_order = np.zeros((LEAD_TIME, 2))
        self._demanded = self._served = 0.0
        return self._observe(), {}

    def action_masks(self) -> np.ndarray:
        """For each product in turn, the numbers of crates that would fit on the shelf."""
        return (CRATE * np.arange(MOST_CRATES + 1) <= self._room()[:, None]).ravel()

    def step(self, action: np.ndarray) -> tuple[Any, float, bool, bool, dict]:
        order = CRATE * np.minimum(action, self._room() // CRATE)
        self._stock = self._stock + self._on_order[0]
        self._on_order = np.vstack([self._on_order[1:], order])

        factor = (BUSY_FACTOR if self._is_busy else 1) * (
            WEEKEND_FACTOR if self._day % 7 > 4 else 1
        )
        demand = self.np_random.poisson(factor * QUIET_DEMAND)
        self._sold = np.minimum(demand, self._stock)
        self._stock -= self._sold
        self._demanded += demand.sum()
        self._served += self._sold.sum()
        self._is_busy ^= self.np_random.random() < SWITCH_CHANCE
        self._day += 1

        costs = HOLDING_COST * self._stock.sum() + DELIVERY_FEE * np.count_nonzero(order)
        profit = float((PRICE - COST) @ self._sold - costs)
        info = {"fill_rate": self._served / max(self._demanded, 1)}
        return self._observe(), profit, False, self._day == DAYS, info

    def _room(self) -> np.ndarray:
        return SHELF - self._stock - self._on_order.sum(axis=0)

    def _observe(self) -> dict[str, Any]:
        amounts = {"stock": self._stock, "on_order": self._on_order, "sold": self._sold}
        return {k: v.astype(np.float32) for k, v in amounts.items()} | {"weekday": self._day % 7}


def order_up_to(levels: tuple[int, int]) -> Callable[[dict], np.ndarray]:
    """The textbook rule: top up what is in stock and on its way to a fixed level."""

    def rule(observation: dict) -> np.ndarray:
        position = observation["stock"] + observation["on_order"].sum(axis=0)
        return np.clip((np.array(levels) - position) // CRATE, 0, MOST_CRATES).astype(int)

    return rule


ordering_rule = order_up_to((30, 15))  # as `tfrl record` can name it


def main(run: str) -> None:
    import tfrl

    def tuning_score(levels: tuple[int, int]) -> float:
        return tfrl.evaluate(order_up_to(levels), Inventory, episodes=30).mean_return

    levels = max(itertools.product(range(15, 40, 3), range(6, 25, 3)), key=tuning_score)
    for name, policy in ((f"order up to {levels}", order_up_to(levels)), ("trained policy", run)):
        result = tfrl.evaluate(policy, Inventory, episodes=200, seed=10_000)
        print(f"{name}: profit {result.mean_return:.1f}, fill rate {result.info['fill_rate']:.3f}")


if __name__ == "__main__":
    main(sys.argv[1])
