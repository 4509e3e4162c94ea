"""A buffer of the transitions of the best episodes so far."""

import heapq
from typing import NamedTuple

import numpy as np

from tfrl.data.replay import Transitions, allocate_inputs, take_rows
from tfrl.spaces import Spaces
from tfrl.types import Arrays, State


class _Episode(NamedTuple):
    """What is left of an episode. Episodes sort from the worst, and then from the oldest."""

    score: float
    arrival: int
    first_slot: int


class ExpertBuffer:
    """Once it is full, a transition replaces the lowest only if its return is strictly greater.

    Each observation is stored once: a slot names the row of its next observation, which is the
    next slot of its episode or one of the rows past `capacity`. An episode loses its transitions
    from the front, so the row that a slot names is always still there.
    """

    def __init__(self, spaces: Spaces, action_size: int, capacity: int) -> None:
        self._capacity = capacity
        # There is room for an ending after every slot. Rows that stay unwritten cost no memory.
        self._inputs = allocate_inputs(spaces, 2 * capacity)
        self._action = np.zeros((capacity, action_size), np.float32)
        self._terminated = np.zeros(capacity, bool)
        self._next_row = np.zeros(capacity, np.min_scalar_type(2 * capacity))
        self._episodes: list[_Episode] = []
        self._free_endings: list[int] = []
        self._arrivals = 0
        self.count = 0

    def add(self, episode: Transitions, score: float) -> None:
        slots = self._claim(len(episode.action), score)
        if not slots:
            return
        taken = len(slots)
        ending = self._free_endings.pop() if self._free_endings else self._rows_in_use
        for name, array in self._inputs.items():
            array[slots] = episode.inputs[name][:taken]
            array[ending] = episode.next_inputs[name][taken - 1]
        self._action[slots] = episode.action[:taken]
        self._terminated[slots] = episode.terminated[:taken]
        self._next_row[slots] = [*slots[1:], ending]
        heapq.heappush(self._episodes, _Episode(score, self._arrivals, slots[0]))
        self._arrivals += 1

    def gather(self, slots: np.ndarray) -> Transitions:
        """The transitions in some of the slots below `count`, each with a reward of one."""
        ones = np.ones(slots.shape, np.float32)
        return Transitions(
            inputs=take_rows(self._inputs, slots),
            action=self._action.take(slots, axis=0),
            reward=ones,
            terminated=self._terminated.take(slots),
            next_inputs=take_rows(self._inputs, self._next_row.take(slots)),
            weight=ones,
        )

    def state(self) -> State:
        return self._used() | {
            "count": self.count,
            "arrivals": self._arrivals,
            "episodes": np.array(self._episodes, np.float64).reshape(-1, 3),
            "free_endings": np.array(self._free_endings, np.int64),
        }

    def restore(self, state: State) -> None:
        self.count, self._arrivals = state["count"], state["arrivals"]
        rows = np.asarray(state["episodes"]).tolist()
        self._episodes = [_Episode(score, int(arrival), int(slot)) for score, arrival, slot in rows]
        self._free_endings = np.asarray(state["free_endings"]).tolist()
        for name, view in self._used().items():
            view[...] = state[name]

    @property
    def _rows_in_use(self) -> int:
        return self._capacity + len(self._episodes) + len(self._free_endings)

    def _claim(self, wanted: int, score: float) -> list[int]:
        """Up to `wanted` slots: the empty ones, and then those of worse episodes."""
        slots = list(range(self.count, min(self.count + wanted, self._capacity)))
        self.count += len(slots)
        while len(slots) < wanted and self._episodes and self._episodes[0].score < score:
            worst = heapq.heappop(self._episodes)
            row = worst.first_slot
            while row < self._capacity and len(slots) < wanted:
                slots.append(row)
                row = int(self._next_row[row])
            if row < self._capacity:
                heapq.heappush(self._episodes, worst._replace(first_slot=row))
            else:
                self._free_endings.append(row)
        return slots

    def _used(self) -> Arrays:
        by_slot = self._inputs | {
            "action": self._action,
            "terminated": self._terminated,
            "next_row": self._next_row,
        }
        endings = slice(self._capacity, self._rows_in_use)
        return {name: array[: self.count] for name, array in by_slot.items()} | {
            f"final_{name}": array[endings] for name, array in self._inputs.items()
        }
