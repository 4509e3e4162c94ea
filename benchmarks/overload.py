"""The server's answers as large requests arrive faster than it can answer them.

    python -m benchmarks.overload [--seconds N]

Each request has 1,024 rows and a connection of its own, which it closes after a second.
"""

import argparse
import asyncio
import collections
import json
import re
import shutil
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

_MODEL = Path("saved_models/cartpole-memory/1")
_ROWS, _PATIENCE_SECONDS = 1024, 1
_LOADS = (1, 2, 5, 10)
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
                [f"{n}x", *uvloop.run(_offer(process, base, body, n * best, seconds))]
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
    server: psutil.Process, base: str, body: bytes, rate: float, seconds: float
) -> list[str]:
    url, waits, sizes = urlsplit(base), [], []
    head = f"POST {url.path}:predict HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"

    async def ask(message: bytes, patience: float, delay: float = 0) -> str:
        await asyncio.sleep(delay)
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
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

    message, count = head.encode() + body, round(rate * seconds)
    requests = asyncio.gather(*(ask(message, _PATIENCE_SECONDS, n / rate) for n in range(count)))
    while not requests.done():
        started = time.perf_counter()
        await ask(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n", 60)
        waits.append(time.perf_counter() - started)
        sizes.append(server.memory_info().rss)
        await asyncio.sleep(0.1)
    outcomes = collections.Counter(requests.result())
    rates = count, outcomes["200"], outcomes["503"], outcomes["gave up"]
    return [*(f"{x / seconds:.1f}" for x in rates), f"{max(waits):.2f}", f"{max(sizes) / 1e6:.0f}"]


if __name__ == "__main__":
    main()
