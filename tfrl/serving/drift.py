"""How far live observations are from those of training, and how actions are spread."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from tfrl.leaves import Leaf
from tfrl.runs.space_json import spaces_from_json
from tfrl.types import Arrays

_PERIOD_ROWS, _FEWEST_ROWS = 2_500, 500
_FARTHEST = 10.0  # in standard deviations, as the policy clips them
_BINS, _MOST_CHOICES, _MOST_ENTRIES = 10, 64, 64
_UNBOUNDED_REACH = 3.0
_NUMBERS_AT_ONCE = 2**14


class Drift:
    """Of a tfrl export. Small batches are saved up, since NumPy costs more by the call."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        spaces, statistics = spaces_from_json(metadata["spaces"]), metadata.get("statistics", {})
        self._observed = {name: _Observed(**own) for name, own in statistics.items()}
        self._chosen = {leaf.name: _Chosen(leaf) for leaf in spaces.actions}
        self._batches: list[Arrays] = []
        self._rows, size = 0, sum(leaf.size for leaf in spaces.observations)
        self._rows_at_once = min(_NUMBERS_AT_ONCE // size + 1, 256)

    def check(self, tensors: Arrays) -> None:
        """Raises if the metadata do not fit one row of a signature's tensors."""
        for name, counter in (self._observed | self._chosen).items():
            copy.deepcopy(counter).add(tensors[name])

    def add(self, rows: int, tensors: Arrays) -> None:
        self._batches.append(tensors)
        self._rows += rows
        if self._rows >= self._rows_at_once:
            self._count()

    def collect(self) -> Iterator[Metric]:
        self._count()
        by_entry = ["tensor", "entry"]
        shift, spread = (
            GaugeMetricFamily(f"tfrl_observation_{name}", text, labels=by_entry)
            for name, text in (
                ("shift", "The recent mean less that of training, over the latter's deviation."),
                ("spread", "The recent standard deviation over that of training."),
            )
        )
        for name, observed in self._observed.items():
            for entry, mean, deviation in observed.entries():
                shift.add_metric([name, entry], mean)
                if deviation is not None:
                    spread.add_metric([name, entry], deviation)
        actions = CounterMetricFamily("tfrl_actions", "Actions.", labels=[*by_entry, "value"])
        for name, chosen in self._chosen.items():
            for entry, value, count in chosen.entries():
                actions.add_metric([name, entry, value], count)
        yield from (shift, spread, actions)

    def _count(self) -> None:
        for name, counter in (self._observed | self._chosen).items() if self._batches else ():
            counter.add(np.concatenate([batch[name] for batch in self._batches]))
        self._batches, self._rows = [], 0


class _Observed:
    """A leaf in training's standard deviations. If there is one mean, it stands for all entries."""

    def __init__(self, mean: list[float], std: list[float]) -> None:
        self._mean, self._std = np.array([mean, std], np.float32)
        # For this period and the last: sums of the scores to the powers of 0, 1 and 2.
        self._sums = np.zeros((2, 3, len(mean)))

    def add(self, values: np.ndarray) -> None:
        sample = values[:: values.size // (4 * _NUMBERS_AT_ONCE) + 1].astype(np.float32)
        # Any change of an entry that never varied is as far as can be.
        offsets = sample.reshape(-1, len(self._mean)).astype(float) - self._mean
        scores = np.clip(offsets / np.maximum(self._std, 1e-38), -_FARTHEST, _FARTHEST)
        if self._sums[0, 0, 0] >= _PERIOD_ROWS:
            self._sums[1], self._sums[0] = self._sums[0], 0
        self._sums[0] += [len(values) * (scores**power).mean(axis=0) for power in range(3)]

    def entries(self) -> Iterator[tuple[str, float, float | None]]:
        for entry, (rows, total, squares) in enumerate(self._sums.sum(axis=0).T):
            if rows >= _FEWEST_ROWS:
                deviation = max(squares / rows - (total / rows) ** 2, 0) ** 0.5
                yield str(entry), total / rows, deviation if self._std[entry] else None


class _Chosen:
    """Counts for each of a leaf's first entries: of each choice, or else in bins of one width."""

    def __init__(self, leaf: Leaf) -> None:
        low, high = (
            np.where(leaf.is_bounded, bound, side * _UNBOUNDED_REACH).ravel()[:_MOST_ENTRIES]
            for bound, side in zip(leaf.finite_bounds, (-1, 1), strict=True)
        )
        self._starts = [
            np.arange(least, most + 1)
            if not leaf.is_float and most - least < _MOST_CHOICES
            else np.unique(np.linspace(least, most, _BINS, endpoint=False))
            for least, most in zip(low, high, strict=True)
        ]
        self._counts = [np.zeros(len(starts), np.int64) for starts in self._starts]

    def add(self, values: np.ndarray) -> None:
        columns = values.reshape(len(values), -1).T
        for column, starts, counts in zip(columns, self._starts, self._counts, strict=False):
            counts += np.bincount(np.searchsorted(starts[1:], column, "right"), None, len(counts))

    def entries(self) -> Iterator[tuple[str, str, int]]:
        for entry, (starts, counts) in enumerate(zip(self._starts, self._counts, strict=True)):
            for start, count in zip(starts, counts.tolist(), strict=True):
                yield str(entry), f"{start:.8g}", count
