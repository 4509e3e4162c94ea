import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from tests.serving import saved_models
from tests.serving.clients import Server


@contextlib.contextmanager
def running_server(served: Path | str, log_file: Path, *options: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "tfrl", "serve", served, "--rest-port=0", "--grpc-port=0"]
    command += options
    with log_file.open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            server = Server(process, log_file)
            server.wait_for_message("Ready.")
            yield server
        finally:
            process.kill()
    assert "Traceback" not in server.log


@pytest.fixture(scope="session")
def models(tmp_path_factory) -> Path:
    """A folder of models, which no test changes."""
    folder = tmp_path_factory.mktemp("models")
    saved_models.save_policy(folder / "policy/3")
    saved_models.save_recurrent(folder / "recurrent/1")
    saved_models.save_masked(folder / "masked café/1")
    saved_models.save_plain(folder / "plain/1")
    return folder


@pytest.fixture(scope="session")
def server(models, tmp_path_factory) -> Iterator[Server]:
    with running_server(models, tmp_path_factory.mktemp("server") / "log") as server:
        yield server


@pytest.fixture
def start_server(tmp_path):
    """Starts a server that the test may disturb."""
    with contextlib.ExitStack() as stack:
        yield lambda served, *options: stack.enter_context(
            running_server(served, tmp_path / "log", *options)
        )
