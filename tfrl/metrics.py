"""Means of what is measured in Python: episodes, and shares of the time that training takes."""

import threading
from collections.abc import Mapping

Sums = dict[str, tuple[float, float]]  # a total and a count, by TensorBoard name


class HostMetrics:
    """Safe to add to from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sums: Sums = {}

    def add(self, values: Mapping[str, float], prefix: str = "") -> None:
        self.merge({prefix + name: (value, 1.0) for name, value in values.items()})

    def add_seconds(self, **seconds: float) -> None:
        """Record how a stretch of time was spent. The means are shares that add up to one."""
        whole = sum(seconds.values())
        self.merge({f"speed/{name}_share": (part, whole) for name, part in seconds.items()})

    def merge(self, sums: Sums) -> None:
        with self._lock:
            for name, (total, count) in sums.items():
                before = self._sums.get(name, (0.0, 0.0))
                self._sums[name] = before[0] + total, before[1] + count

    def peek(self) -> Sums:
        with self._lock:
            return dict(self._sums)

    def take(self) -> Sums:
        with self._lock:
            sums, self._sums = self._sums, {}
        return sums

    def take_means(self) -> dict[str, float]:
        return {name: total / count for name, (total, count) in self.take().items() if count}
