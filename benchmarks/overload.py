"""The server's answers as large requests arrive faster than it can answer them.

    python -m benchmarks.overload [--seconds N]

Each request has 1,024 rows and a connection of its own, which it closes after a second. At a load
of 1, as many arrive in a second as the server can answer. Either they arrive whatever happens, or
that many clients each ask again once they are answered or have given up, and obey `Retry-After`.
"""

import argparse
import asyncio
import collections
import json
import re
import shutil
import socket
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import psutil
import uvloop

from benchmarks import markdown
from benchmarks.serving import running_server
from benchmarks.serving_load import send_load
from tfrl.serving import limits

_MODEL = Path("saved_models/cartpole-memory/1")
_ROWS, _PATIENCE_SECONDS = 1024, 1
_LOADS = (1, 3, 10)
_HEADER = [
    "Load",
    "Sent/s",
    "Answered/s",
    "Refused/s",
    "Gave up/s",
    "Slowest /health (s)",
    "Peak MB",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overload", description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(_MODEL, Path(scratch, "policy", "1"))
        with running_server(Path(scratch, "policy")) as (process, base):
            body = _large_body(base)
            best = send_load(f"{base}:predict", body, connections=4, requests=100).rate
            print(
                f"Requests of {len(body) / 1e6:.1f} MB. Patient clients get {best:.1f} a second.\n"
            )
            rows = [
                [f"{n} x {kind}", *uvloop.run(_offer(process, base, body, n * best, kind, seconds))]
                for kind in ("clients", "arrivals")
                for n in _LOADS
            ]
    print(markdown.table(_HEADER, rows))


def _large_body(base: str) -> bytes:
    example, generator = json.load(urlopen(f"{base}/example"))["inputs"], np.random.default_rng(0)
    shapes = {name: (_ROWS, *np.shape(row)) for name, [row] in example.items()}
    return json.dumps(
        {"inputs": {k: generator.random(x).tolist() for k, x in shapes.items()}}
    ).encode()


async def _offer(
    server: psutil.Process, base: str, body: bytes, rate: float, kind: str, seconds: float
) -> list[str]:
    url, waits, sizes = urlsplit(base), [], []
    head = f"POST {url.path}:predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"

    async def ask(message: bytes, patience: float) -> str:
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        # Or copying the bodies of refused requests would take most of the machine.
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**16)
        try:
            async with asyncio.timeout(patience):
                writer.write(message)
                headers = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            return headers.split()[1].decode()
        except TimeoutError:
            return "gave up"
        finally:
            writer.transport.abort()

    async def client(delay: float) -> None:
        await asyncio.sleep(delay)
        while True:
            outcomes[outcome := await ask(message, _PATIENCE_SECONDS)] += 1
            if kind == "arrivals" or time.perf_counter() > begun + seconds:
                return
            await asyncio.sleep(limits.RETRY_SECONDS * (outcome == "503"))

    message, begun, outcomes = head.encode() + body, time.perf_counter(), collections.Counter()
    count = round(rate * (seconds if kind == "arrivals" else 1))
    requests = asyncio.gather(*(client(n / rate) for n in range(count)))
    while not requests.done():
        started = time.perf_counter()
        await ask(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n", 60)
        waits.append(time.perf_counter() - started)
        sizes.append(server.memory_info().rss)
        await asyncio.sleep(0.1)
    await requests
    rates = outcomes.total(), outcomes["200"], outcomes["503"], outcomes["gave up"]
    elapsed = time.perf_counter() - begun
    return [*(f"{x / elapsed:.1f}" for x in rates), f"{max(waits):.2f}", f"{max(sizes) / 1e6:.0f}"]


if __name__ == "__main__":
    main()
