"""The REST routes."""

import asyncio
import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tfrl.serving import json_format, limits
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.models import Model, find_model
from tfrl.serving.signatures import DEFAULT_SIGNATURE
from tfrl.serving.versions import Version

_JSON = "application/json"
_LONGEST_PRINTED_BODY = 1000


def build_app(models: Mapping[str, Model]) -> Starlette:
    routes = [
        Route(base + suffix, endpoint, methods=[method])
        for suffix, method, endpoint in (
            (":predict", "POST", _predict),
            ("/metadata", "GET", _metadata),
            ("/example", "GET", _example),
            ("", "GET", _status),
        )
        for base in ("/v1/models/{name}", "/v1/models/{name}/versions/{version}")
    ]
    app = Starlette(
        routes=[*routes, Route("/health", _health)],
        exception_handlers={RequestError: _refused, HTTPException: _no_such_route},
    )
    app.state.models = models
    return app


def curl_line(address: str, model: Model) -> str:
    """A shell command that gets a prediction from the model."""
    base = f"http://{address}/v1/models/{quote(model.name)}"
    predict = shlex.quote(f"{base}:predict")
    body = _example_body(model.version()).decode()
    if len(body) > _LONGEST_PRINTED_BODY:
        return f"curl -s {shlex.quote(f'{base}/example')} | curl -s -d @- {predict}"
    return f"curl -s -d {shlex.quote(body)} {predict}"


async def _predict(request: Request) -> Response:
    model = _model(request)
    body = json_format.parse_body(await _read_body(request))
    batcher = model.version(_version_number(request)).batcher(body.signature_name)
    outputs = await batcher.predict(json_format.read_inputs(body, batcher.signature))
    return Response(json_format.write_reply(body, outputs), media_type=_JSON)


async def _status(request: Request) -> Response:
    if request.scope["path"].endswith(":predict"):
        raise HTTPException(405, headers={"Allow": "POST"})
    return JSONResponse(_as_json(_model(request).status(_version_number(request))))


async def _metadata(request: Request) -> Response:
    model = _model(request)
    version = model.version(_version_number(request))
    spec = {"name": model.name, "signature_name": "", "version": str(version.number)}
    signatures = {name: _as_json(proto) for name, proto in version.signature_defs.items()}
    return JSONResponse(
        {"model_spec": spec, "metadata": {"signature_def": {"signature_def": signatures}}}
    )


async def _example(request: Request) -> Response:
    version = _model(request).version(_version_number(request))
    return Response(_example_body(version), media_type=_JSON)


async def _health(request: Request) -> Response:
    models: Mapping[str, Model] = request.app.state.models
    versions = {name: str(model.version().number) for name, model in models.items()}
    return JSONResponse({"status": "ok", "models": versions})


async def _refused(request: Request, refusal: Exception) -> Response:
    assert isinstance(refusal, RequestError)
    return JSONResponse({"error": str(refusal)}, refusal.reason.http_status)


async def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = (
        f"{error.detail}. The routes are GET /health, GET BASE, GET BASE/metadata, "
        "GET BASE/example and POST BASE:predict, where BASE is /v1/models/NAME[/versions/N]."
    )
    return JSONResponse({"error": message}, error.status_code, error.headers)


def _model(request: Request) -> Model:
    return find_model(request.app.state.models, request.path_params["name"])


def _version_number(request: Request) -> int | None:
    text = request.path_params.get("version")
    if text is None:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise RequestError(f"The version is {text[:40]!r}; expected a whole number below 2**63.")
    return int(text)


async def _read_body(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    chunks, size = [], 0
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                _check_size(size)
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        raise RequestError(
            f"Only {size} bytes of the body arrived; the whole must arrive within "
            f"{limits.BODY_SECONDS} seconds. Check the Content-Length header.",
            Reason.TOO_SLOW,
        ) from None
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise RequestError(
            f"The body has at least {size} bytes; the limit is {limits.BODY_BYTES}. "
            "Send fewer rows, or use gRPC, which is more compact.",
            Reason.TOO_LARGE,
        )


def _example_body(version: Version) -> bytes:
    name = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in version.examples else min(version.examples)
    return json_format.write_request(name, version.examples[name])


def _as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
