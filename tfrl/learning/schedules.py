"""Settings that change over a run. Each is a tensor of the step count, so nothing is retraced."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from tfrl.config.fields import Schedule, Section
from tfrl.learning.counters import Counters


def current(setting: float | Schedule, counters: Counters) -> Any:
    return setting.at(counters.progress()) if isinstance(setting, Schedule) else setting


def learning_rate(setting: float | Schedule, shape: str, counters: Counters) -> tf.Tensor:
    """Under a `shape` other than constant, a plain number falls to zero."""
    if not isinstance(setting, Schedule):
        if shape == "constant":
            return tf.constant(setting)
        setting = Schedule(setting, 0.0)
    progress = counters.progress()
    left = 0.5 + 0.5 * tf.cos(math.pi * progress) if shape == "cosine" else 1 - progress
    return setting.end + (setting.start - setting.end) * left


@contextlib.contextmanager
def as_tensors(settings: Section, counters: Counters) -> Iterator[None]:
    """While an update is traced, it reads a scheduled setting as it would a number."""
    schedules = {name: value for name, value in settings if isinstance(value, Schedule)}
    vars(settings).update({name: current(value, counters) for name, value in schedules.items()})
    try:
        yield
    finally:
        vars(settings).update(schedules)
