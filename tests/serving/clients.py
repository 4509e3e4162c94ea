"""Talking to a server process, as its users do."""

import contextlib
import json
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample
from tensorflow_serving.apis.predict_pb2 import PredictRequest

PATIENCE = 90


@dataclass
class Server:
    process: subprocess.Popen
    log_file: Path

    @property
    def log(self) -> str:
        return self.log_file.read_text()

    @property
    def rest_address(self) -> str:
        return re.search(r"REST: http://(\S+)", self.log)[1]

    def wait_for_message(self, text: str) -> None:
        wait_until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log, self.log

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.rest_address, timeout=PATIENCE)

    def channel(self) -> grpc.Channel:
        address = re.search(r"gRPC: (\S+)", self.log)[1]
        return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])

    def request(self, method: str, path: str, body: Any = None, headers=None) -> tuple[int, Any]:
        with contextlib.closing(self.connect()) as connection:
            data = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, data, headers or {})
            return read_reply(connection)

    def get(self, path: str) -> tuple[int, Any]:
        return self.request("GET", f"/v1/models/{path}")

    def predict(self, model: str, body: Any, headers=None) -> tuple[int, Any]:
        return self.request("POST", f"/v1/models/{model}:predict", body, headers)

    def metrics(self, name: str, **labels: str) -> list[Sample]:
        """The samples whose names start so, and that have these labels."""
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET", "/monitoring/prometheus/metrics")
            families = text_string_to_metric_families(connection.getresponse().read().decode())
        samples = (sample for family in families for sample in family.samples)
        return [
            x for x in samples if x.name.startswith(name) and x.labels.items() >= labels.items()
        ]

    def metric(self, name: str, **labels: str) -> float:
        return sum(sample.value for sample in self.metrics(name, **labels))


def read_reply(connection: HTTPConnection) -> tuple[int, Any]:
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


def predict_request(model: str, signature: str = "", **inputs: np.ndarray) -> PredictRequest:
    return PredictRequest(
        model_spec={"name": model, "signature_name": signature},
        inputs={name: tf.make_tensor_proto(array) for name, array in inputs.items()},
    )


def wait_until(condition: Callable[[], Any]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {PATIENCE} seconds")
        time.sleep(0.02)
