"""Joining concurrent requests into one call of the model.

There is no timer. A batch is whatever arrived while the server was busy with earlier work, so a
lone request runs at once, and batches grow with the load.
"""

import asyncio
import time
from collections.abc import Callable

import numpy as np

from tfrl.serving import limits
from tfrl.serving.errors import overloaded
from tfrl.serving.signatures import Signature
from tfrl.serving.waiting import Line, Waiting
from tfrl.types import Arrays

# A trip to a thread and back costs more than a small policy does, so calls that are expected to
# be quicker than this run on the event loop.
_QUICK_SECONDS = 0.002


class Batcher:
    """The queue in front of one signature.

    `call` runs the model, one batch at a time. `watch` gets a batch's rows, inputs and outputs.
    """

    def __init__(
        self,
        signature: Signature,
        call: Callable[[Arrays], Arrays],
        watch: Callable[[int, Arrays, Arrays], None],
    ) -> None:
        self.signature, self._call, self._watch = signature, call, watch
        self.line = Line()  # sizes are rows
        self._quick_rows = 0.0
        self._worker: asyncio.Task[None] | None = None

    def predict(self, inputs: Arrays) -> asyncio.Future[Arrays]:
        rows = self.signature.count_rows(inputs)
        if self.line.size + rows > limits.QUEUED_ROWS:
            raise overloaded(self.line.size, limits.QUEUED_ROWS, "rows")
        if self._worker is None:
            self._worker = asyncio.create_task(self._drain())
        return self.line.join(rows, inputs)

    async def _drain(self) -> None:
        try:
            while self.line:
                if batch := self.line.take(limits.ROWS if self.signature.is_batched else 1):
                    await self._answer(batch)
                if self.line:
                    await asyncio.sleep(0)  # for replies to go out, and callers to leave
        finally:
            self._worker = None

    async def _answer(self, batch: list[Waiting]) -> None:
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

    async def _run(self, batch: list[Waiting]) -> list[Arrays]:
        rows, inputs = sum(request.size for request in batch), _join(batch)
        if self.signature.is_batched and rows <= self._quick_rows:
            outputs = self._timed_call(inputs, rows)
        else:
            outputs = await asyncio.to_thread(self._timed_call, inputs, rows)
        answers = _split(outputs, batch, rows)
        self._watch(rows, inputs, outputs)
        return answers

    def _timed_call(self, inputs: Arrays, rows: int) -> Arrays:
        started = time.perf_counter()
        outputs = self._call(inputs)
        self._quick_rows = rows * _QUICK_SECONDS / (time.perf_counter() - started)
        return outputs


def _join(batch: list[Waiting]) -> Arrays:
    if len(batch) == 1:
        return batch[0].content
    return {
        name: np.concatenate([request.content[name] for request in batch])
        for name in batch[0].content
    }


def _split(outputs: Arrays, batch: list[Waiting], rows: int) -> list[Arrays]:
    if len(batch) == 1:
        return [outputs]
    if any(len(array) != rows for array in outputs.values()):
        raise ValueError("The outputs do not have a row for each input row, so cannot be shared.")
    answers, start = [], 0
    for request in batch:
        end = start + request.size
        answers.append({name: array[start:end] for name, array in outputs.items()})
        start = end
    return answers
