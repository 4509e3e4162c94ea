"""Steady-state training speed and peak memory, beside other libraries.

    python -m benchmarks.speed [ROW...] [--repeats N] [--seconds S] [--peers-python PATH]

`rows.py` says what is compared, and `workloads.py` what work is done. Each contender runs on the
CPU in a fresh process, and only one runs at a time. A repeat goes once through all the rows, tfrl
and then its rivals, so that a drift in the machine's speed touches both sides. The table has the
medians over repeats and their ratio. Rates leave out start-up, compiling and evaluation, which
`time_to_solve.py` counts. tfrl keeps its logging on, and counts no autoreset steps.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import markdown
from benchmarks.contenders import CONTENDERS
from benchmarks.processes import add_peers_option, run_module
from benchmarks.rows import ROWS, Entry, Rival, Row

_APART = ("overheads", "serving")  # each has a method and a table of its own
_HEADER = [
    *("Row", "tfrl steps/s", "Against", "Its steps/s", "Ratio"),
    *("Floor", "Aim", "Verdict", "tfrl MB", "Its MB"),
]


class Measurement(NamedTuple):
    rate: float
    peak_megabytes: float


def main() -> None:
    options = _parse_options()
    rows = {name: ROWS[name] for name in options.rows if name not in _APART}
    if rows:
        medians = _measure_rows(rows, options.repeats, options.seconds, options.peers_python)
        print(markdown.table(_HEADER, _lines(rows, medians)), end="\n\n", flush=True)
    for name in filter(options.rows.__contains__, _APART):
        subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
        print(flush=True)


def _measure_rows(
    rows: dict[str, Row], repeats: int, seconds: float, peers_python: Path
) -> dict[Entry, Measurement]:
    # An entry that several rows share gets one key here, and so one run in each repeat.
    samples: dict[Entry, list[Measurement]] = {
        entry: []
        for row in rows.values()
        for entry in (row.entry, *(rival.entry for rival in row.rivals))
    }
    for repeat in range(1, repeats + 1):
        for entry, measurements in samples.items():
            print(f"[{repeat}/{repeats}] {_label(entry)}: ", end="", file=sys.stderr, flush=True)
            measurements.append(_measure(entry, seconds, peers_python))
            print(f"{measurements[-1].rate:,.0f} steps/s", file=sys.stderr)
    return {
        entry: Measurement(*map(median, zip(*measurements, strict=True)))
        for entry, measurements in samples.items()
    }


def _measure(entry: Entry, seconds: float, peers_python: Path) -> Measurement:
    python = peers_python if CONTENDERS[entry.contender].is_peer else Path(sys.executable)
    outcome = run_module(python, "benchmarks.contenders", *entry, "--seconds", seconds)
    return Measurement(outcome.report["steps_per_second"], outcome.peak_megabytes)


def _lines(rows: dict[str, Row], medians: dict[Entry, Measurement]) -> Iterator[list[str]]:
    for name, row in rows.items():
        for rival in row.rivals:
            ours, theirs = medians[row.entry], medians[rival.entry]
            ratio = ours.rate / theirs.rate
            yield [
                name,
                f"{ours.rate:,.0f}",
                _label(rival.entry) if rival.entry.contender == "tfrl" else _title(rival.entry),
                f"{theirs.rate:,.0f}",
                f"{ratio:.2f}",
                f"{rival.floor or ''}",
                f"{rival.aim or ''}",
                _verdict(ratio, rival),
                f"{ours.peak_megabytes:,.0f}",
                f"{theirs.peak_megabytes:,.0f}",
            ]


def _verdict(ratio: float, rival: Rival) -> str:
    if rival.floor and ratio < rival.floor:
        return "**below floor**"
    if rival.aim and ratio < rival.aim:
        return "below aim"
    return "met" if rival.floor or rival.aim else ""


def _title(entry: Entry) -> str:
    return CONTENDERS[entry.contender].title


def _label(entry: Entry) -> str:
    return f"{_title(entry)} ({entry.workload})"


def _parse_options() -> argparse.Namespace:
    names = [*ROWS, *_APART]
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.speed", description=__doc__.splitlines()[0]
    )
    parser.add_argument("rows", nargs="*", default=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--repeats", type=int, default=3, metavar="N")
    parser.add_argument("--seconds", type=float, default=5, metavar="S", help="of each measurement")
    add_peers_option(parser)
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in names]:
        parser.error(f"there is no row {unknown[0]}; choose from {', '.join(names)}")
    if options.repeats < 1 or options.seconds <= 0:
        parser.error("--repeats and --seconds must be positive")
    return options


if __name__ == "__main__":
    main()
