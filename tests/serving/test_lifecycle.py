import contextlib
import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.serving import saved_models
from tests.serving.clients import PATIENCE, predict_request, read_reply, wait_until

BODY = {"instances": [[1, 0, 0, 0]]}


def test_versions_come_and_go_without_a_failed_request(start_server, models, tmp_path):
    exports = tmp_path / "my-run/saved_model"
    shutil.copytree(models / "policy/3", exports / "1")
    saved_models.save_policy(exports / "incoming", offset=10)
    server = start_server(exports.parent)
    finished = threading.Event()

    def over_rest():
        status, reply = server.predict("my-run", BODY)
        assert status == 200, reply
        return reply["predictions"][0]

    def over_grpc():
        request = predict_request("my-run", observation=np.float32(BODY["instances"]))
        return stub.Predict(request, PATIENCE).outputs["action"].int64_val[0]

    def keep_asking(ask):
        actions = set()
        while not finished.wait(0.002):
            actions.add(ask())
        return actions

    def states():
        statuses = server.get("my-run")[1]["model_version_status"]
        return {status["version"]: status["state"] for status in statuses}

    with server.channel() as channel, ThreadPoolExecutor() as pool:
        stub = PredictionServiceStub(channel)
        clients = [pool.submit(keep_asking, ask) for ask in (over_rest, over_grpc) * 2]
        try:
            (exports / "incoming").rename(exports / "2")
            wait_until(lambda: over_rest() == 10)

            (exports / "3").mkdir()
            (exports / "3/saved_model.pb").write_text("not a graph")
            wait_until(lambda: states() == {"2": "AVAILABLE", "3": "END"})
            assert "Version 3 of 'my-run' is broken" in server.log
            assert over_rest() == 10

            shutil.rmtree(exports / "3")
            shutil.rmtree(exports / "2")
            wait_until(lambda: states() == {"1": "AVAILABLE"})
            assert over_rest() == 0
        finally:
            finished.set()
        assert [client.result() for client in clients] == [{0, 10}] * 4

    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE) == 130


def test_sigterm_finishes_the_requests_in_flight(start_server, models):
    server = start_server(models / "policy")
    body = json.dumps(BODY).encode()
    request = predict_request("policy", observation=np.float32(BODY["instances"]))
    released = threading.Event()

    def held_back():
        released.wait(PATIENCE)
        yield request.SerializeToString()

    with contextlib.closing(server.connect()) as connection, server.channel() as channel:
        # Both requests have begun and neither is complete. The stream is a unary call on the wire.
        connection.request("POST", "/v1/models/policy:predict", b"", {"Content-Length": len(body)})
        method = channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
        call = method.future(held_back(), PATIENCE)
        # Later requests are answered, so the server has seen the first two.
        PredictionServiceStub(channel).Predict(request, PATIENCE)
        assert server.get("policy")[0] == 200

        server.process.terminate()
        wait_until(lambda: refuses_connections(server))
        connection.send(body)
        released.set()
        assert read_reply(connection) == (200, {"predictions": [0]})
        assert b"action" in call.result()
    assert server.process.wait(PATIENCE) == 143


def refuses_connections(server):
    try:
        server.get("policy")
    except ConnectionError:
        return True
    return False
