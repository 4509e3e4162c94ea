"""Joining concurrent requests into one call of the model.

There is no timer. A batch is whatever arrived while the server was busy with earlier work, so a
lone request runs at once, and batches grow with the load.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfrl.serving import limits
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.signatures import Signature
from tfrl.types import Arrays

# A trip to a thread and back costs more than a small policy does, so calls that are expected to
# be quicker than this run on the event loop.
_QUICK_SECONDS = 0.002


class _Request(NamedTuple):
    inputs: Arrays
    rows: int
    answer: asyncio.Future[Arrays]


class Batcher:
    """The queue in front of one signature. `call` runs the model, one batch at a time."""

    def __init__(self, signature: Signature, call: Callable[[Arrays], Arrays]) -> None:
        self.signature = signature
        self._call = call
        self._queue: deque[_Request] = deque()
        self._queued_rows = 0
        self._quick_rows = 0.0
        self._worker: asyncio.Task[None] | None = None

    def predict(self, inputs: Arrays) -> asyncio.Future[Arrays]:
        rows = self.signature.count_rows(inputs)
        if self._queued_rows + rows > limits.QUEUED_ROWS:
            raise RequestError(
                f"The server is overloaded: {self._queued_rows} rows are waiting, and the limit "
                f"is {limits.QUEUED_ROWS}. Try again shortly.",
                Reason.UNAVAILABLE,
            )
        loop = asyncio.get_running_loop()
        request = _Request(inputs, rows, loop.create_future())
        self._queue.append(request)
        self._queued_rows += rows
        if self._worker is None:
            self._worker = loop.create_task(self._drain())
        return request.answer

    async def _drain(self) -> None:
        try:
            while self._queue:
                if batch := self._next_batch():
                    await self._answer(batch)
        finally:
            self._worker = None

    def _next_batch(self) -> list[_Request]:
        batch: list[_Request] = []
        room = limits.ROWS if self.signature.is_batched else 1
        while self._queue and (not batch or self._queue[0].rows <= room):
            request = self._queue.popleft()
            self._queued_rows -= request.rows
            if not request.answer.cancelled():
                batch.append(request)
                room -= request.rows
        return batch

    async def _answer(self, batch: list[_Request]) -> None:
        try:
            answers = await self._run(batch)
        except Exception as error:
            if len(batch) > 1:
                # The graph does not say whose row it refused. Halving finds out in few calls.
                await self._answer(batch[: len(batch) // 2])
                await self._answer(batch[len(batch) // 2 :])
            elif not batch[0].answer.cancelled():
                batch[0].answer.set_exception(error)
            return
        for request, outputs in zip(batch, answers, strict=True):
            if not request.answer.cancelled():
                request.answer.set_result(outputs)

    async def _run(self, batch: list[_Request]) -> list[Arrays]:
        rows = sum(request.rows for request in batch)
        if self.signature.is_batched and rows <= self._quick_rows:
            return self._call_joined(batch, rows)
        return await asyncio.to_thread(self._call_joined, batch, rows)

    def _call_joined(self, batch: list[_Request], rows: int) -> list[Arrays]:
        started = time.perf_counter()
        outputs = self._call(_join(batch))
        self._quick_rows = rows * _QUICK_SECONDS / (time.perf_counter() - started)
        return _split(outputs, batch, rows)


def _join(batch: list[_Request]) -> Arrays:
    if len(batch) == 1:
        return batch[0].inputs
    return {
        name: np.concatenate([request.inputs[name] for request in batch])
        for name in batch[0].inputs
    }


def _split(outputs: Arrays, batch: list[_Request], rows: int) -> list[Arrays]:
    if len(batch) == 1:
        return [outputs]
    if any(len(array) != rows for array in outputs.values()):
        raise ValueError("The outputs do not have a row for each input row, so cannot be shared.")
    answers, start = [], 0
    for request in batch:
        end = start + request.rows
        answers.append({name: array[start:end] for name, array in outputs.items()})
        start = end
    return answers
