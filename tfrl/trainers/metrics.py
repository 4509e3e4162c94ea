"""Means of metrics that are measured in Python, and shares of the time that training takes."""

import collections
import threading
from collections.abc import Mapping

Sums = dict[str, tuple[float, float]]


class HostMetrics:
    """Safe to add to from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sums: Sums = collections.defaultdict(lambda: (0.0, 0.0))

    def add(self, name: str, value: float) -> None:
        self.merge({name: (value, 1.0)})

    def add_seconds(self, **seconds: float) -> None:
        """Record how a stretch of time was spent. The means are shares that add up to one."""
        whole = sum(seconds.values())
        self.merge({f"speed/{name}_share": (part, whole) for name, part in seconds.items()})

    def merge(self, sums: Mapping[str, tuple[float, float]]) -> None:
        with self._lock:
            for name, (total, count) in sums.items():
                before = self._sums[name]
                self._sums[name] = before[0] + total, before[1] + count

    def take(self) -> Sums:
        with self._lock:
            sums = dict(self._sums)
            self._sums.clear()
        return sums

    def take_means(self) -> dict[str, float]:
        return {name: total / count for name, (total, count) in self.take().items() if count}
