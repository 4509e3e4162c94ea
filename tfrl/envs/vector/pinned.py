"""A group of envs that lives on one thread, whichever thread calls it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tfrl.envs.steps import EnvGroup


class PinnedGroup:
    """An actor's envs are made on one thread and stepped on another, which OpenGL cannot bear."""

    def __init__(self, make_group: Callable[[], EnvGroup]) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="tfrl-env")
        self._group = self._thread.submit(make_group).result()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        call = getattr(self._group, method)
        return lambda *arguments: self._thread.submit(call, *arguments).result()

    def close(self) -> None:
        with self._thread:
            self._thread.submit(self._group.close).result()
