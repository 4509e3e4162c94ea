"""The arrays through which a trainer and its workers pass each step."""

import math
import mmap
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import gymnasium as gym
import numpy as np

from tfrl.envs.calls import EnvCall
from tfrl.envs.steps import Steps
from tfrl.envs.vector.sync import GroupSpec, SyncGroup
from tfrl.errors import EnvCrash, InputError
from tfrl.types import Arrays


class SharedArrays(NamedTuple):
    actions: Arrays
    active: np.ndarray
    inputs: Arrays
    reward: np.ndarray
    status: np.ndarray
    playing: np.ndarray

    @classmethod
    def over(cls, file: int, spec: GroupSpec, envs: slice = slice(None)) -> "SharedArrays":
        """Some envs' rows of the group's arrays, laid out one after another in an open file."""
        (first, last, _), width = envs.indices(len(spec.seeds)), spec.spaces.rows
        count, rows, end = len(spec.seeds) * width, slice(first * width, last * width), 0

        def mapped(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
            nonlocal end
            size = count * math.prod(shape) * np.dtype(dtype).itemsize
            start, end = end, end + size + -size % mmap.ALLOCATIONGRANULARITY
            os.ftruncate(file, max(end, os.fstat(file).st_size))
            return np.ndarray((count, *shape), dtype, mmap.mmap(file, size, offset=start))[rows]

        return cls(
            {leaf.name: mapped(leaf.shape, leaf.dtype) for leaf in spec.spaces.actions},
            mapped((), bool),
            {pack.name: mapped(pack.shape, pack.first.stored_dtype) for pack in spec.spaces.packs},
            mapped((), spec.reward_dtype),
            mapped((), np.uint8),
            mapped((), bool),
        )


def nameless_file() -> IO[bytes]:
    """Its memory is freed when the last process that holds it ends, however that happens."""
    if sys.platform == "linux":
        return os.fdopen(os.memfd_create("tfrl"), "r+b")
    return tempfile.TemporaryFile()


class WorkersGroup:
    """A worker's rows of a group."""

    def __init__(
        self,
        factory: Callable[[], gym.Env],
        file: int,
        whole: GroupSpec,
        rows: slice,
        own: GroupSpec,
        calls: list[EnvCall],
    ) -> None:
        self._arrays = SharedArrays.over(file, whole, rows)
        for name, blank in own.spaces.blank_inputs(1).items():
            self._arrays.inputs[name][:] = blank
        group = self._group = SyncGroup.make(factory, own, self._arrays.inputs)
        self.state, self.restore, self.close = group.state, group.restore, group.close
        group.restore([{}] * group.count, calls)

    def call(self, call: EnvCall) -> list[Any] | Exception:
        """A failure is returned, so that these envs are still there for the last checkpoint."""
        try:
            return list(map(_sendable, self._group.call(call)))
        except (InputError, EnvCrash) as error:
            return error

    def step(self) -> list[dict[str, float]] | None:
        actions = {name: array.copy() for name, array in self._arrays.actions.items()}
        return self._share(self._group.step(actions, self._arrays.active))

    def restart(self, seeds: list[int]) -> list[dict[str, float]] | None:
        return self._share(self._group.restart(seeds))

    def _share(self, steps: Steps) -> list[dict[str, float]] | None:
        self._arrays.reward[:], self._arrays.status[:] = steps.reward, steps.status
        if steps.playing is not None:
            self._arrays.playing[:] = steps.playing
        return [info for info in steps.final_infos if info] or None


def _sendable(result: Any) -> Any:
    try:
        pickle.dumps(result)
    except Exception:  # each kind of handle has its own
        return None
    return result
