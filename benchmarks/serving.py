"""The server's rate, latency and steadiness, against calling the SavedModel from Python.

    python -m benchmarks.serving [MODEL_DIR]

The server keeps its metrics and writes a request log. Exits with status 1 if a target is missed.
"""

import argparse
import contextlib
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import psutil

from benchmarks.serving_load import Load, send_load
from tfrl.runtime import core_count, start_tensorflow
from tfrl.serving.folders import find_models, find_versions

CONNECTIONS = 32
ROUNDS = 3
TARGET_SPEEDUP = 1.5
SOAK_REQUESTS = 100_000
SOAK_PARTS = 10
ALLOWED_GROWTH = 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", type=Path, default=Path("saved_models/cartpole"))
    folder, *_ = find_models(parser.parse_args().model, None).values()
    newest, *_ = find_versions(folder).values()

    with tempfile.TemporaryDirectory() as scratch:
        served = Path(scratch, "policy")
        shutil.copytree(newest, served / "1")
        with running_server(served, f"--request-log={scratch}/requests.jsonl") as (process, base):
            body = urlopen(f"{base}/example").read()
            print(f"{newest}, one observation a request, {core_count()} cores\n")
            is_fast = compare(python_loop(newest, json.loads(body)["inputs"]), base, body)
            is_steady = soak(process, base, body, served)
    return 0 if is_fast and is_steady else 1


@contextlib.contextmanager
def running_server(folder: Path, *options: str) -> Iterator[tuple[psutil.Process, str]]:
    """A server process, and its model's URL."""
    command = [sys.executable, "-m", "tfrl", "serve", folder, "--rest-port=0", "--grpc-port=0"]
    command += options
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while not (found := re.search(r"REST: (\S+)", printed)):
                if not (line := process.stderr.readline()):
                    raise SystemExit(f"The server did not start:\n{printed}")
                printed += line
            yield psutil.Process(process.pid), f"{found[1]}/v1/models/{folder.name}"
        finally:
            process.terminate()
            process.communicate()


def python_loop(version: Path, inputs: dict[str, list]) -> Callable[[int], Load]:
    """The baseline: NumPy observation in, NumPy action out, one call of the signature each."""
    start_tensorflow()
    import tensorflow as tf

    model = tf.saved_model.load(str(version))
    specs = model.signatures["serving_default"].structured_input_signature[1]
    arrays = {name: np.array(inputs[name], specs[name].dtype.as_numpy_dtype) for name in specs}

    def run(calls: int) -> Load:
        signature = model.signatures["serving_default"]
        load = Load()
        for _ in range(calls):
            started = time.perf_counter()
            outputs = signature(**{name: tf.constant(array) for name, array in arrays.items()})
            for output in outputs.values():
                output.numpy()
            load.latencies.append(time.perf_counter() - started)
        load.seconds = sum(load.latencies)
        return load

    return run


def compare(loop: Callable[[int], Load], base: str, body: bytes) -> bool:
    url = f"{base}:predict"
    loop(200)
    send_load(url, body, CONNECTIONS, 1000)
    # Taking turns spreads a noisy neighbour's effect over all three.
    rounds = [
        (loop(3000), send_load(url, body, 1, 3000), send_load(url, body, CONNECTIONS, 10_000))
        for _ in range(ROUNDS)
    ]
    names = ("Python loop", "REST, 1 connection", f"REST, {CONNECTIONS} connections")
    print(f"| Median of {ROUNDS} rounds | Requests a second | p50, ms | p99, ms |")
    print("|---|---|---|---|")
    for name, loads in zip(names, zip(*rounds, strict=True), strict=True):
        figures = [(load.rate, load.milliseconds(50), load.milliseconds(99)) for load in loads]
        rate, p50, p99 = np.median(figures, axis=0)
        print(f"| {name} | {rate:,.0f} | {p50:.2f} | {p99:.2f} |")

    speedup = statistics.median(many.rate / plain.rate for plain, _, many in rounds)
    errors = sum(load.errors for loads in rounds for load in loads)
    print(f"\n{speedup:.1f} times the Python loop (target {TARGET_SPEEDUP}), {errors} errors")
    return speedup >= TARGET_SPEEDUP and errors == 0


def soak(process: psutil.Process, base: str, body: bytes, folder: Path) -> bool:
    loads, megabytes = [], [process.memory_info().rss / 1e6]
    for part in range(SOAK_PARTS):
        if part == SOAK_PARTS // 2:
            shutil.copytree(folder / "1", folder / "incoming").rename(folder / "2")
        loads.append(send_load(f"{base}:predict", body, CONNECTIONS, SOAK_REQUESTS // SOAK_PARTS))
        megabytes.append(process.memory_info().rss / 1e6)

    version = json.load(urlopen(base))["model_version_status"][0]["version"]
    errors = sum(load.errors for load in loads)
    slowest = max(load.milliseconds(100) for load in loads)
    growth = megabytes[-1] / megabytes[0] - 1
    print(f"\n{SOAK_REQUESTS:,} requests, from version 1 to version {version}")
    print(f"{errors} errors; the slowest request took {slowest:.0f} ms")
    print(f"Resident memory, MB: {' '.join(f'{size:.0f}' for size in megabytes)} ({growth:+.1%})")
    return errors == 0 and version == "2" and growth <= ALLOWED_GROWTH


if __name__ == "__main__":
    sys.exit(main())
