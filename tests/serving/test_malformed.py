"""Whatever a client sends, it gets an answer or a refusal that blames the request."""

import json

import grpc
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tests.serving.clients import PATIENCE, predict_request
from tests.serving.saved_models import DTYPES

quick = settings(derandomize=True, database=None, deadline=None, max_examples=150)

VALID_JSON = b'{"instances": [{"observation": [0, 1], "state": [0.5, 1e3], "previous_reward": 1}]}'
VALID_PROTO = predict_request("policy", observation=np.eye(4, dtype="f")).SerializeToString()
CLIENT_CODES = {"INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"}

names = st.sampled_from(["x", "observation", "state", "previous_reward", "", "\ud800"])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | names | st.just(10**400)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(names, inner, max_size=3)
)
pairs = st.lists(st.lists(scalars, min_size=2, max_size=2), max_size=2)
layouts = st.sampled_from(["instances", "inputs"])


@st.composite
def damaged(draw, valid: bytes) -> bytes:
    start = draw(st.integers(0, len(valid)))
    return valid[:start] + draw(st.binary(max_size=3)) + valid[start + draw(st.integers(0, 3)) :]


def assert_refused(status, reply):
    assert 400 <= status < 500
    assert list(reply) == ["error"]
    assert 10 < len(reply["error"]) < 2000


def assert_answered_or_refused(status, reply):
    if status == 200:
        assert list(reply) in (["predictions"], ["outputs"])
    else:
        assert_refused(status, reply)


@quick
@given(body=st.binary() | st.integers(0, len(VALID_JSON) - 1).map(lambda end: VALID_JSON[:end]))
def test_noise_and_cut_off_bodies(server, body):
    assert_refused(*server.predict("recurrent", body))


@quick
@given(body=damaged(VALID_JSON))
def test_damaged_bodies(server, body):
    assert_answered_or_refused(*server.predict("recurrent", body))


@quick
@given(model=st.sampled_from(["policy", "recurrent"]), layout=layouts, value=values)
def test_any_json_in_place_of_the_tensors(server, model, layout, value):
    assert_answered_or_refused(*server.predict(model, {layout: value}))


@quick
@given(name=st.sampled_from([*DTYPES, "total"]) | scalars, layout=layouts, value=pairs | values)
def test_any_values_for_any_dtype(server, name, layout, value):
    body = json.dumps({"signature_name": name, layout: value})
    assert_answered_or_refused(*server.predict("plain", body))


@st.composite
def odd_tensors(draw) -> bytes:
    sizes = draw(st.lists(st.integers(-1, 3) | st.integers(-(2**63), 2**63 - 1), max_size=3))
    tensor = {
        "dtype": draw(st.sampled_from([1, 4, 0, 7, 999])),
        "tensor_shape": {"dim": [{"size": size} for size in sizes]},
        "float_val": draw(st.lists(st.floats(width=32), max_size=5)),
        "int_val": draw(st.lists(st.integers(-300, 300), max_size=5)),
        "tensor_content": draw(st.binary(max_size=8)),
    }
    spec = {"name": "plain", "signature_name": draw(st.sampled_from(["total", "uint8"]))}
    return PredictRequest(model_spec=spec, inputs={"x": tensor}).SerializeToString()


@pytest.fixture(scope="module")
def raw_predict(server):
    with server.channel() as channel:
        yield channel.unary_unary("/tensorflow.serving.PredictionService/Predict")


@settings(quick, max_examples=300)
@given(message=st.binary() | damaged(VALID_PROTO) | odd_tensors())
def test_malformed_grpc_messages(raw_predict, message):
    call = raw_predict.future(message, PATIENCE)
    if call.code() is not grpc.StatusCode.OK:
        assert call.code().name in CLIENT_CODES, call.details()
        assert call.details()
