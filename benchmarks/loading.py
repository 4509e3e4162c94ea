"""The time and memory that a table takes to load, beside DuckDB's handing it over as arrays.

    python -m benchmarks.loading [--rows N...]

Each figure is from a process of its own, after its imports.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import psutil

from benchmarks import markdown
from benchmarks.processes import run_module

COLUMNS, _ACTIONS, _EPISODE_STEPS = 50, 6, 200
_HEADER = ["Format", "Rows", "DuckDB (s)", "tfrl (s)", "Ratio", "Added MB", "Over float32 size"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loading", description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000], metavar="N")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(_measure(*options.measure)))
        return
    lines = [_line(kind, rows) for kind in ("csv", "parquet", "jsonl") for rows in options.rows]
    print(markdown.table(_HEADER, lines))


def _line(kind: str, rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"logs.{kind}"
        _write(path, rows)
        (alone, _), (seconds, added) = (
            run_module(Path(sys.executable), "benchmarks.loading", "--measure", reader, path).report
            for reader in ("duckdb", "tfrl")
        )
    figures = alone, seconds, seconds / alone
    memory = f"{added / 1e6:,.0f}", f"{added / (4 * rows * COLUMNS):.2f}"
    return [kind, f"{rows:,}", *(f"{x:.2f}" for x in figures), *memory]


def _write(path: Path, rows: int) -> None:
    names = [f"observation_{n}" for n in range(COLUMNS - _ACTIONS - 3)]
    names += [*(f"action_{n}" for n in range(_ACTIONS)), "reward"]
    numbers = ", ".join(f"random()::FLOAT AS {name}" for name in names)
    counts = f"range // {_EPISODE_STEPS} AS episode, range % {_EPISODE_STEPS} AS step"
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY (SELECT {counts}, {numbers} FROM range({rows})) TO '{path}'")


def _measure(reader: str, path: str) -> tuple[float, int]:
    import tfrl.datasets.tables  # noqa: F401
    from tfrl.config.sections import DataSettings
    from tfrl.datasets.loading import load_dataset

    duckdb.execute("SET enable_progress_bar = false")
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    if reader == "duckdb":
        duckdb.sql(f"FROM '{path}'").fetchnumpy()
    else:
        load_dataset(DataSettings(path=path, action_space={"low": 0, "high": 1}), None)
    seconds = time.perf_counter() - start
    return seconds, _peak_bytes() - before


def _peak_bytes() -> int:
    """Not `ru_maxrss`, which starts at the parent's size."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


if __name__ == "__main__":
    main()
