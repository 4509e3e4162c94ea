"""Means of metrics that are measured in Python, and shares of the time that training takes."""

import threading
from collections.abc import Mapping


class HostMetrics:
    """Safe to add to from several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sums: dict[str, tuple[float, float]] = {}

    def add(self, name: str, value: float) -> None:
        self.merge({name: (value, 1.0)})

    def add_seconds(self, **seconds: float) -> None:
        """Record how a stretch of time was spent. The means are shares that add up to one."""
        whole = sum(seconds.values())
        self.merge({f"speed/{name}_share": (part, whole) for name, part in seconds.items()})

    def merge(self, sums: Mapping[str, tuple[float, float]]) -> None:
        with self._lock:
            for name, (total, count) in sums.items():
                before = self._sums.get(name, (0.0, 0.0))
                self._sums[name] = before[0] + total, before[1] + count

    def take_means(self) -> dict[str, float]:
        with self._lock:
            sums, self._sums = self._sums, {}
        return {name: total / count for name, (total, count) in sums.items() if count}
