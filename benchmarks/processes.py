"""Running one contender in a process of its own, and seeing what that process cost."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

_MAXRSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Outcome(NamedTuple):
    report: Any  # the JSON on the last line of its standard output
    seconds: float  # from its start to its exit
    processor_seconds: float  # its own, and those of the processes that it waited for
    peak_megabytes: float  # resident memory; the env workers that it starts are not added


def run_module(python: Path, module: str, *arguments: object) -> Outcome:
    """Run `python -m module` with GPUs hidden."""
    hidden = {"CUDA_VISIBLE_DEVICES": "-1", "JAX_PLATFORMS": "cpu"}
    return run([str(python), "-m", module, *map(str, arguments)], os.environ | hidden)


def run(command: list[str], environment: dict[str, str] | None = None) -> Outcome:
    """If the command fails, exit with its own messages."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=messages, env=environment)
        # Unlike `process.wait`, this gives the kernel's exact record of the peak.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            messages.seek(0)
            sys.exit(f"{messages.read()}{' '.join(command)} ended with status {process.returncode}")
        output.seek(0)
        report = json.loads(output.readlines()[-1])
    busy = usage.ru_utime + usage.ru_stime
    return Outcome(report, seconds, busy, usage.ru_maxrss / _MAXRSS_PER_MEGABYTE)


def add_peers_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peers-python",
        type=_existing_python,
        default=".venv-peers/bin/python",
        metavar="PATH",
        help="a Python with benchmarks/requirements.txt installed (default: %(default)s)",
    )


def _existing_python(path: str) -> Path:
    if not Path(path).is_file():
        raise argparse.ArgumentTypeError(
            f"{path} does not exist; install benchmarks/requirements.txt in a virtualenv there"
        )
    return Path(path)
