"""Prometheus metrics. A version's series come and go with it, and no client names a label."""

from collections.abc import Iterable, Iterator

from prometheus_client import Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily

from tfrl.serving.drift import Drift
from tfrl.serving.errors import Reason
from tfrl.types import Arrays

ABANDONED = "abandoned"

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_ROWS = tuple(2**power for power in range(11))


class Tally:
    """The metrics of one version, or of the requests that named none."""

    def __init__(self, drift: Drift | None = None) -> None:
        self.requests = Counter("tfrl_requests", "Predict requests.", registry=None)
        self.errors = Counter("tfrl_errors", "Those with no answer.", ["reason"], registry=None)
        self.seconds = Histogram(
            "tfrl_request_seconds", "The time to an answer.", buckets=_SECONDS, registry=None
        )
        self._rows = Histogram(
            "tfrl_batch_rows", "Rows in each call of the model.", buckets=_ROWS, registry=None
        )
        self.held_bytes, self._drift = 0, drift
        for reason in (ABANDONED, *(x.name.lower() for x in Reason)):
            self.errors.labels(reason)  # or `rate` would miss the first

    def watch(self, rows: int, inputs: Arrays, outputs: Arrays) -> None:
        self._rows.observe(rows)
        if self._drift:
            self._drift.add(rows, inputs | outputs)

    def collect(self, waiting_rows: int) -> Iterator[Metric]:
        for metric in (self.requests, self.errors, self.seconds, self._rows):
            yield from metric.collect()
        yield GaugeMetricFamily("tfrl_waiting_rows", "Rows queued for the model.", waiting_rows)
        yield GaugeMetricFamily("tfrl_waiting_bytes", "Of unanswered requests.", self.held_bytes)
        yield from self._drift.collect() if self._drift else ()


def merged(parts: Iterable[tuple[dict[str, str], Iterable[Metric]]]) -> Iterable[Metric]:
    """One family for each name, with each part's labels on its samples."""
    families: dict[str, Metric] = {}
    for labels, metrics in parts:
        for x in metrics:
            family = families.setdefault(x.name, Metric(x.name, x.documentation, x.type))
            own = (one for one in x.samples if not one.name.endswith("_created"))
            family.samples += [one._replace(labels=labels | one.labels) for one in own]
    return families.values()
