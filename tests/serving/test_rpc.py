import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.serving.clients import PATIENCE, predict_request
from tests.serving.saved_models import DTYPES
from tfrl.serving import limits

ROWS = np.eye(4, dtype=np.float32)


@pytest.fixture(scope="module")
def channel(server):
    with server.channel() as channel:
        yield channel


@pytest.fixture(scope="module")
def stub(channel):
    return PredictionServiceStub(channel)


def test_predict_answers_in_typed_fields_and_names_the_version(stub):
    reply = stub.Predict(predict_request("policy", observation=ROWS), PATIENCE)
    assert reply.outputs["action"].int64_val == [0, 1, 2, 3]
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("policy", 3, "serving_default")


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_survives_the_round_trip(stub, dtype):
    sent = np.array([[0, 1.5], [100, 3]]).astype(dtype)
    tensor = stub.Predict(predict_request("plain", dtype, x=sent), PATIENCE).outputs["y"]
    assert not tensor.tensor_content
    np.testing.assert_array_equal(tf.make_ndarray(tensor), sent, strict=True)


def test_output_filter(stub):
    pair = np.ones((1, 2), np.float32)
    request = predict_request("recurrent", observation=pair, state=pair, previous_reward=pair[:, 0])
    assert set(stub.Predict(request, PATIENCE).outputs) == {"action", "next_state"}
    request.output_filter.append("next_state")
    outputs = stub.Predict(request, PATIENCE).outputs
    assert {name: tensor.float_val for name, tensor in outputs.items()} == {"next_state": [2, 2]}


def test_metadata(stub):
    request = GetModelMetadataRequest(model_spec={"name": "policy"})
    with pytest.raises(grpc.RpcError, match="signature_def"):
        stub.GetModelMetadata(request, PATIENCE)
    request.metadata_field.append("signature_def")
    signatures = SignatureDefMap()
    assert stub.GetModelMetadata(request, PATIENCE).metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["sample"].inputs) == {"observation"}


def test_status(channel):
    request = GetModelStatusRequest(model_spec={"name": "policy"})
    [status] = ModelServiceStub(channel).GetModelStatus(request, PATIENCE).model_version_status
    assert (status.version, status.state) == (3, ModelVersionStatus.AVAILABLE)


def changed(**fields):
    request = predict_request("policy", observation=ROWS)
    request.MergeFrom(PredictRequest(**fields))
    return request


def total(shape, **values):
    dimensions = {"dim": [{"size": size} for size in shape]}
    return PredictRequest(
        model_spec={"name": "plain", "signature_name": "total"},
        inputs={"x": {"dtype": "DT_FLOAT", "tensor_shape": dimensions, **values}},
    )


def test_the_last_value_repeats_to_fill_the_shape(stub):
    assert stub.Predict(total([2, 3], float_val=[1, 2]), PATIENCE).outputs["y"].float_val == [11]


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        (changed(model_spec={"name": "polcy"}), "NOT_FOUND", "Did you mean 'policy'?"),
        (changed(model_spec={"version": {"value": 9}}), "NOT_FOUND", "Ask for version 3"),
        (changed(model_spec={"version_label": "stable"}), "INVALID_ARGUMENT", "labels"),
        (changed(model_spec={"signature_name": "x"}), "FAILED_PRECONDITION", "serving_default"),
        (changed(output_filter=["value"]), "INVALID_ARGUMENT", "no output named 'value'"),
        (predict_request("policy"), "INVALID_ARGUMENT", "'observation' is missing"),
        (predict_request("policy", observation=np.eye(4)), "INVALID_ARGUMENT", "DT_DOUBLE"),
        (predict_request("policy", observation=ROWS[0]), "INVALID_ARGUMENT", "shape [4]"),
        (predict_request("policy", observation=ROWS[:0]), "INVALID_ARGUMENT", "at least one"),
        (predict_request("policy", observation=ROWS + np.inf), "INVALID_ARGUMENT", "not finite"),
        (total([2], double_val=[1, 2]), "INVALID_ARGUMENT", "Put them in float_val"),
        (total([2], tensor_content=b"abc"), "INVALID_ARGUMENT", "do not make"),
        (total([-1], float_val=[1]), "INVALID_ARGUMENT", "negative"),
        (total([1] * 100, float_val=[1]), "INVALID_ARGUMENT", f"limit is {limits.RANK}"),
        (total([limits.ROWS + 1], float_val=[1]), "INVALID_ARGUMENT", f"limit is {limits.ROWS}"),
        (total([1, 2**40], float_val=[1]), "RESOURCE_EXHAUSTED", str(limits.BODY_BYTES)),
        (total([1], tensor_content=bytes(limits.BODY_BYTES)), "RESOURCE_EXHAUSTED", "larger"),
    ],
)
def test_a_wrong_request_is_told_what_is_wrong(stub, message, code, words):
    with pytest.raises(grpc.RpcError) as caught:
        stub.Predict(message, PATIENCE)
    assert caught.value.code().name == code
    assert words in caught.value.details()
