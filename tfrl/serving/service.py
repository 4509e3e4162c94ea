"""What REST and gRPC share: the models, and the way of a request to its answer."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from tfrl.serving import limits
from tfrl.serving.batching import Batcher
from tfrl.serving.catalogue import Catalogue
from tfrl.serving.errors import Reason, RequestError, overloaded
from tfrl.serving.log_file import Answered
from tfrl.serving.metrics import ABANDONED, Tally, merged
from tfrl.serving.models import Choice
from tfrl.serving.request_log import RequestLog
from tfrl.serving.versions import Version
from tfrl.types import Arrays

ID_HEADER = "x-request-id"
SMALL_BYTES = 4096  # a body up to this costs less to parse than to queue


class Service:
    """It is a Prometheus collector too."""

    def __init__(self, catalogue: Catalogue, log: RequestLog | None = None) -> None:
        self.catalogue, self.log = catalogue, log
        self.held_bytes, self.nameless = 0, Tally()
        self.arrivals = asyncio.Semaphore(limits.ARRIVING_MESSAGES)

    @property
    def is_healthy(self) -> bool:
        return all(model.versions for model in self.catalogue.models.values())

    def collect(self) -> Iterable[Metric]:
        is_wrong, lost = bool(self.catalogue.config_error), self.log.lost_lines if self.log else 0
        own = [
            GaugeMetricFamily("tfrl_config_is_wrong", "1 if the file is not in force.", is_wrong),
            CounterMetricFamily("tfrl_log_lines_lost", "Lines that the request log lacks.", lost),
        ]
        by_version = (
            ({"model": model.name, "version": str(number)}, version.collect())
            for model in self.catalogue.models.values()
            for number, version in model.versions.items()
        )
        nameless = {"model": "", "version": ""}, self.nameless.collect(waiting_rows=0)
        return merged([({}, own), nameless, *by_version])


class Call:
    """A context for one predict request, which accounts for its bytes and for how it ends.

    If its caller leaves, its task is cancelled, and that takes it out of any line.
    """

    def __init__(self, service: Service) -> None:
        self._service, self._tally = service, service.nameless
        self._started, self._held = time.perf_counter(), 0

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        self.hold(0)
        self._tally.requests.inc()
        if error is None:
            self._tally.seconds.observe(time.perf_counter() - self._started)
        elif isinstance(error, asyncio.CancelledError):
            self._tally.errors.labels(ABANDONED).inc()
        else:
            reason = error.reason if isinstance(error, RequestError) else Reason.MODEL_FAILED
            self._tally.errors.labels(reason.name.lower()).inc()

    def choose(self, name: str, choice: Choice) -> Version:
        """The version that will answer, whatever is in service by then."""
        self._version = self._service.catalogue.find(name).version(choice)
        self._tally = self._version.tally
        return self._version

    def check_room(self, size: int) -> None:
        """Large requests leave some, so that a few slow ones cannot keep out all others."""
        held, most = self._service.held_bytes, limits.HELD_BYTES
        most -= limits.BODY_BYTES * (size > 4 * SMALL_BYTES)
        if size > self._held and held - self._held + size > most:
            raise overloaded(held, most, "bytes")

    def hold(self, size: int) -> None:
        """The request now takes up this many bytes."""
        self.check_room(size)
        self._service.held_bytes += size - self._held
        self._tally.held_bytes += size - self._held
        self._held = size

    async def predict(self, batcher: Batcher, inputs: Arrays, request_id: str | None) -> Arrays:
        log, version = self._service.log, self._version
        if log and len(request_id or "") > limits.ID_CHARACTERS:
            raise RequestError(
                f"{ID_HEADER} is over its limit of {limits.ID_CHARACTERS} characters."
            )
        self.hold(self._held + sum(array.nbytes for array in inputs.values()))
        outputs = await batcher.predict(inputs)
        if log:
            rows = batcher.signature.count_rows(inputs)
            names = version.model, version.number, batcher.signature.name, request_id
            log.add(Answered(time.time(), *names, rows, inputs, outputs))
        return outputs
