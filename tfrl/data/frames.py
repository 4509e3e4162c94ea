"""Storing stacks of frames with each frame once."""

import numpy as np

from tfrl.types import State


class FrameStacks:
    """The stacks `[S, ...]` in the slots of a ring whose rows have one slot for each env.

    A slot keeps its newest frame, and finds the others in the rows before it. A stack that cannot
    be put together that way, as at the start of an episode, is kept whole, so nothing is lost.
    """

    def __init__(self, blank: np.ndarray, slots: int, env_count: int) -> None:
        self._lags = env_count * np.arange(len(blank))[::-1]
        self._frames = np.zeros((slots + self._lags[0], *blank.shape[1:]), blank.dtype)
        self._is_whole = np.zeros(slots, bool)
        self._whole: dict[int, np.ndarray] = {}
        self._end = 0  # slots, ever

    def write(self, start: int, stacks: np.ndarray) -> None:
        """Store `[N, S, ...]` from the `start`-th slot that there has ever been."""
        self._end = start + len(stacks)
        places = np.arange(start, self._end)
        slots = places % len(self._is_whole)
        self._frames[places % len(self._frames)] = stacks[:, -1]
        for slot in slots[self._is_whole[slots]].tolist():
            del self._whole[slot]
        differs = (self._joined(places) != stacks).reshape(len(stacks), -1).any(axis=1)
        self._is_whole[slots] = False
        self._keep_whole(slots[differs], stacks[differs])

    def take(self, slots: np.ndarray, axis: int = 0) -> np.ndarray:
        """As an array of the stacks would."""
        newest = self._end - 1
        stacks = self._joined(newest - (newest - slots) % len(self._is_whole))
        for index in zip(*np.nonzero(self._is_whole[slots]), strict=True):
            stacks[index] = self._whole[slots[index]]
        return stacks

    def state(self) -> State:
        return {
            "end": self._end,
            "frames": self._frames[: self._end],
            "whole_slots": np.array(list(self._whole), np.int64),
            "whole": np.array(list(self._whole.values()), self._frames.dtype),
        }

    def restore(self, state: State) -> None:
        self._end = state["end"]
        self._frames[: self._end] = state["frames"]
        self._keep_whole(np.asarray(state["whole_slots"]), np.asarray(state["whole"]))

    def _joined(self, places: np.ndarray) -> np.ndarray:
        return self._frames.take((places[..., None] - self._lags) % len(self._frames), axis=0)

    def _keep_whole(self, slots: np.ndarray, stacks: np.ndarray) -> None:
        self._is_whole[slots] = True
        self._whole.update(zip(slots.tolist(), map(np.array, stacks), strict=True))
