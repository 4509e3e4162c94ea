"""The gRPC services."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc.aio import ServicerContext as Context
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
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
from tfrl.serving.errors import Reason, RequestError, unknown
from tfrl.serving.models import Choice
from tfrl.serving.service import ID_HEADER, SMALL_BYTES, Call, Service
from tfrl.serving.versions import Version

_METADATA_FIELD = "signature_def"


def build_server(service: Service) -> grpc.aio.Server:
    return grpc.aio.server(
        handlers=[
            grpc.method_handlers_generic_handler(
                name, {key: _handler(service, method) for key, method in methods.items()}
            )
            for name, methods in _SERVICES.items()
        ],
        options=[
            ("grpc.max_receive_message_length", limits.BODY_BYTES),
            ("grpc.http2.bdp_probe", 0),  # or it would buffer megabytes for each unread call
            # Otherwise a second server could bind the same port and take half of the requests.
            ("grpc.so_reuseport", 0),
        ],
    )


async def _predict(service: Service, data: bytes, context: Context) -> PredictResponse:
    with Call(service) as call:
        _check_deadline(context)
        call.check_room(2 * len(data))
        request = _parsed(PredictRequest, data)
        version = call.choose(request.model_spec.name, _choice(request.model_spec))
        batcher = version.batcher(request.model_spec.signature_name)
        signature = batcher.signature
        for name in request.output_filter:
            if name not in signature.outputs:
                raise unknown("output", name, signature.outputs)
        call.hold(2 * len(data))  # as it came, and as a message
        if len(data) > SMALL_BYTES:
            await version.turns.wait(len(data))
        inputs = proto_format.read_inputs(request.inputs, signature)
        request_id = dict(context.invocation_metadata()).get(ID_HEADER) if service.log else None
        outputs = await call.predict(batcher, inputs, request_id)

        reply = PredictResponse(model_spec=_model_spec(version, signature.name))
        for name in set(request.output_filter or outputs):
            proto_format.write_tensor(outputs[name], reply.outputs[name])
        return reply


async def _metadata(service: Service, data: bytes, context: Context) -> GetModelMetadataResponse:
    request = _parsed(GetModelMetadataRequest, data)
    model = service.catalogue.find(request.model_spec.name)
    if set(request.metadata_field) != {_METADATA_FIELD}:
        raise RequestError(f"Set metadata_field to ['{_METADATA_FIELD}'], the only field there is.")
    version = model.version(_choice(request.model_spec))
    reply = GetModelMetadataResponse(model_spec=_model_spec(version))
    reply.metadata[_METADATA_FIELD].Pack(SignatureDefMap(signature_def=version.signature_defs))
    return reply


async def _status(service: Service, data: bytes, context: Context) -> GetModelStatusResponse:
    spec = _parsed(GetModelStatusRequest, data).model_spec
    return service.catalogue.find(spec.name).status(_choice(spec))


async def _health(service: Service, data: bytes, context: Context) -> HealthCheckResponse:
    name = _parsed(HealthCheckRequest, data).service
    if name and name not in _SERVICES:
        raise unknown("service", name, _SERVICES, Reason.NOT_FOUND)
    return HealthCheckResponse(status="SERVING" if service.is_healthy else "NOT_SERVING")


Method = Callable[[Service, bytes, Context], Awaitable[Message]]
_SERVICES: dict[str, dict[str, Method]] = {
    "tensorflow.serving.PredictionService": {"Predict": _predict, "GetModelMetadata": _metadata},
    "tensorflow.serving.ModelService": {"GetModelStatus": _status},
    "grpc.health.v1.Health": {"Check": _health},
}


def _handler(service: Service, method: Method) -> grpc.RpcMethodHandler:
    """gRPC cancels its task when the caller leaves or the deadline passes.

    A unary call is served as a stream of one, so that its message stays with the caller until it
    is asked for.
    """

    async def handle(_: Any, context: Context) -> bytes:
        try:
            reply = await method(service, await _read(service, context), context)
        except RequestError as refusal:
            pause = [("grpc-retry-pushback-ms", str(1000 * limits.RETRY_SECONDS))]
            trailers = tuple(pause if refusal.reason is Reason.UNAVAILABLE else ())
            await context.abort(grpc.StatusCode[refusal.reason.grpc_code], str(refusal), trailers)
        return reply.SerializeToString()

    return grpc.stream_unary_rpc_method_handler(handle)


async def _read(service: Service, context: Context) -> bytes:
    try:
        async with service.arrivals, asyncio.timeout(limits.BODY_SECONDS):
            data = await context.read()
    except TimeoutError:
        late = f"The message did not arrive within {limits.BODY_SECONDS} seconds."
        raise RequestError(late, Reason.TOO_SLOW) from None
    if data is grpc.aio.EOF:
        raise RequestError("The call has no message.")
    return data


def _check_deadline(context: Context) -> None:
    if context.time_remaining() == 0:
        raise RequestError("The deadline passed before the request was read.", Reason.TOO_SLOW)


def _parsed(kind: type[Message], data: bytes) -> Any:
    """Left to gRPC, a malformed message would be reported as the server's fault."""
    try:
        return kind.FromString(data)
    except DecodeError:
        raise RequestError(f"The message is not a valid {kind.__name__}.") from None


def _choice(spec: ModelSpec) -> Choice:
    return spec.version.value if spec.HasField("version") else spec.version_label or None


def _model_spec(version: Version, signature_name: str = "") -> ModelSpec:
    number = {"value": version.number}
    return ModelSpec(name=version.model, version=number, signature_name=signature_name)
