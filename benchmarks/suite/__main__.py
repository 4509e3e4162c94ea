"""How well defaults learn on tasks with no preset, beside Stable-Baselines3's.

    python -m benchmarks.suite [CONTENDER...] [--tasks TASK...] [--seeds N...] [--steps N]

A contender is `sb3`, or an algorithm of tfrl with any settings, as in "ppo algorithm.epochs=4".
Each finished run is kept in `--out`, so the same command continues. Empty that folder after
changing a default.
"""

import argparse
import itertools
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from benchmarks import markdown
from benchmarks.processes import add_peers_option, run_module
from benchmarks.suite import TASKS
from tfrl.config.loading import parse_assignments

_RESAMPLES = 10_000


class Trial(NamedTuple):
    contender: str
    task: str
    seed: int
    steps: int


def main() -> None:
    options = _parse_options()
    options.out.mkdir(parents=True, exist_ok=True)
    record = options.out / "scores.jsonl"
    record.touch()
    rows = map(json.loads, record.read_text().splitlines())
    results = {Trial(*row["trial"]): row for row in rows}
    grid = itertools.product(options.seeds, options.tasks, options.contenders)
    trials = [Trial(contender, task, seed, options.steps) for seed, task, contender in grid]

    def run(trial: Trial) -> None:
        results[trial] = _measure(trial, options.peers_python)
        with record.open("a") as file:
            print(json.dumps(results[trial]), file=file)
        print(*trial, f"{results[trial]['score']:,.4g}", sep=" | ", file=sys.stderr)

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(run, [trial for trial in trials if trial not in results]))

    columns = [
        _column(
            {task: [results[x] for x in trials if x[:2] == (own, task)] for task in options.tasks}
        )
        for own in options.contenders
    ]
    titles = [task + " (held out)" * TASKS[task].is_held_out for task in options.tasks]
    titles += ["Aggregate (95% interval)", "Processor seconds for a seed"]
    print(markdown.table(["Task", *options.contenders], zip(titles, *columns, strict=True)))


def aggregate(scores: np.ndarray) -> tuple[float, float, float]:
    """The mean of `[tasks, seeds]`, and its interval from resampling the seeds of each task."""
    generator = np.random.default_rng(0)
    by_task = [generator.choice(own, (_RESAMPLES, len(own))) for own in scores]
    return scores.mean(), *np.percentile(np.mean(by_task, axis=(0, 2)), [2.5, 97.5])


def _measure(trial: Trial, peers_python: Path) -> dict[str, Any]:
    name, *assignments = trial.contender.split()
    settings = parse_assignments(assignments)
    python, library = peers_python, "sb3"
    if name != "sb3":
        python, library = Path(sys.executable), "tfrl"
        settings["algorithm.name"] = name
    work = {"task": trial.task, "seed": trial.seed, "steps": trial.steps, "settings": settings}
    outcome = run_module(python, f"benchmarks.suite.{library}", json.dumps(work))
    return {"trial": trial, "score": outcome.report, "seconds": outcome.processor_seconds}


def _column(results: dict[str, list[dict[str, Any]]]) -> list[str]:
    scores = {task: [row["score"] for row in rows] for task, rows in results.items()}
    cells = [f"{fmean(own):,.4g} ({', '.join(f'{x:.4g}' for x in own)})" for own in scores.values()]
    normalized = [list(map(TASKS[task].normalize, own)) for task, own in scores.items()]
    seconds = sum(fmean(row["seconds"] for row in rows) for rows in results.values())
    whole = "{:.2f} ({:.2f} to {:.2f})".format(*aggregate(np.array(normalized)))
    return [*cells, whole, f"{seconds:,.0f}"]


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite", description=__doc__)
    parser.add_argument("contenders", nargs="*", default=["ppo", "sb3"], metavar="CONTENDER")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS), metavar="TASK")
    parser.add_argument("--tuning", action="store_true", help="leave out the held-out tasks")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N")
    parser.add_argument("--steps", type=int, default=100_000, metavar="N")
    parser.add_argument("--jobs", type=int, default=1, metavar="N")
    parser.add_argument("--out", type=Path, default=Path("runs/suite"), metavar="DIR")
    add_peers_option(parser)
    options = parser.parse_args()
    options.tasks = [x for x in options.tasks if not (options.tuning and TASKS[x].is_held_out)]
    return options


if __name__ == "__main__":
    main()
