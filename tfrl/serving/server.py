"""The server's entry point. Mistakes in its arguments are found before TensorFlow is imported."""

import asyncio
import contextlib
import gc
import logging
import signal
from pathlib import Path

import uvloop

from tfrl.errors import InputError
from tfrl.runtime import keep_freed_memory, start_tensorflow
from tfrl.serving import ports
from tfrl.serving.config import Entry, read_config
from tfrl.serving.folders import find_models
from tfrl.serving.request_log import RequestLog

log = logging.getLogger("tfrl")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(
    directory: Path | None,
    name: str | None,
    host: str,
    rest_port: int,
    grpc_port: int,
    config: Path | None = None,
    request_log: Path | None = None,
) -> int:
    """Serve a folder's models or a config's until a signal arrives, and return its number.

    A port of 0 is any free one. Call this on the main thread.
    """
    entries = _entries(directory, name, config)
    with contextlib.ExitStack() as stack:
        rest_socket = stack.enter_context(ports.listen(host, rest_port, "--rest-port"))
        grpc_socket = stack.enter_context(ports.listen(host, grpc_port, "--grpc-port"))
        if rows := RequestLog(request_log) if request_log else None:
            stack.callback(rows.close)
        if not ports.is_loopback(rest_socket):
            log.warning(
                "Anyone who can reach %s can use these models: the server has no authentication "
                "and no TLS. Put a proxy in front of it.",
                host,
            )

        async def run() -> int:
            stop = _first_signal()
            start_tensorflow()
            from tfrl.serving import catalogue, lifecycle, service

            # Spare later collections a walk through TensorFlow's modules, which stalls requests.
            gc.freeze()
            keep_freed_memory()
            served = service.Service(catalogue.Catalogue(entries, config), rows)
            await lifecycle.serve_until(stop, served, rest_socket, grpc_socket)
            return stop.result()

        return uvloop.run(run())


def _entries(directory: Path | None, name: str | None, config: Path | None) -> dict[str, Entry]:
    if directory and not config:
        return {name: Entry(folder) for name, folder in find_models(directory, name).items()}
    if directory or not config:
        raise InputError("Say what to serve with either DIR or --config.")
    if name is not None:
        raise InputError("--name is for DIR. A config names its models itself.")
    return read_config(config)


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
