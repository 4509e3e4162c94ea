"""The predict route, as plain ASGI, since a framework would cost more than a policy does."""

import asyncio
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator

from starlette.types import Receive, Scope

from tfrl.serving import json_format, limits
from tfrl.serving.errors import Reason, RequestError
from tfrl.serving.service import ID_HEADER, SMALL_BYTES, Call
from tfrl.serving.versions import Version

_UNWATCHED_SECONDS = 0.05  # most small requests are answered by then, and a watcher costs a task
_RESERVED_SECONDS = 1.0
_ID_HEADER = ID_HEADER.encode()


class CallerLeft(asyncio.CancelledError):
    pass


async def answer(call: Call, version: Version, scope: Scope, receive: Receive) -> bytes:
    headers = dict(scope["headers"])
    encoding = headers.get(b"content-encoding", b"").lower()
    if encoding in (b"deflate", b"br", b"zstd"):
        raise RequestError(f"The body's encoding is {encoding.decode()}; expected gzip or none.")
    is_gzip = encoding == b"gzip"
    data = await _read_body(call, receive, int(headers.get(b"content-length", 0)))
    is_small = len(data) <= SMALL_BYTES and not is_gzip
    with _cancelled_if_left(receive, _UNWATCHED_SECONDS if is_small else 0):
        if not is_small:
            await version.turns.wait(limits.BODY_BYTES if is_gzip else len(data))
        body = json_format.parse_body(_inflated(data) if is_gzip else data)
        batcher = version.batcher(body.signature_name)
        inputs = json_format.read_inputs(body, batcher.signature)
        instances = len(body.values) if body.by_rows else None
        del body  # Python's lists are many times the size of the text
        request_id = headers[_ID_HEADER].decode(errors="replace") if _ID_HEADER in headers else None
        outputs = await call.predict(batcher, inputs, request_id)
    return json_format.write_reply(instances, outputs)


async def _read_body(call: Call, receive: Receive, declared: int) -> bytes:
    """Room is kept for all of it, or many would be refused half read. But only for a moment, or a
    slow sender could keep others out.
    """
    _check_size(declared)
    call.hold(declared)
    chunks, size, has_more = [], 0, True

    def give_back_room() -> None:
        nonlocal declared
        declared = 0
        call.hold(size)

    loop = asyncio.get_running_loop()
    timer = loop.call_later(_RESERVED_SECONDS, give_back_room) if declared > SMALL_BYTES else None
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            while has_more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise CallerLeft
                chunks.append(message["body"])
                size, has_more = size + len(message["body"]), message["more_body"]
                _check_size(size)
                call.hold(max(size, declared))
    except TimeoutError:
        raise RequestError(
            f"Only {size} bytes of the body arrived; the whole must arrive within "
            f"{limits.BODY_SECONDS} seconds. Check the Content-Length header.",
            Reason.TOO_SLOW,
        ) from None
    finally:
        if timer:
            timer.cancel()
    return b"".join(chunks)


@contextlib.contextmanager
def _cancelled_if_left(receive: Receive, delay: float) -> Iterator[None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    watchers: list[asyncio.Task[None]] = []

    async def watch() -> None:
        await receive()  # after the body, the only message is that the connection has closed
        assert task
        task.cancel()

    timer = loop.call_later(delay, lambda: watchers.append(loop.create_task(watch())))
    try:
        yield
    except asyncio.CancelledError as error:
        raise (CallerLeft() if any(x.done() for x in watchers) else error) from None
    finally:
        timer.cancel()
        for watcher in watchers:
            watcher.cancel()


def _inflated(data: bytes) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise RequestError(f"The body is not valid gzip: {error}.") from None
    _check_size(len(data))
    return data


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise RequestError(
            f"The body has at least {size} bytes; the limit is {limits.BODY_BYTES}. "
            "Send fewer rows, or use gRPC, which is more compact.",
            Reason.TOO_LARGE,
        )
