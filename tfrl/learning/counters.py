"""What an update counts and measures, kept in variables so that it needs no Python."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfrl.types import Metrics
from tfrl.variables import own_variable


class Counters:
    """How far a run has come: valid env steps, out of a total, and updates."""

    def __init__(self, total_steps: int) -> None:
        self.total_steps = own_variable(total_steps, tf.int64)
        self.steps = own_variable(0, tf.int64)
        self.updates = own_variable(0, tf.int64)

    def progress(self) -> tf.Tensor:
        done = tf.cast(self.steps, tf.float32) / tf.cast(self.total_steps, tf.float32)
        return tf.minimum(done, 1.0)

    def every(self, updates: int, step: Callable[[], None]) -> None:
        """Take a step in the first update, and then once in so many."""
        if updates == 1:  # a branch would make a GPU wait for its host
            step()
        else:
            tf.cond(self.updates % updates == 0, step, lambda: None)


class GraphMetrics:
    """Means of named scalars over the updates since they were last taken."""

    _SLOTS = 64

    def __init__(self) -> None:
        self._names: list[str] = []
        self._sums_and_counts = own_variable(tf.zeros([2, self._SLOTS]))

    def add(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            if tf.convert_to_tensor(value).shape.rank:
                raise ValueError(f"the metric '{name}' has shape {value.shape}; expected a scalar")
        self._names += [name for name in metrics if name not in self._names]
        if (unused := self._SLOTS - len(self._names)) < 0:
            raise ValueError(f"an algorithm may log at most {self._SLOTS} metrics")
        values = tf.stack([tf.cast(metrics.get(name, 0.0), tf.float32) for name in self._names])
        added = tf.stack([values, [float(name in metrics) for name in self._names]])
        self._sums_and_counts.assign_add(tf.pad(added, [[0, 0], [0, unused]]))

    def is_finite(self) -> tf.Tensor:
        return tf.reduce_all(tf.math.is_finite(self._sums_and_counts))

    def take(self) -> dict[str, tuple[float, float]]:
        """The sum and the count of each metric that has been added."""
        sums, counts = self._sums_and_counts.numpy().tolist()
        self._sums_and_counts.assign(np.zeros((2, self._SLOTS), np.float32))
        measured = zip(self._names, sums, counts, strict=False)
        return {name: (total, count) for name, total, count in measured if count}
