"""The server's entry point. Mistakes in its arguments are found before TensorFlow is imported."""

import asyncio
import logging
import signal
import socket
from collections.abc import Mapping
from pathlib import Path

import uvloop

from tfrl.runtime import start_tensorflow
from tfrl.serving import ports
from tfrl.serving.folders import find_models

log = logging.getLogger("tfrl")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(directory: Path, name: str | None, host: str, rest_port: int, grpc_port: int) -> int:
    """Serve a model, a run or a folder of models until a signal arrives, and return its number.

    A port of 0 is any free one. Call this on the main thread.
    """
    folders = find_models(directory, name)
    with (
        ports.listen(host, rest_port, "--rest-port") as rest_socket,
        ports.listen(host, grpc_port, "--grpc-port") as grpc_socket,
    ):
        if not ports.is_loopback(rest_socket):
            log.warning(
                "Anyone who can reach %s can use these models: the server has no authentication "
                "and no TLS. Put a proxy in front of it.",
                host,
            )
        return uvloop.run(_run(folders, rest_socket, grpc_socket))


async def _run(
    folders: Mapping[str, Path], rest_socket: socket.socket, grpc_socket: socket.socket
) -> int:
    stop = _first_signal()
    start_tensorflow()
    from tfrl.serving import lifecycle

    await lifecycle.serve_until(stop, lifecycle.load_models(folders), rest_socket, grpc_socket)
    return stop.result()


def _first_signal() -> asyncio.Future[int]:
    """The number of the first signal to arrive. A second one ends the process at once."""
    loop = asyncio.get_running_loop()
    received: asyncio.Future[int] = loop.create_future()

    def receive(number: int) -> None:
        if received.done():
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        else:
            received.set_result(number)

    for number in _STOP_SIGNALS:
        loop.add_signal_handler(number, receive, int(number))
    return received
