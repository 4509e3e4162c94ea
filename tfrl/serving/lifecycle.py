"""The server's life: load, listen, watch for versions, and drain when told to stop."""

import asyncio
import contextlib
import gc
import logging
import socket
from collections.abc import Mapping
from pathlib import Path

import uvicorn

from tfrl.errors import InputError
from tfrl.serving import limits, ports, rest, rpc
from tfrl.serving.models import Model

log = logging.getLogger("tfrl")


class _RestServer(uvicorn.Server):
    def capture_signals(self) -> contextlib.nullcontext[None]:  # type: ignore[override]
        """Leave signals alone: uvicorn would raise them again, before gRPC has drained."""
        return contextlib.nullcontext()


def load_models(folders: Mapping[str, Path]) -> dict[str, Model]:
    # Spare every later collection a walk through TensorFlow's modules, which stalls requests.
    gc.freeze()
    models = {name: Model(name, folder) for name, folder in folders.items()}
    for model in models.values():
        model.refresh()
    if all(model.current is None for model in models.values()):
        places = ", ".join(f"'{folder}'" for folder in folders.values())
        raise InputError(f"No version in {places} could be loaded. Export the model again.")
    return models


async def serve_until(
    stop: asyncio.Future[int],
    models: Mapping[str, Model],
    rest_socket: socket.socket,
    grpc_socket: socket.socket,
) -> None:
    rest_address, grpc_address = ports.address(rest_socket), ports.address(grpc_socket)
    # gRPC cannot adopt a socket, so this one only held the port while the models loaded.
    grpc_socket.close()
    grpc_server = rpc.build_server(models)
    grpc_server.add_insecure_port(grpc_address)
    await grpc_server.start()
    rest_server = _RestServer(
        uvicorn.Config(
            rest.build_app(models),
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
        watcher = tasks.create_task(_watch(models))
        _announce(models, rest_address, grpc_address)
        await stop
        log.info("Stopping once the requests in flight are answered.")
        watcher.cancel()
        rest_server.should_exit = True
        await grpc_server.stop(limits.DRAIN_SECONDS)


async def _watch(models: Mapping[str, Model]) -> None:
    while True:
        await asyncio.sleep(limits.POLL_SECONDS)
        for model in models.values():
            await asyncio.to_thread(model.refresh)


def _announce(models: Mapping[str, Model], rest_address: str, grpc_address: str) -> None:
    log.info("REST: http://%s", rest_address)
    log.info("gRPC: %s", grpc_address)
    for model in models.values():
        if model.current is not None:
            log.info("Try '%s':\n  %s", model.name, rest.curl_line(rest_address, model))
    log.info("Ready. Ctrl-C stops the server.")
