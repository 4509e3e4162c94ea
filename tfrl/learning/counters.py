"""What an update counts and measures, kept in variables so that it needs no Python."""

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


class GraphMetrics:
    """Means of named scalars over the updates since they were last taken."""

    _SLOTS = 24

    def __init__(self) -> None:
        self._names: list[str] = []
        self._sums_and_counts = own_variable(tf.zeros([2, self._SLOTS]))

    def add(self, metrics: Metrics) -> None:
        self._names += [name for name in metrics if name not in self._names]
        slots = self._names + [""] * (self._SLOTS - len(self._names))
        values = tf.stack([metrics.get(name, 0.0) for name in slots])
        self._sums_and_counts.assign_add(tf.stack([values, [float(x in metrics) for x in slots]]))

    def is_finite(self) -> tf.Tensor:
        return tf.reduce_all(tf.math.is_finite(self._sums_and_counts))

    def take(self) -> dict[str, tuple[float, float]]:
        """The sum and the count of each metric that has been added."""
        sums, counts = self._sums_and_counts.numpy().tolist()
        self._sums_and_counts.assign(np.zeros((2, self._SLOTS), np.float32))
        measured = zip(self._names, sums, counts, strict=False)
        return {name: (total, count) for name, total, count in measured if count}
