"""A load generator that costs little enough to share a small machine with the server.

A general HTTP client spends longer on a request than the server does, and would measure itself.
"""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import httptools
import numpy as np
import uvloop


@dataclass
class Load:
    latencies: list[float] = field(default_factory=list)
    errors: int = 0
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return len(self.latencies) / self.seconds

    def milliseconds(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


def send_load(url: str, body: bytes, connections: int, requests: int) -> Load:
    """POST `body` over kept-alive connections, each waiting for a reply before it sends again."""
    return uvloop.run(_send_load(url, body, connections, requests))


async def _send_load(url: str, body: bytes, connections: int, requests: int) -> Load:
    parts = urlsplit(url)
    head = f"POST {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\nContent-Length: {len(body)}"
    messages = iter([head.encode() + b"\r\n\r\n" + body] * requests)
    load = Load()
    clients = [_Client(messages, load) for _ in range(connections)]
    loop = asyncio.get_running_loop()
    started = time.perf_counter()
    for client in clients:
        await loop.create_connection(lambda client=client: client, parts.hostname, parts.port)
    await asyncio.gather(*(client.closed for client in clients))
    load.seconds = time.perf_counter() - started
    load.errors += requests - len(load.latencies)
    return load


class _Client(asyncio.Protocol):
    def __init__(self, messages: Iterator[bytes], load: Load) -> None:
        self.closed = asyncio.get_running_loop().create_future()
        self._messages = messages
        self._load = load
        self._parser = httptools.HttpResponseParser(self)

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._send()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_complete(self) -> None:
        self._load.latencies.append(time.perf_counter() - self._sent)
        self._load.errors += self._parser.get_status_code() != 200
        self._send()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set_result(None)

    def _send(self) -> None:
        if message := next(self._messages, None):
            self._sent = time.perf_counter()
            self._transport.write(message)
        else:
            self._transport.close()
