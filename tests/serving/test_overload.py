"""Work for callers that have left is dropped, and what waits is bounded."""

import asyncio
import contextlib
import json

import grpc
import numpy as np
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.serving import saved_models
from tests.serving.clients import PATIENCE, predict_request, read_reply, wait_until
from tfrl.serving import json_format, limits, waiting
from tfrl.serving.catalogue import Catalogue
from tfrl.serving.config import Entry
from tfrl.serving.rest import build_app
from tfrl.serving.service import Service

PATH = "/v1/models/policy:predict"


@pytest.mark.parametrize(
    ("long_wait", "expected"), [(9, [0, 1, *range(3, 13)]), (-1, [*range(12, 3, -1), 0, 3, 1])]
)
def test_after_a_long_wait_the_newest_go_first_but_nobody_starves(monkeypatch, long_wait, expected):
    monkeypatch.setattr(waiting, "_LONG_WAIT_SECONDS", long_wait)

    async def served():
        line = waiting.Line()
        [line.join(1, number) for number in range(13)][2].cancel()
        await asyncio.sleep(0)
        return [line.take(1)[0].content for _ in range(line.size)]

    assert asyncio.run(served()) == expected


def test_the_body_of_a_caller_that_has_left_is_never_parsed(models, monkeypatch):
    service = Service(Catalogue({"policy": Entry(models / "policy")}))
    parse, parsed, replies = json_format.parse_body, [], asyncio.Queue()
    monkeypatch.setattr(json_format, "parse_body", lambda x: parsed.append(len(x)) or parse(x))

    async def ask(size, leaves):
        incoming, body = asyncio.Queue(), b'{"inputs": [[0, 1, 0, 0]]}'.ljust(size)
        incoming.put_nowait({"type": "http.request", "body": body, "more_body": False})
        if leaves:
            incoming.put_nowait({"type": "http.disconnect"})
        scope = {"type": "http", "method": "POST", "path": PATH, "headers": []}
        await build_app(service)(scope, incoming.get, replies.put)

    async def together():
        await asyncio.gather(*(ask(200_000 + n, leaves=n % 2) for n in range(6)))

    asyncio.run(together())
    assert (sorted(parsed), replies.qsize(), service.held_bytes) == (
        [200_000, 200_002, 200_004],
        6,
        0,
    )


def test_bytes_past_the_limit_are_refused_at_once_and_health_checks_answer(server):
    def begin(sent):
        connection = stack.enter_context(contextlib.closing(server.connect()))
        connection.request("POST", PATH, b" " * sent, {"Content-Length": limits.BODY_BYTES})
        return connection

    with contextlib.ExitStack() as stack, server.channel() as channel:
        count = limits.HELD_BYTES // limits.BODY_BYTES - 1
        for _ in range(count):
            begin(limits.BODY_BYTES - 1)
        wait_until(lambda: server.metric("tfrl_waiting_bytes") == count * (limits.BODY_BYTES - 1))
        reply = begin(0).getresponse()
        assert (reply.status, reply.getheader("Retry-After")) == (503, "1")
        with pytest.raises(grpc.RpcError, match="overloaded"):
            request = predict_request("policy", observation=np.ones((1024, 4), np.float32))
            PredictionServiceStub(channel).Predict(request, PATIENCE)
        assert server.request("GET", "/health")[0] == 200
        assert server.predict("policy", {"inputs": [[0, 1, 0, 0]]}) == (200, {"outputs": [1]})
        health = HealthStub(channel).Check(HealthCheckRequest(), PATIENCE)
        assert health.status == HealthCheckResponse.SERVING
    wait_until(lambda: server.metric("tfrl_waiting_bytes") == 0)


def test_rows_whose_callers_give_up_never_reach_the_model(start_server, tmp_path):
    saved_models.save_slow(tmp_path / "slow/1")
    server = start_server(tmp_path / "slow")

    def send(seconds):
        connection = server.connect()
        connection.request("POST", "/v1/models/slow:predict", json.dumps({"inputs": [seconds]}))
        return connection

    with contextlib.closing(send(5)) as first, server.channel() as channel:
        wait_until(lambda: server.metric("tfrl_waiting_bytes"))
        with contextlib.closing(send(0)):
            wait_until(lambda: server.metric("tfrl_waiting_rows") == 1)
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            PredictionServiceStub(channel).Predict(predict_request("slow", x=np.float64([0])), 1)
        assert read_reply(first)[0] == 200
    assert server.metric("tfrl_errors_total", reason="abandoned") == 2
    assert server.metric("tfrl_batch_rows_sum") == 1
