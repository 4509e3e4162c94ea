"""The gRPC services."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    SignatureDefMap,
)
from tensorflow_serving.apis.get_model_status_pb2 import (
    GetModelStatusRequest,
    GetModelStatusResponse,
)
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from tfrl.serving import limits, proto_format
from tfrl.serving.errors import RequestError, unknown
from tfrl.serving.models import Model, find_model

_METADATA_FIELD = "signature_def"


def build_server(models: Mapping[str, Model]) -> grpc.aio.Server:
    prediction = {
        "Predict": _handler(models, PredictRequest, _predict),
        "GetModelMetadata": _handler(models, GetModelMetadataRequest, _metadata),
    }
    status = {"GetModelStatus": _handler(models, GetModelStatusRequest, _status)}
    return grpc.aio.server(
        handlers=[
            grpc.method_handlers_generic_handler(
                "tensorflow.serving.PredictionService", prediction
            ),
            grpc.method_handlers_generic_handler("tensorflow.serving.ModelService", status),
        ],
        options=[
            ("grpc.max_receive_message_length", limits.BODY_BYTES),
            # Otherwise a second server could bind the same port and take half of the requests.
            ("grpc.so_reuseport", 0),
        ],
    )


async def _predict(model: Model, request: PredictRequest) -> PredictResponse:
    version = model.version(_version_number(request.model_spec))
    batcher = version.batcher(request.model_spec.signature_name)
    signature = batcher.signature
    for name in request.output_filter:
        if name not in signature.outputs:
            raise unknown("output", name, signature.outputs)
    outputs = await batcher.predict(proto_format.read_inputs(request.inputs, signature))

    reply = PredictResponse(model_spec=_model_spec(model, version.number, signature.name))
    for name in set(request.output_filter or outputs):
        proto_format.write_tensor(outputs[name], reply.outputs[name])
    return reply


async def _metadata(model: Model, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
    if set(request.metadata_field) != {_METADATA_FIELD}:
        raise RequestError(f"Set metadata_field to ['{_METADATA_FIELD}'], the only field there is.")
    version = model.version(_version_number(request.model_spec))
    reply = GetModelMetadataResponse(model_spec=_model_spec(model, version.number))
    reply.metadata[_METADATA_FIELD].Pack(SignatureDefMap(signature_def=version.signature_defs))
    return reply


async def _status(model: Model, request: GetModelStatusRequest) -> GetModelStatusResponse:
    return model.status(_version_number(request.model_spec))


def _handler(
    models: Mapping[str, Model],
    request_type: type[Message],
    method: Callable[[Model, Any], Awaitable[Message]],
) -> grpc.RpcMethodHandler:
    # Parsing is done here because gRPC would report a malformed message as the server's fault.
    async def handle(data: bytes, context: grpc.aio.ServicerContext) -> bytes:
        try:
            request = request_type.FromString(data)
            reply = await method(find_model(models, request.model_spec.name), request)
        except DecodeError:
            message = f"The message is not a valid {request_type.__name__}."
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, message)
        except RequestError as refusal:
            await context.abort(grpc.StatusCode[refusal.reason.grpc_code], str(refusal))
        return reply.SerializeToString()

    return grpc.unary_unary_rpc_method_handler(handle)


def _version_number(spec: ModelSpec) -> int | None:
    if spec.version_label:
        raise RequestError(
            "Version labels are not supported. Give a version number, or no version."
        )
    return spec.version.value if spec.HasField("version") else None


def _model_spec(model: Model, number: int, signature_name: str = "") -> ModelSpec:
    return ModelSpec(name=model.name, version={"value": number}, signature_name=signature_name)
