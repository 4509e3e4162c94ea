"""The REST routes."""

import asyncio
import re
import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import prometheus_client
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tfrl.serving import json_format, limits, rest_predict
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.models import Choice, Model
from tfrl.serving.service import Call, Service
from tfrl.serving.signatures import DEFAULT_SIGNATURE
from tfrl.serving.versions import Version

_JSON = "application/json"
_LONGEST_PRINTED_BODY = 1000
_PAUSE_SECONDS = 0.2
_METRICS = "/monitoring/prometheus/metrics"
_PREDICT = re.compile(
    "/v1/models/(?P<name>[^/]+)(/versions/(?P<version>[^/]+)|/labels/(?P<label>[^/]+))?:predict"
)


def build_app(service: Service) -> ASGIApp:
    routes = [
        Route(f"/v1/models/{{name}}{choice}{suffix}", endpoint)
        for suffix, endpoint in (("/metadata", _metadata), ("/example", _example), ("", _status))
        for choice in ("", "/versions/{version}", "/labels/{label}")
    ]
    others = Starlette(
        routes=[*routes, Route("/health", _health), Route(_METRICS, _metrics)],
        exception_handlers={RequestError: _refused, HTTPException: _no_such_route},
    )
    others.state.service = service

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := _PREDICT.fullmatch(scope["path"].rstrip("/"))):
            return await others(scope, receive, send)
        if scope["method"] != "POST":
            wrong = HTTPException(405, headers={"Allow": "POST"})
            return await (await _no_such_route(None, wrong))(scope, receive, send)
        try:
            with Call(service) as call:
                version = call.choose(found["name"], _choice(found.groupdict()))
                body = await rest_predict.answer(call, version, scope, receive)
        except RequestError as refusal:
            reply = await _refused(None, refusal)
            if refusal.reason is Reason.UNAVAILABLE:
                return await _send_and_pause(reply, send)
            return await reply(scope, receive, send)
        except rest_predict.CallerLeft:
            return None
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": body})

    return app


def curl_line(address: str, model: Model) -> str:
    """A shell command that gets a prediction from the model."""
    base = f"http://{address}/v1/models/{quote(model.name)}"
    predict = shlex.quote(f"{base}:predict")
    body = _example_body(model.version()).decode()
    if len(body) > _LONGEST_PRINTED_BODY:
        return f"curl -s {shlex.quote(f'{base}/example')} | curl -s -d @- {predict}"
    return f"curl -s -d {shlex.quote(body)} {predict}"


async def _send_and_pause(reply: Response, send: Send) -> None:
    """Until a reply has ended, no more of its request is read. So a caller that stops sending
    when it is refused costs the server next to nothing.
    """
    start = {"status": reply.status_code, "headers": reply.raw_headers}
    await send({"type": "http.response.start", **start})
    await send({"type": "http.response.body", "body": reply.body, "more_body": True})
    await asyncio.sleep(_PAUSE_SECONDS)
    await send({"type": "http.response.body"})


async def _status(request: Request) -> Response:
    return JSONResponse(_as_json(_model(request).status(_choice(request.path_params))))


async def _metadata(request: Request) -> Response:
    model = _model(request)
    version = model.version(_choice(request.path_params))
    spec = {"name": model.name, "signature_name": "", "version": str(version.number)}
    signatures = {name: _as_json(proto) for name, proto in version.signature_defs.items()}
    return JSONResponse(
        {"model_spec": spec, "metadata": {"signature_def": {"signature_def": signatures}}}
    )


async def _example(request: Request) -> Response:
    version = _model(request).version(_choice(request.path_params))
    return Response(_example_body(version), media_type=_JSON)


async def _health(request: Request) -> Response:
    models: Mapping[str, Model] = request.app.state.service.catalogue.models
    versions = {name: str(model.version().number) for name, model in models.items()}
    return JSONResponse({"status": "ok", "models": versions})


async def _metrics(request: Request) -> Response:
    text = prometheus_client.generate_latest(request.app.state.service)
    return Response(text, media_type="text/plain; version=0.0.4")


async def _refused(request: Request | None, refusal: Exception) -> Response:
    assert isinstance(refusal, RequestError)
    may_retry = refusal.reason is Reason.UNAVAILABLE
    headers = {"Retry-After": str(limits.RETRY_SECONDS)} if may_retry else None
    return JSONResponse({"error": str(refusal)}, refusal.reason.http_status, headers)


async def _no_such_route(request: Request | None, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = (
        f"{error.detail}. The routes are GET /health, GET {_METRICS}, GET BASE, GET BASE/metadata, "
        "GET BASE/example and POST BASE:predict, where BASE is "
        "/v1/models/NAME[/versions/N|/labels/LABEL]."
    )
    return JSONResponse({"error": message}, error.status_code, error.headers)


def _model(request: Request) -> Model:
    return request.app.state.service.catalogue.find(request.path_params["name"])


def _choice(parts: Mapping[str, str | None]) -> Choice:
    text = parts.get("version")
    if text is None:
        return parts.get("label")
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise RequestError(f"The version is {text[:40]!r}; expected a whole number below 2**63.")
    return int(text)


def _example_body(version: Version) -> bytes:
    name = DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in version.examples else min(version.examples)
    return json_format.write_request(name, version.examples[name])


def _as_json(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
