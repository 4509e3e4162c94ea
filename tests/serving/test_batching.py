import asyncio
import threading

import numpy as np
import pytest

from tests.serving.clients import PATIENCE
from tfrl.serving import limits
from tfrl.serving.batching import Batcher
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.signatures import Signature, TensorSpec


class Doubler:
    """Stands in for a model. It refuses negative rows, and records the size of each call."""

    def __init__(self):
        self.sizes = []

    def __call__(self, inputs):
        self.sizes.append(len(inputs["x"]))
        if (inputs["x"] < 0).any():
            raise RequestError("negative")
        return {"y": 2 * inputs["x"]}


def batcher_for(model, output_shape=(-1,)):
    x, y = TensorSpec("x", np.dtype(int), (-1,)), TensorSpec("y", np.dtype(int), output_shape)
    return Batcher(Signature("test", {"x": x}, {"y": y}), model, lambda *_: None)


def send_together(batcher, requests):
    """Each request's output as a list, or its error."""

    async def send():
        answers = [batcher.predict({"x": np.array(rows)}) for rows in requests]
        return await asyncio.gather(*answers, return_exceptions=True)

    return [a if isinstance(a, Exception) else a["y"].tolist() for a in asyncio.run(send())]


def test_concurrent_requests_share_one_call():
    model = Doubler()
    assert send_together(batcher_for(model), [[1], [2, 3], [4]]) == [[2], [4, 6], [8]]
    assert model.sizes == [4]


def test_a_lone_request_waits_on_no_timer():
    async def send():
        loop = asyncio.get_running_loop()
        loop.call_at = loop.call_later = None
        return await batcher_for(Doubler()).predict({"x": np.array([1])})

    assert asyncio.run(send())["y"].tolist() == [2]


def test_a_bad_row_fails_its_own_request_alone_and_is_found_by_halving():
    model = Doubler()
    answers = send_together(batcher_for(model), [[-1 if n == 20 else n] for n in range(32)])
    assert str(answers.pop(20)) == "negative"
    assert answers == [[2 * n] for n in range(32) if n != 20]
    assert len(model.sizes) == 1 + 2 * 5


def test_no_call_exceeds_the_row_limit():
    model, half = Doubler(), limits.ROWS // 2
    send_together(batcher_for(model), [[1] * half] * 3)
    assert model.sizes == [2 * half, half]


def test_a_signature_without_rows_is_never_batched():
    model = Doubler()
    assert send_together(batcher_for(model, output_shape=None), [[1], [2]]) == [[2], [4]]
    assert model.sizes == [1, 1]


def test_outputs_that_do_not_match_the_rows_are_not_shared_out():
    batcher = batcher_for(lambda inputs: {"y": np.unique(inputs["x"])})
    assert send_together(batcher, [[1, 1], [2]]) == [[1], [2]]


def test_a_full_queue_refuses_at_once_and_recovers():
    async def send():
        batcher, full = batcher_for(Doubler()), {"x": np.ones(limits.ROWS, int)}
        accepted = [batcher.predict(full) for _ in range(limits.QUEUED_ROWS // limits.ROWS)]
        with pytest.raises(RequestError, match="overloaded") as caught:
            batcher.predict({"x": np.array([1])})
        assert caught.value.reason is Reason.UNAVAILABLE
        await asyncio.gather(*accepted)
        assert len((await batcher.predict(full))["y"]) == limits.ROWS

    asyncio.run(send())


def test_a_slow_call_blocks_nothing_and_its_caller_may_give_up():
    model, started, released = Doubler(), threading.Event(), threading.Event()

    def slow(inputs):
        started.set()
        assert released.wait(PATIENCE)
        return model(inputs)

    async def send():
        batcher = batcher_for(slow)
        running = [batcher.predict({"x": np.array([n])}) for n in (1, 2)]
        await asyncio.to_thread(started.wait, PATIENCE)
        queued = [batcher.predict({"x": np.array([n])}) for n in (3, 4)]
        running[0].cancel()
        queued[0].cancel()
        released.set()
        return [answer["y"].tolist() for answer in await asyncio.gather(running[1], queued[1])]

    assert asyncio.run(send()) == [[4], [8]]
    assert model.sizes == [2, 1]
