"""The wall time and peak memory of a whole command that ends with a solved task.

    python -m benchmarks.time_to_solve [TASK...] [--seeds N...] [--peers-python PATH]

The clock runs from the start of a process to its exit, so it counts imports, compiling, evaluating
and saving. Each library uses its own tuned settings, under the one stop rule in `solvers`. They run
on the CPU and take turns, seed by seed. The table has medians over seeds. A run that spends its
budget without solving the task stays in them, with the time that it took.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import markdown
from benchmarks.contenders import CONTENDERS
from benchmarks.processes import Outcome, add_peers_option, run_module
from benchmarks.solvers import TASKS

_HEADER = ["Task", "Library", "Solved", "Seconds", "Range", "Steps", "Peak MB"]


def main() -> None:
    options = _parse_options()
    pythons = {"tfrl": Path(sys.executable), "sb3": options.peers_python}
    lines = [line for task in options.tasks for line in _race(task, options.seeds, pythons)]
    print(markdown.table(_HEADER, lines))


def _race(task: str, seeds: list[int], pythons: dict[str, Path]) -> Iterator[list[str]]:
    outcomes: dict[str, list[Outcome]] = {solver: [] for solver in pythons}
    for seed in seeds:
        for solver, python in pythons.items():
            print(f"{task}, seed {seed}, {solver}: ", end="", file=sys.stderr, flush=True)
            outcome = run_module(python, f"benchmarks.solvers.{solver}", task, seed)
            print(f"{outcome.seconds:.1f} s, {outcome.report}", file=sys.stderr)
            outcomes[solver].append(outcome)
    for solver, runs in outcomes.items():
        yield [task, CONTENDERS[solver].title, *_summary(runs, TASKS[task].target)]


def _summary(runs: list[Outcome], target: float) -> list[str]:
    seconds = [run.seconds for run in runs]
    return [
        f"{sum(run.report['score'] >= target for run in runs)} of {len(runs)}",
        f"{median(seconds):.1f}",
        f"{min(seconds):.1f} to {max(seconds):.1f}",
        f"{median(run.report['steps'] for run in runs):,.0f}",
        f"{median(run.peak_megabytes for run in runs):,.0f}",
    ]


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.time_to_solve", description=__doc__.splitlines()[0]
    )
    parser.add_argument("tasks", nargs="*", default=[*TASKS], metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N")
    add_peers_option(parser)
    options = parser.parse_args()
    if unknown := [name for name in options.tasks if name not in TASKS]:
        parser.error(f"there is no task {unknown[0]}; choose from {', '.join(TASKS)}")
    return options


if __name__ == "__main__":
    main()
