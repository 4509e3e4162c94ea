"""Logged episodes in memory, checked and in the form that updates take."""

import dataclasses
import hashlib
from typing import NamedTuple

import numpy as np

from tfrl.envs.steps import RESET
from tfrl.spaces import Spaces
from tfrl.types import Arrays

# The status of a last step that neither terminated nor has a final observation to bootstrap from.
UNFINISHED = RESET + 1

_HASHED_AT_ONCE = 2**20  # entries


class Episode(NamedTuple):
    """T steps as they were played, in the env's units. Arrays go by the export's names."""

    seed: int
    inputs: Arrays  # [T + 1, ...]: the observation's leaves, and any mask
    actions: Arrays  # [T, ...]
    rewards: np.ndarray  # [T]
    terminated: bool  # or else it was truncated


@dataclasses.dataclass(frozen=True)
class Dataset:
    """R rows: each episode's steps, and then a reset step that holds its final observation.

    `inputs` stay in the order in which they were read, since to sort them would take a copy.
    """

    spaces: Spaces
    inputs: Arrays  # packs
    order: np.ndarray  # [R]: where each row is in `inputs`
    action: np.ndarray  # [R, size], as `ActionCodec` has it
    reward: np.ndarray  # [R]
    status: np.ndarray  # [R]
    fingerprint: str = ""

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(self.status != RESET))

    @property
    def starts(self) -> np.ndarray:
        """The first row of each episode."""
        return np.flatnonzero(np.roll(self.status == RESET, 1))

    @property
    def returns(self) -> np.ndarray:
        return np.add.reduceat(self.reward, self.starts, dtype=np.float64)

    def running_returns(self, gamma: float) -> np.ndarray:
        """The discounted sum of each episode's rewards so far. Each pass doubles its reach."""
        sums, times, reach = self.reward.astype(np.float64), self._times(), 1
        while reach <= times.max():
            sums += np.where(times >= reach, gamma**reach * np.roll(sums, reach), 0)
            reach *= 2
        return sums.astype(np.float32)

    def in_order_of_content(self) -> "Dataset":
        """With a fingerprint. Neither depends on how episodes were named, ordered or stored."""
        hashes = _mix(self._times().astype(np.uint64))
        for name in sorted(self.inputs):
            hashes = _mix(hashes + _row_hashes(self.inputs[name])[self.order])
        for values in (self.action, self.reward, self.status):
            hashes = _mix(hashes + _row_hashes(values))
        starts = self.starts
        hashes, lengths = np.add.reduceat(hashes, starts), np.diff(starts, append=len(self.order))
        ranked = np.argsort(hashes)
        rows = np.repeat(starts[ranked], lengths[ranked]) + counting_within(lengths[ranked])
        columns = (x[rows] for x in (self.order, self.action, self.reward, self.status))
        order, action, reward, status = columns
        scales = np.hstack([np.ravel(leaf.action_scale) for leaf in self.spaces.actions]) + 0.0
        fingerprint = hashlib.sha256(hashes[ranked].tobytes() + scales.tobytes()).hexdigest()
        return Dataset(self.spaces, self.inputs, order, action, reward, status, fingerprint)

    def _times(self) -> np.ndarray:
        return counting_within(np.diff(self.starts, append=len(self.order)))


def counting_within(lengths: np.ndarray) -> np.ndarray:
    """`[2, 3]` gives `[0, 1, 0, 1, 2]`."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _row_hashes(values: np.ndarray) -> np.ndarray:
    """Adding zero makes -0.0 the same as 0.0."""
    rows, word = values.reshape(len(values), -1), f"u{values.itemsize}"
    weights = _mix(np.arange(1, rows.shape[1] + 1, dtype=np.uint64)) | 1
    pieces = np.array_split(rows, rows.size // _HASHED_AT_ONCE + 1)
    return np.concatenate([np.ascontiguousarray(x + 0).view(word) @ weights for x in pieces])


def _mix(numbers: np.ndarray) -> np.ndarray:
    """Checkpoints hold fingerprints, so this must never change."""
    numbers = (numbers ^ (numbers >> 31)) * 0x9E3779B97F4A7C15
    return numbers ^ (numbers >> 29)
