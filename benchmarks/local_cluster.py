"""A Ray cluster on the loopback address. Tests and benchmarks start Ray through this alone.

With its defaults, a Ray head sends requests to cloud metadata addresses, even with usage
statistics off. A bootstrap file that names a local provider stops that, and a network namespace
with nothing but loopback makes sure of it where the system allows one.
"""

import contextlib
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

_INSIDE = "TFRL_LOOPBACK_ONLY"
_START_SECONDS = 180
_RAY = [sys.executable, "-m", "ray.scripts.scripts"]
_STORE_BYTES = 200_000_000
# `ray start --address` does not add a node under the setting that keeps Ray on loopback. This adds
# one with that setting in force, as Ray's own `cluster_utils` does.
_JOIN = f"""
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

settings = RayParams(
    gcs_address=sys.argv[1], num_cpus=int(sys.argv[2]), object_store_memory={_STORE_BYTES},
    min_worker_port=0, max_worker_port=0, node_manager_port=0, dashboard_agent_listen_port=None,
)
node = Node(settings, head=False)
print("Ray runtime started")
signal.pause()
"""


@dataclass
class LocalCluster:
    address: str
    nodes: list[psutil.Process]  # the head, and then the worker nodes


def loopback_only(command: list[str]) -> list[str]:
    """The command, run in a network namespace of its own if that is permitted."""
    for prefix in (["unshare", "-n"], ["unshare", "-rn"]) if shutil.which("unshare") else ():
        if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
            return [*prefix, "env", f"{_INSIDE}=1", *command]
    return command


@contextlib.contextmanager
def local_cluster(cpus: list[int]) -> Iterator[LocalCluster]:
    """Start a node for each count of CPUs. This sets the environment that a driver needs too, so
    call it in a process of its own, started with `loopback_only`, before Ray is imported.
    """
    if os.environ.get(_INSIDE):
        _bring_loopback_up()
    with tempfile.TemporaryDirectory(prefix="ray") as home, contextlib.ExitStack() as stack:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        os.environ.update(
            HOME=home,
            RAY_TMPDIR=home,
            RAY_worker_niceness="0",  # or the actors starve on a busy machine
            RES_OPTIONS="attempts:0",  # the head looks a name up; this keeps it from asking DNS
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        subprocess.run([*_RAY, "get-auth-token", "--generate"], capture_output=True, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        cluster = LocalCluster(f"127.0.0.1:{port}", [])
        head = [*_RAY, "start", "--head", "--block", f"--port={port}", f"--num-cpus={cpus[0]}"]
        head += ["--include-dashboard=false", f"--object-store-memory={_STORE_BYTES}"]
        others = [[sys.executable, "-c", _JOIN, cluster.address, str(n)] for n in cpus[1:]]
        for command in (head, *others):
            cluster.nodes.append(_start_node(command, Path(home), stack))
        yield cluster


def kill_node(node: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [node, *node.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _start_node(command: list[str], home: Path, stack: contextlib.ExitStack) -> psutil.Process:
    log = home / f"node-{time.monotonic_ns()}.log"
    # Started elsewhere, a node finds the user's modules only if tfrl sends them.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["PYTHONUNBUFFERED"] = "1"
    with log.open("w") as file:
        process = psutil.Popen(command, stdout=file, stderr=file, cwd=home, env=environment)
    stack.callback(process.wait)
    stack.callback(kill_node, process)
    deadline = time.monotonic() + _START_SECONDS
    while "Ray runtime started" not in (text := log.read_text()):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"A Ray node did not start:\n{text}")
        time.sleep(0.2)
    return process


def _bring_loopback_up() -> None:
    set_flags, up_loopback_running = 0x8914, 0x49
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up_loopback_running))
