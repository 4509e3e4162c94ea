"""What the server makes of its arguments."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tfrl.errors import InputError
from tfrl.serving.folders import find_models
from tfrl.serving.server import serve


@pytest.fixture
def root(tmp_path):
    for version in ("cartpole/1", "walker/saved_model/2", "unfinished/checkpoints/1"):
        (tmp_path / version).mkdir(parents=True)
    for version in ("cartpole/1", "walker/saved_model/2"):
        (tmp_path / version / "saved_model.pb").touch()
    return tmp_path


@pytest.mark.parametrize(
    ("directory", "name", "expected"),
    [
        ("cartpole", None, {"cartpole": "cartpole"}),
        ("cartpole", "pole", {"pole": "cartpole"}),
        ("walker", None, {"walker": "walker/saved_model"}),
        ("walker/saved_model", None, {"walker": "walker/saved_model"}),
        (".", None, {"cartpole": "cartpole", "walker": "walker/saved_model"}),
        (".", "walker", {"walker": "walker/saved_model"}),
    ],
)
def test_a_model_a_run_or_a_folder_of_them(root, directory, name, expected):
    found = find_models(root / directory, name)
    assert found == {name: root / folder for name, folder in expected.items()}


def test_the_working_directory_has_a_name(root, monkeypatch):
    monkeypatch.chdir(root / "walker")
    assert list(find_models(Path(), None)) == ["walker"]


@pytest.mark.parametrize(
    ("directory", "name", "words"),
    [
        ("missing", None, "does not exist"),
        ("cartpole/1/saved_model.pb", None, "is a file"),
        ("cartpole/1", None, "single SavedModel"),
        ("unfinished", None, "tfrl export RUN"),
        (".", "cartpol", "Did you mean 'cartpole'"),
        ("cartpole", "a/b", "cannot name a model"),
        ("cartpole", "", "cannot name a model"),
    ],
)
def test_a_wrong_folder_or_name(root, directory, name, words):
    with pytest.raises(InputError, match=words):
        serve(root / directory, name, "127.0.0.1", 0, 0)


def test_a_wrong_port_is_named(root):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} .* in use.* --rest-port"):
            serve(root, None, "127.0.0.1", port, 0)
        with pytest.raises(InputError, match=f"Port {port} .* in use.* --grpc-port"):
            serve(root, None, "127.0.0.1", 0, port)
    with pytest.raises(InputError, match="--rest-port is 70000"):
        serve(root, None, "127.0.0.1", 70_000, 0)


def test_importing_the_server_does_not_import_tensorflow():
    code = "import sys, tfrl.serving.server; print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
