"""A buffer of the transitions of the best episodes so far."""

import heapq
from typing import NamedTuple

import numpy as np

from tfrl.data.replay import UniformReplay, rows_like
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

    def __init__(self, blank: Arrays, action_size: int, capacity: int) -> None:
        self._capacity = capacity
        # There is room for an ending after every slot. Rows that stay unwritten cost no memory.
        self.inputs = {name: rows_like(x, 2 * capacity) for name, x in blank.items()}
        self._action = np.zeros((capacity, action_size), np.float32)
        self._terminated = np.zeros(capacity, bool)
        self._next_row = np.zeros(capacity, np.min_scalar_type(2 * capacity))
        self._previous_row = np.zeros_like(self._next_row)  # `capacity` if there is none
        self._episodes: list[_Episode] = []
        self._free_endings: list[int] = []
        self._arrivals = 0
        self.count = 0

    def add(self, source: UniformReplay, rows: np.ndarray, score: float) -> None:
        """`rows` are an episode's steps in `source`, and then its final observation."""
        slots = self._claim(len(rows) - 1, score)
        if not slots:
            return
        rows = rows[: len(slots) + 1]
        ending = self._free_endings.pop() if self._free_endings else self._rows_in_use
        for name, array in self.inputs.items():
            array[[*slots, ending]] = source.inputs[name].take(rows, axis=0)
        self._action[slots] = source.actions(rows[:-1])
        self._terminated[slots] = source.outcomes(rows[:-1])[1]
        self._next_row[slots] = [*slots[1:], ending]
        self._previous_row[slots] = [self._capacity, *slots[:-1]]
        heapq.heappush(self._episodes, _Episode(score, self._arrivals, slots[0]))
        self._arrivals += 1

    def around(self, rows: np.ndarray, before: int, after: int) -> np.ndarray:
        """A window starts within its episode. A sequence runs on into another, as in the online
        buffer, or an episode's last steps would be learnt from far more often than its first.
        """

        def walk(links: np.ndarray, length: int) -> list[np.ndarray]:
            path = [rows]
            for _ in range(length):
                last = path[-1]
                path.append(np.where(last < len(links), links.take(last, mode="clip"), last))
            return path

        onward = self._through_endings() if before else self._next_row
        earlier, later = walk(self._previous_row, before), walk(onward, after)
        return np.stack([*earlier[:0:-1], *later], axis=-1)

    def is_step(self, rows: np.ndarray) -> np.ndarray:
        return rows < self._capacity

    def actions(self, rows: np.ndarray) -> np.ndarray:
        return self._action.take(rows, axis=0)

    def outcomes(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each step has a reward of one."""
        return np.ones(rows.shape, np.float32), self._terminated.take(rows, mode="clip")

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
        linked = np.flatnonzero(self.is_step(self._next_row[: self.count]))
        self._previous_row[: self.count] = self._capacity
        self._previous_row[self._next_row[linked]] = linked

    @property
    def _rows_in_use(self) -> int:
        return self._capacity + len(self._episodes) + len(self._free_endings)

    def _through_endings(self) -> np.ndarray:
        """Each row's next, where each ending leads to a start that no other leads to."""
        links, used = np.tile(self._next_row, 2), self._next_row[: self.count]
        starts = np.flatnonzero(~self.is_step(self._previous_row[: self.count]))
        links[used[~self.is_step(used)]] = starts
        return links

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
                self._previous_row[row] = self._capacity
                heapq.heappush(self._episodes, worst._replace(first_slot=row))
            else:
                self._free_endings.append(row)
        return slots

    def _used(self) -> Arrays:
        by_slot = self.inputs | {
            "action": self._action,
            "terminated": self._terminated,
            "next_row": self._next_row,
        }
        endings = slice(self._capacity, self._rows_in_use)
        return {name: array[: self.count] for name, array in by_slot.items()} | {
            f"final_{name}": array[endings] for name, array in self.inputs.items()
        }
