"""A group of envs that lives on one thread, whichever thread calls it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tfrl.envs.steps import EnvGroup, Steps
from tfrl.types import Arrays, State


class PinnedGroup:
    """TensorFlow calls back on any of its threads, which OpenGL and its like cannot bear."""

    def __init__(self, make_group: Callable[[], EnvGroup]) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="tfrl-env")
        self._group = self._thread.submit(make_group).result()

    def step(self, actions: Arrays, active: np.ndarray | None = None) -> Steps:
        return self._thread.submit(self._group.step, actions, active).result()

    def state(self) -> list[State]:
        return self._thread.submit(self._group.state).result()

    def restore(self, states: list[State]) -> bool:
        return self._thread.submit(self._group.restore, states).result()

    def close(self) -> None:
        with self._thread:
            self._thread.submit(self._group.close).result()
