"""What is learnt from a rule's logs, as a share of the gap between random play and the rule.

    python -m benchmarks.from_logs [--rows ROW...] [--tasks TASK...] [--seeds N...]

Nothing evaluates `bc` and `iql` while they train, and all settings are defaults. Runs are kept in
`--out`, so the same command continues.
"""

import argparse
import csv
import functools
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import tfrl
from benchmarks import markdown
from examples import inventory

Rule = Callable[[Any], Any]
LOGGED, SCORED, FIRST_SCORED = 100, 100, 10_000  # episodes, and a seed


def swing_up(observation: np.ndarray, strength: float = 1.0) -> np.ndarray:
    """Pump a pendulum's energy until it would just reach the top, and balance it there."""
    cosine, sine, speed = observation
    torque = -10 * math.atan2(sine, cosine) - 2 * speed
    if cosine < 0.85:
        torque = speed * (15 - 15 * cosine - speed**2 / 2)
    return np.float32([strength * np.clip(torque, -2, 2)])


def _orders_at_random(observation: dict, generator: np.random.Generator) -> np.ndarray:
    room = inventory.SHELF - observation["stock"] - observation["on_order"].sum(axis=0)
    return generator.integers(np.minimum(room // inventory.CRATE, inventory.MOST_CRATES) + 1)


class Task(NamedTuple):
    env: str
    rule: Rule
    poor: Rule
    random: Callable[[Any, np.random.Generator], Any]
    budgets: dict[str, int]  # for fine-tuning, by algorithm


TASKS = {
    "Inventory": Task(
        "examples.inventory:Inventory",
        inventory.ordering_rule,
        inventory.order_up_to((9, 6)),
        _orders_at_random,
        {"ppo": 100_000, "sac": 12_000},
    ),
    "Pendulum": Task(
        "Pendulum-v1",
        swing_up,
        functools.partial(swing_up, strength=-0.5),
        lambda _, generator: generator.uniform(-2, 2, 1).astype(np.float32),
        {"ppo": 100_000, "sac": 12_000},
    ),
}


class Experiment:
    def __init__(self, task: Task, seed: int, folder: Path) -> None:
        self._task, self._seed, self._folder = task, seed, folder
        self._floor, self._top = (self._score(x) for x in (self._noisy(1), task.rule))

    def clean(self) -> dict[str, float]:
        return {"bc": self._share(self._train("bc", self._record("clean", self._task.rule)))}

    def mixed(self) -> dict[str, float]:
        """A quarter of the episodes are the rule's, and the rest a poor one's. Both have noise."""
        rules = {"good": (self._task.rule, LOGGED // 4), "poor": (self._task.poor, LOGGED * 3 // 4)}
        for name, (rule, count) in rules.items():
            self._record(f"mixed-{name}", self._noisy(0.1, rule), count)
        return self._offline("mixed", self._folder / "mixed-*.csv")

    def noisy(self) -> dict[str, float]:
        """Six actions in ten are random."""
        return self._offline("noisy", self._record("noisy", self._noisy(0.6)))

    def fine_tuned(self, algo: str) -> dict[str, float]:
        """Shares of the clone, and the steps to 98% of the best share that both runs reach."""
        keys = {"run.eval_episodes": 30, "run.eval_every": self._task.budgets[algo] // 20}
        clone = self._train("bc", self._record("clean", self._task.rule))
        tuned, scratch = (
            _evaluations(self._train(algo, None, name, keys | own))
            for name, own in (("tuned", {"run.init_from": clone}), ("scratch", {}))
        )
        floor = tfrl.evaluate(self._noisy(1), self._task.env, 30).mean_return
        gap = tuned[0] - floor
        tuned, scratch = (
            {step: (score - floor) / gap for step, score in own.items()} for own in (tuned, scratch)
        )
        aim = 0.98 * min(max(tuned.values()), max(scratch.values()))
        first = [next(n for n, share in own.items() if share >= aim) for own in (tuned, scratch)]
        return {
            "worst": min(tuned.values()),
            "last": tuned[max(tuned)],
            "best from scratch": max(scratch.values()),
            "steps, over scratch's": first[0] / first[1],
        }

    def _offline(self, name: str, data: Path) -> dict[str, float]:
        tables = [path.read_text().splitlines() for path in data.parent.glob(data.name)]
        total = sum(float(row["reward"] or 0) for rows in tables for row in csv.DictReader(rows))
        learnt = {algo: self._share(self._train(algo, data, name)) for algo in ("bc", "iql")}
        return {"logs": (total / LOGGED - self._floor) / (self._top - self._floor)} | learnt

    def _noisy(self, chance: float, rule: Rule | None = None) -> Rule:
        generator, rule = np.random.default_rng(self._seed), rule or self._task.rule
        return lambda x: self._task.random(x, generator) if generator.random() < chance else rule(x)

    def _record(self, name: str, rule: Rule, episodes: int = LOGGED) -> Path:
        path, seed = self._folder / f"{name}.csv", 100_000 * (self._seed + 1) + episodes
        if not path.exists():
            tfrl.record(rule, path, env=self._task.env, episodes=episodes, seed=seed)
        return path

    def _train(
        self,
        algo: str,
        data: Path | None,
        name: str = "clean",
        keys: dict[str, Any] | None = None,
    ) -> Path:
        config = {"env": {"id": self._task.env}, "algorithm": {"name": algo}}
        own = {"run.eval_episodes": 0} if data else {"run.steps": self._task.budgets[algo]}
        out, overrides = self._folder / f"{name}-{algo}", own | (keys or {})
        tfrl.train(config, data=data, seed=self._seed, out=out, resume=True, overrides=overrides)
        return out

    def _score(self, policy: Any) -> float:
        return tfrl.evaluate(policy, self._task.env, SCORED, seed=FIRST_SCORED).mean_return

    def _share(self, policy: Any) -> float:
        return (self._score(policy) - self._floor) / (self._top - self._floor)


ROWS: dict[str, Callable[[Experiment], dict[str, float]]] = {
    "clean": Experiment.clean,
    "mixed": Experiment.mixed,
    "noisy": Experiment.noisy,
    "ppo": lambda experiment: experiment.fine_tuned("ppo"),
    "sac": lambda experiment: experiment.fine_tuned("sac"),
}


def _evaluations(run: Path) -> dict[int, float]:
    rows = csv.DictReader((run / "metrics.csv").read_text().splitlines())
    return {int(row["step"]): float(row["eval/return"]) for row in rows if row["eval/return"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.from_logs", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N")
    parser.add_argument("--out", type=Path, default=Path("runs/from-logs"), metavar="DIR")
    options, lines = parser.parse_args(), []
    for task in options.tasks:
        seeds = [Experiment(TASKS[task], n, options.out / f"{task}-{n}") for n in options.seeds]
        for row in options.rows:
            results = list(map(ROWS[row], seeds))
            for figure in results[0]:
                lines.append([task, row, figure, ", ".join(f"{x[figure]:.2f}" for x in results)])
                print(*lines[-1], sep=" | ", file=sys.stderr)
    print(markdown.table(["Task", "Row", "Figure", "Each seed"], lines))


if __name__ == "__main__":
    main()
