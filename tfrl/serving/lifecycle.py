"""The server's life: listen, watch for versions, and drain when told to stop."""

import asyncio
import contextlib
import logging
import socket

import uvicorn

from tfrl.serving import limits, ports, rest, rpc
from tfrl.serving.catalogue import Catalogue
from tfrl.serving.service import Service

log = logging.getLogger("tfrl")


class _RestServer(uvicorn.Server):
    def capture_signals(self) -> contextlib.nullcontext[None]:  # type: ignore[override]
        """Leave signals alone: uvicorn would raise them again, before gRPC has drained."""
        return contextlib.nullcontext()


async def serve_until(
    stop: asyncio.Future[int],
    service: Service,
    rest_socket: socket.socket,
    grpc_socket: socket.socket,
) -> None:
    rest_address, grpc_address = ports.address(rest_socket), ports.address(grpc_socket)
    # gRPC cannot adopt a socket, so this one only held the port while the models loaded.
    grpc_socket.close()
    grpc_server = rpc.build_server(service)
    grpc_server.add_insecure_port(grpc_address)
    await grpc_server.start()
    rest_server = _RestServer(
        uvicorn.Config(
            rest.build_app(service),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=limits.DRAIN_SECONDS,
        )
    )
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(rest_server.serve([rest_socket]))
        watcher = tasks.create_task(_watch(service.catalogue))
        _announce(service.catalogue, rest_address, grpc_address)
        await stop
        log.info("Stopping once the requests in flight are answered.")
        watcher.cancel()
        rest_server.should_exit = True
        await grpc_server.stop(limits.DRAIN_SECONDS)


async def _watch(catalogue: Catalogue) -> None:
    while True:
        await asyncio.sleep(limits.POLL_SECONDS)
        await asyncio.to_thread(catalogue.refresh)


def _announce(catalogue: Catalogue, rest_address: str, grpc_address: str) -> None:
    log.info("REST: http://%s", rest_address)
    log.info("gRPC: %s", grpc_address)
    for model in catalogue.models.values():
        if model.versions:
            log.info("Try '%s':\n  %s", model.name, rest.curl_line(rest_address, model))
    log.info("Ready. Ctrl-C stops the server.")
