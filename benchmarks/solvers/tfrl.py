"""Solve a task with tfrl's preset. Only the seed, budget and evaluation schedule are changed."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

import tfrl
from benchmarks.solvers import TASKS

_PRESETS = Path(__file__).parents[2] / "configs"


def solve(name: str, seed: int, folder: Path) -> dict[str, Any]:
    task = TASKS[name]
    config = yaml.safe_load((_PRESETS / f"{name}.yaml").read_text())
    config["run"] = config.get("run", {}) | {
        "seed": seed,
        "steps": task.most_steps,
        "eval_every": task.eval_every,
        "eval_episodes": task.eval_episodes,
        "log_every": task.eval_every,  # callbacks run at logs, and must see each evaluation
    }
    report = {}

    def is_unsolved(progress: Any) -> bool:
        report.update(steps=progress.steps, score=progress.eval_return)
        return progress.eval_return is None or progress.eval_return < task.target

    tfrl.train(config, out=folder / "run", callbacks=[is_unsolved])
    return report


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(solve(sys.argv[1], int(sys.argv[2]), Path(scratch))))
